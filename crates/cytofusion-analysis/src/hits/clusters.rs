//! The table `hit_clusters`: the strongest hits, grouped by how alike their changes are.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{ListArray, RecordBatch};
use arrow::datatypes::Float64Type;
use cytofusion_core::Result;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use super::calls::HitCall;
use super::outcome::HitTest;
use crate::assay::{CorrectedProfiles, add};
use crate::profiles::clusters::{Clusters, DEFAULT_MIN_SIMILARITY, MAX_MARKERS};

/// At most this many of the strongest hits are clustered.
const MAX_HITS: usize = 150;

/// Groups of hits that are this much more alike within than between show as separate blocks in the report's heatmap.
/// The doses of one mechanism lie closer than that.
const CLEAR_GAP: f64 = 0.2;

impl HitTest<'_> {
    /// The mean profile of a hit's wells; for a gene, of its leading reagents'.
    fn change_of(&self, call: &HitCall) -> Result<Vec<f32>> {
        let profiles = CorrectedProfiles::new(self.assay, self.corrected);
        let units =
            call.gene.as_ref().map_or(self.layout.units_of(call.treatment).collect(), |gene| gene.leading.clone());
        let mut sum = vec![0.0; profiles.width];
        for &well in units.into_iter().flat_map(|unit| &self.assay.sound_units[unit]) {
            add(&mut sum, &profiles.of(well)?, self.assay.model.precision(well));
        }
        Ok(sum)
    }

    /// The table `hit_clusters`; `None` if fewer than two hits changed the cells.
    pub(super) fn hit_clusters(&self) -> Result<Option<RecordBatch>> {
        let hits = self.ranked().filter(|call| call.has_changed()).take(MAX_HITS).collect_vec();
        if hits.len() < 2 {
            return Ok(None);
        }
        let changes: Vec<Vec<f32>> = hits.iter().map(|call| self.change_of(call)).try_collect()?;
        let clusters = Clusters::of(&changes.concat(), changes[0].len(), DEFAULT_MIN_SIMILARITY, Some(CLEAR_GAP));
        let members = (0..hits.len()).into_group_map_by(|&hit| clusters.numbers[hit]);
        let markers = |members: Vec<usize>| self.markers(members.into_iter().map(|hit| hits[hit]));
        let markers: HashMap<usize, String> =
            members.into_iter().map(|(cluster, members)| (cluster, markers(members))).collect();
        let similarities = |&hit: &usize| {
            Some(clusters.order.iter().map(|&other| Some(clusters.similarity(hit, other))).collect_vec())
        };
        let similarities = ListArray::from_iter_primitive::<Float64Type, _, _>(clusters.order.iter().map(similarities));
        let table = TableBuilder::of(&clusters.order).text("treatment", |&hit| Some(self.name(hits[hit])));
        let table = clusters.describe(table).text("markers", |&hit| markers.get(&clusters.numbers[hit]));
        table.with("similarities", Arc::new(similarities)).finish().map(Some)
    }

    /// The movements that most of some hits have, the commonest and strongest first.
    fn markers<'b>(&self, hits: impl Iterator<Item = &'b HitCall<'b>>) -> String {
        let mut totals = BTreeMap::<(&str, &str), (usize, f64)>::new();
        for moved in hits.flat_map(|call| call.movements()) {
            let (count, size) = totals.entry((self.feature(moved), moved.change.name())).or_default();
            (*count, *size) = (*count + 1, *size + moved.z.abs());
        }
        let ranked = totals.into_iter().sorted_by(|(_, a), (_, b)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        ranked.take(MAX_MARKERS).map(|((feature, change), _)| format!("{feature} {change}")).join("; ")
    }
}
