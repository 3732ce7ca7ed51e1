//! The hit calls in short, for the summary of a run.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::hits::{PositionDoubt, SelfCheck};
use cytofusion_stats::median;
use itertools::izip;

use super::calls::Call;
use super::outcome::Outcome;
use crate::stages::measures::{Measure, REPLICATE_AGREEMENT, measure_table};

/// What the hit test found. Positive controls are no part of the counts of treatments, nor of the list of hits.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct HitSummary {
    /// How many treatments the screen has, tested or not.
    pub treatments: usize,
    /// The names of the treatments that changed the cells or are toxic, the strongest first.
    pub hits: Vec<String>,
    /// With reagents: how many of the hits are confirmed by two.
    #[serde(default)]
    pub confirmed: Option<usize>,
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
}

impl Outcome<'_> {
    /// For each plate, how alike the wells of hits are to their replicates.
    pub(super) fn replicate_agreement(&self) -> Result<RecordBatch> {
        let mut has_changed = vec![false; self.calls.len()];
        self.calls.iter().for_each(|call| has_changed[call.treatment] = call.has_changed());
        let mut plates = vec![Vec::new(); self.layout.stored.wells.plates.len()];
        for (well, treatment, found) in izip!(&self.layout.wells, &self.layout.treatment_of, &self.found.wells) {
            let is_of_hit = treatment.is_some_and(|treatment| has_changed[treatment]);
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
            confirmed: self.layout.reagents.as_ref().map(|_| count(|call| call.is_confirmed())),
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
