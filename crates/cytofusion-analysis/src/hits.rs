//! Hit calls: which treatments changed the whole profile, or killed the cells.

mod advice;
mod bins;
mod calls;
mod clusters;
mod corrections;
mod genes;
mod outcome;
mod rows;
mod summary;

use arrow::array::RecordBatch;
use cytofusion_core::{Cancellation, Result};
use cytofusion_store::StoredTables;

pub(super) use self::outcome::HitTest;
pub use self::summary::{HitSummary, ReadoutSummary};
use crate::quality::measures::REPLICATE_AGREEMENT;

pub const HITS: &str = "hits";
pub const SELF_CHECK: &str = "self_check";
pub(super) const WELL_SCORES: &str = "well_scores";
pub(super) const HIT_FEATURES: &str = "hit_features";
pub(super) const HIT_BINS: &str = "hit_bins";
pub(super) const REAGENT_HITS: &str = "reagent_hits";
pub(super) const HIT_CLUSTERS: &str = "hit_clusters";
pub(super) const SET_ASIDE: &str = "set_aside";
pub(super) const CORRECTIONS: &str = "corrections";

/// Whether the report and the workbook show what rests on whole profiles: rescue, clusters and the `phenotype` curves.
/// With one feature these only repeat its readout, and without `hits` they describe noise.
pub fn shows_profiles(features: usize, hits: usize) -> bool {
    features > 1 && hits > 0
}

impl HitTest<'_> {
    pub(super) fn tables(
        &self,
        stored: &StoredTables,
        cancellation: &Cancellation,
    ) -> Result<Vec<(&'static str, RecordBatch)>> {
        let mut tables = vec![
            (WELL_SCORES, self.well_scores()?),
            (HITS, self.hits()?),
            (HIT_FEATURES, self.hit_features()?),
            (SET_ASIDE, self.set_aside()?),
            (CORRECTIONS, self.corrections()?),
            (SELF_CHECK, self.self_check()?),
            (REPLICATE_AGREEMENT, self.replicate_agreement(stored)?),
        ];
        if stored.has_cells() {
            tables.push((HIT_BINS, self.hit_bins(stored, cancellation)?));
        }
        tables.extend(self.reagent_hits()?.map(|rows| (REAGENT_HITS, rows)));
        tables.extend(self.hit_clusters()?.map(|rows| (HIT_CLUSTERS, rows)));
        Ok(tables)
    }
}
