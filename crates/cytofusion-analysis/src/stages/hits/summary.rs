//! The hit calls in short, for the summary of a run.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::hits::{PositionDoubt, SelfCheck};
use cytofusion_stats::median;

use super::calls::Call;
use super::outcome::Outcome;
use crate::stages::measures::{Measure, REPLICATE_AGREEMENT, measure_table};

/// What the hit test found.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct HitSummary {
    /// Positive controls are no part of these counts, nor of the list.
    pub treatments: usize,
    /// The strongest first.
    pub hits: Vec<String>,
    pub toxic: usize,
    pub possible_position_effects: usize,
    /// Treatments with no p-value.
    pub untested: usize,
    pub positive_controls: usize,
    /// Those that would be hits if they were not controls.
    pub responding_positive_controls: usize,
    pub wells_set_aside: usize,
    pub fields_set_aside: usize,
    pub plates_corrected_for_position: usize,
    /// Treatments from which a change was removed that may have been their own.
    pub treatments_corrected_unconfirmed: usize,
    pub self_check: Option<SelfCheck>,
}

impl Outcome<'_> {
    /// For each plate, how alike the wells of hits are to their replicates.
    pub(super) fn replicate_agreement(&self) -> Result<RecordBatch> {
        let mut has_changed = vec![false; self.calls.len()];
        self.calls.iter().for_each(|call| has_changed[call.treatment] = call.has_changed());
        let mut plates = vec![Vec::new(); self.layout.stored.wells.plates.len()];
        for (well, found) in self.layout.wells.iter().zip(&self.found.wells) {
            let is_of_hit = well.treatment.is_some_and(|treatment| has_changed[treatment]);
            plates[well.plate].extend(found.replicate_similarity.filter(|_| is_of_hit));
        }
        let measures = plates.into_iter().map(|plate| Measure::new(REPLICATE_AGREEMENT, median(plate)));
        measure_table(self.layout.stored, &measures.enumerate().collect::<Vec<_>>())
    }

    pub(super) fn summary(&self) -> HitSummary {
        let (positives, others): (Vec<&Call>, Vec<&Call>) =
            self.calls.iter().partition(|call| call.is_positive_control);
        let count = |is: fn(&Call) -> bool| others.iter().filter(|call| is(call)).count();
        let hits = others.iter().filter(|call| call.is_hit());
        let mut corrected: Vec<usize> = self.found.patterns.iter().map(|&(plate, _)| plate).collect();
        corrected.dedup();
        HitSummary {
            treatments: others.len(),
            hits: hits.map(|call| self.layout.treatments.names[call.treatment].clone()).collect(),
            toxic: count(|call| call.is_toxic),
            possible_position_effects: count(|call| call.is_hit() && call.is_possible_position_effect()),
            untested: count(|call| call.q_value.is_none()),
            positive_controls: positives.len(),
            responding_positive_controls: positives.iter().filter(|call| call.has_responded()).count(),
            wells_set_aside: self.found.wells.iter().filter(|well| well.failure.is_some()).count(),
            fields_set_aside: self.layout.bad_fields.len(),
            plates_corrected_for_position: corrected.len(),
            treatments_corrected_unconfirmed: count(|call| {
                matches!(call.position_doubt, Some(PositionDoubt::Removed(_)))
            }),
            self_check: Some(self.self_check),
        }
    }
}
