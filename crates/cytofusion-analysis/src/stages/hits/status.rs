//! What the hit test tells the stages of readouts, curves and rescue about each well.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use itertools::Itertools;

use super::outcome::Outcome;
use crate::assay::WellStatus;

/// A well that is this significant alone is not taken for inactive, whatever its replicates show.
const ODD_WELL: f64 = 0.001;

impl Outcome<'_> {
    pub(super) fn well_status(&self) -> Result<RecordBatch> {
        let layout = self.layout;
        let calls = if layout.reagents.is_some() { &self.reagent_calls } else { &self.calls };
        let calls = calls.iter().sorted_by_key(|call| call.treatment).collect_vec();
        let mut statuses = vec![WellStatus::default(); layout.stored.wells.facts.len()];
        for ((well, found), &row) in layout.wells.iter().zip(&self.found.wells).zip(&layout.rows) {
            let call = well.treatment.map(|treatment| calls[treatment]);
            let is_odd = call.is_some() && found.score.p_value.is_ok_and(|p_value| p_value < ODD_WELL);
            statuses[row] = WellStatus {
                family: well.family,
                is_active: is_odd || call.is_some_and(|call| call.has_responded()),
                is_set_aside: found.failure.is_some(),
                fields: well.imaging.fields,
                p_value: call.and_then(|call| call.score.score.p_value.ok()),
            };
        }
        WellStatus::table(&statuses)
    }
}
