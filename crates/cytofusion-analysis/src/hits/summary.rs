//! The hit calls in short, for the summary of a run.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::hits::SelfCheck;
use cytofusion_stats::median;
use cytofusion_stats::plate_model::PositionDoubt;
use cytofusion_store::StoredTables;
use itertools::Itertools;

use super::calls::HitCall;
use super::outcome::HitTest;
use crate::quality::measures::{PlateMeasure, REPLICATE_AGREEMENT, measure_table};

/// What the hit test found. Controls are no part of the counts of treatments, nor of the list of hits.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct HitSummary {
    /// How many treatments the screen has, tested or not.
    pub treatments: usize,
    /// The names of the treatments that changed the cells or are toxic, the strongest first.
    pub hits: Vec<String>,
    /// With reagents: how many genes are confirmed by two.
    pub confirmed: Option<usize>,
    /// How many genes would be confirmed if the reagents were dealt out to them at random.
    pub confirmed_by_chance: Option<f64>,
    /// How many of the hits are toxic: they left far fewer cells than is usual.
    pub toxic: usize,
    /// How many of the hits may be due to the positions of their wells.
    pub possible_position_effects: usize,
    /// How many treatments have no p-value.
    pub untested: usize,
    /// How many treatments are positive controls.
    pub positive_controls: usize,
    /// How many of the positive controls would be hits if they were not controls.
    pub responding_positive_controls: usize,
    /// How many wells were left out of the test as failed. The table `set_aside` lists them.
    pub wells_set_aside: usize,
    /// How many fields were left out as unlike the others of their well. The table `set_aside` lists them.
    pub fields_set_aside: usize,
    /// How many plates had a pattern of position removed. The table `corrections` describes the patterns.
    pub plates_corrected_for_position: usize,
    /// How many treatments had a change removed as a pattern of position, though it may have been their own.
    pub treatments_corrected_unconfirmed: usize,
    /// How often mock treatments made of control wells were called; `None` if the hit test did not run.
    pub self_check: Option<SelfCheck>,
    /// What each readout shows, if the run has tables of readouts.
    pub readouts: Vec<ReadoutSummary>,
}

/// How many treatments moved one readout.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct ReadoutSummary {
    pub name: String,
    /// Whether any treatment has a p-value.
    pub is_tested: bool,
    pub up: usize,
    pub down: usize,
    /// With reagents: how many genes are confirmed by two, and how many would be by chance.
    pub confirmed: Option<usize>,
    pub confirmed_by_chance: Option<f64>,
}

impl HitTest<'_> {
    /// For each plate, how alike the wells of hits are to their replicates.
    pub(super) fn replicate_agreement(&self, stored: &StoredTables) -> Result<RecordBatch> {
        let mut plates = vec![Vec::new(); stored.wells.plates.len()];
        for call in self.units().iter().filter(|call| call.has_changed()) {
            for &(well, similarity) in &call.description.similarities {
                plates[stored.wells[well].plate].push(similarity);
            }
        }
        let measures = plates.into_iter().map(|plate| PlateMeasure::new(REPLICATE_AGREEMENT, median(plate)));
        measure_table(stored, &measures.enumerate().collect::<Vec<_>>())
    }

    pub fn summary(&self) -> HitSummary {
        let positives = self.calls.iter().filter(|call| call.is_positive_control);
        let others = self.ranked().filter(|call| !call.is_control);
        let count = |is: fn(&HitCall) -> bool| others.clone().filter(|call| is(call)).count();
        let model = &self.assay.model;
        let has_genes = self.layout.reagents.is_some();
        HitSummary {
            treatments: count(|_| true),
            hits: others.clone().filter(|call| call.is_hit()).map(|call| self.name(call).into()).collect(),
            confirmed: has_genes.then(|| count(|call| call.is_confirmed())),
            confirmed_by_chance: has_genes.then_some(self.confirmed_by_chance),
            toxic: count(|call| call.is_toxic),
            possible_position_effects: count(|call| call.is_hit() && call.is_possible_position_effect()),
            untested: count(|call| call.verdict.q_value.is_none()),
            positive_controls: positives.clone().count(),
            responding_positive_controls: positives.filter(|call| call.has_responded()).count(),
            wells_set_aside: model.failures.iter().flatten().count(),
            fields_set_aside: self
                .layout
                .rows
                .iter()
                .map(|&well| self.assay.counts.imaging[well].bad_fields.len())
                .sum(),
            plates_corrected_for_position: model.patterns().map(|(plate, _)| plate).unique().count(),
            treatments_corrected_unconfirmed: count(|call| {
                matches!(call.position_doubt, Some(PositionDoubt::Removed(_)))
            }),
            self_check: Some(self.self_check),
            readouts: Vec::new(),
        }
    }
}
