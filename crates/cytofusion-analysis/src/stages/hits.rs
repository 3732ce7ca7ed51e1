//! Hit calls, from the fine counts of all plates.

mod advice;
mod bins;
mod calls;
mod clusters;
mod corrections;
mod genes;
mod layout;
mod outcome;
mod rows;
mod series;
mod settings;
mod source;
mod status;
mod summary;

use cytofusion_core::{Config, Result};
use cytofusion_stats::hits::{CellCounts, SelfCheck};
use cytofusion_store::tables::{IMAGING, STABILITY, WellTable};

use self::layout::Layout;
use self::outcome::Outcome;
use self::settings::HitSettings;
use self::source::StoredCounts;
pub use self::summary::HitSummary;
use super::measures::REPLICATE_AGREEMENT;
use crate::assay::WELL_STATUS;
use crate::stage::{Stage, StageInputs, StageOutput};

pub const HITS: &str = "hits";
pub const SELF_CHECK: &str = "self_check";
const WELL_SCORES: &str = "well_scores";
const HIT_FEATURES: &str = "hit_features";
const HIT_BINS: &str = "hit_bins";
const REAGENT_HITS: &str = "reagent_hits";
const HIT_CLUSTERS: &str = "hit_clusters";
const SET_ASIDE: &str = "set_aside";
const CORRECTIONS: &str = "corrections";

/// The stage that calls hits. Its summary is a [`HitSummary`].
pub struct HitStage;

impl Stage for HitStage {
    const NAME: &str = HITS;
    const READS: &[&str] = &[STABILITY, IMAGING, WellTable::FineCounts.name(), WellTable::BadFieldCounts.name()];
    const WRITES: &[&str] =
        &[WELL_SCORES, HITS, HIT_FEATURES, HIT_BINS, SET_ASIDE, CORRECTIONS, SELF_CHECK, REAGENT_HITS, HIT_CLUSTERS];
    const INTERMEDIATES: &[&str] = &[REPLICATE_AGREEMENT, WELL_STATUS];

    type Settings = HitSettings;

    fn settings(config: &Config) -> HitSettings {
        let &Config { reference, correct_position, no_corrections, bins, .. } = config;
        HitSettings {
            treatment: config.replicate_columns(),
            reagent: config.reagent.clone(),
            dose: config.dose.clone(),
            keeps_well_status: config.has_readouts() || config.positive_controls.is_some(),
            reference,
            correct_position,
            no_corrections,
            bins: bins.get(),
        }
    }

    fn run(settings: &HitSettings, inputs: &StageInputs) -> Result<StageOutput> {
        let stored = inputs.stored()?;
        let layout = Layout::new(&stored, settings)?;
        let method = settings.method();
        let found = StoredCounts::new(&layout, inputs.run).test(method)?;
        let counts = CellCounts::fit(&layout.wells, method.baselines);
        let mut calls = calls::all(&layout, layout.units(), &found, &counts)?;
        let mut reagent_calls = Vec::new();
        if let Some(reagents) = &layout.reagents {
            reagent_calls = calls;
            calls = genes::all(&layout, reagents, &found, &reagent_calls)?;
        }
        calls::sort(&mut calls);
        let tested = calls.iter().filter(|call| !call.is_positive_control && call.q_value.is_some());
        let called = tested.clone().filter(|call| call.has_changed()).count();
        let self_check = SelfCheck::of(&found.mock_p_values, tested.count(), called);
        let outcome = Outcome { layout: &layout, counts, found, calls, reagent_calls, self_check };
        let mut tables = vec![
            (WELL_SCORES, outcome.well_scores()?),
            (HITS, outcome.hits()?),
            (HIT_FEATURES, outcome.hit_features()?),
            (HIT_BINS, outcome.hit_bins(&inputs.run.resources.cancellation)?),
            (SET_ASIDE, outcome.set_aside()?),
            (CORRECTIONS, outcome.corrections()?),
            (SELF_CHECK, outcome.self_check()?),
            (REPLICATE_AGREEMENT, outcome.replicate_agreement()?),
        ];
        tables.extend(outcome.reagent_hits()?.map(|rows| (REAGENT_HITS, rows)));
        tables.extend(outcome.hit_clusters()?.map(|rows| (HIT_CLUSTERS, rows)));
        if settings.keeps_well_status {
            tables.push((WELL_STATUS, outcome.well_status()?));
        }
        Ok(StageOutput { tables, warnings: outcome.warnings(), summary: serde_json::json!(outcome.summary()) })
    }
}
