//! The tables `set_aside`, `corrections` and `self_check`: what the test did about the plates, and how it fared.

use std::collections::HashMap;

use arrow::array::{Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_stats::hits::{Failure, LibraryShift, Verdict};
use cytofusion_store::tables::{batch, optional, required};
use itertools::Itertools;

use super::outcome::Outcome;

struct SetAside<'a> {
    well: usize,
    /// `None` for the whole well.
    field: Option<&'a str>,
    cells: u64,
    reason: &'static str,
    distance: f64,
}

impl Outcome<'_> {
    pub(super) fn set_aside(&self) -> Result<RecordBatch> {
        let layout = self.layout;
        let of_well = |(well, failure): (usize, Option<Failure>)| {
            let (reason, distance) = match failure? {
                Failure::UnlikeControls { distance } => ("unlike the other controls", distance),
                Failure::UnlikeReplicates { distance } => ("unlike its replicates", distance),
                Failure::LikeFailedWells { distance } => ("like the failed wells of other treatments", distance),
            };
            Some(SetAside { well, field: None, cells: layout.wells[well].cells, reason, distance })
        };
        let wells = self.found.wells.iter().map(|well| well.failure).enumerate().filter_map(of_well);
        let fields = layout.bad_fields.iter().map(|(well, field)| SetAside {
            well: *well,
            field: Some(&field.name),
            cells: field.cells,
            reason: "unlike the other fields of its well",
            distance: field.distance,
        });
        let rows = wells.chain(fields).sorted_by_key(|row| row.well).collect_vec();
        let treatment = |row: &SetAside| layout.treatment_name(row.well);
        batch([
            required(
                "plate",
                StringArray::from_iter_values(rows.iter().map(|row| layout.plate_name(layout.wells[row.well].plate))),
            ),
            required("well", StringArray::from_iter_values(rows.iter().map(|row| layout.well_name(row.well)))),
            optional("field", rows.iter().map(|row| row.field).collect::<StringArray>()),
            optional("treatment", rows.iter().map(treatment).collect::<StringArray>()),
            required("cells", Int64Array::from_iter_values(rows.iter().map(|row| row.cells as i64))),
            required("reason", StringArray::from_iter_values(rows.iter().map(|row| row.reason))),
            required("distance", Float64Array::from_iter_values(rows.iter().map(|row| row.distance))),
        ])
    }

    pub(super) fn describe_shift(&self, shift: &LibraryShift) -> String {
        let feature = &self.layout.stored.features[shift.feature];
        let side = if shift.is_higher { "higher" } else { "lower" };
        format!(
            "the library differs from the controls by {:.1} times the noise of a well; {feature} is {side} in it",
            shift.distance
        )
    }

    /// The plates whose whole library has far fewer cells than their controls, each with a description.
    pub(super) fn sparse_libraries(&self) -> Vec<(usize, String)> {
        let shares: HashMap<usize, f64> = self.counts.sparse_libraries().collect();
        let blocks = self.layout.wells.iter().map(|well| (well.plate, well.group)).unique();
        let describe =
            |share: &f64| format!("even the fullest samples have only {:.0}% of the controls' cells", 100.0 * share);
        blocks.filter_map(|(plate, group)| Some((plate, describe(shares.get(&group)?)))).collect()
    }

    pub(super) fn corrections(&self) -> Result<RecordBatch> {
        let patterns = self.found.patterns.iter().map(|&(plate, pattern)| (plate, "position", pattern.to_string()));
        let shifts = self
            .found
            .library_shifts
            .iter()
            .map(|shift| (shift.plate, "atypical controls", self.describe_shift(shift)));
        let sparse =
            self.sparse_libraries().into_iter().map(|(plate, description)| (plate, "atypical controls", description));
        let rows = shifts.chain(sparse).chain(patterns).unique().sorted_by_key(|&(plate, ..)| plate);
        let (plates, kinds, descriptions): (Vec<usize>, Vec<&str>, Vec<String>) = rows.multiunzip();
        batch([
            required(
                "plate",
                StringArray::from_iter_values(plates.into_iter().map(|plate| self.layout.plate_name(plate))),
            ),
            required("kind", StringArray::from(kinds)),
            required("description", StringArray::from(descriptions)),
        ])
    }

    pub(super) fn self_check(&self) -> Result<RecordBatch> {
        let check = self.self_check;
        let count = |count: usize| Int64Array::from(vec![count as i64]);
        let verdict = match check.verdict {
            Verdict::BorneOut => "borne out",
            Verdict::Refuted => "refuted",
            Verdict::TooFewControls => "too few controls",
        };
        batch([
            required("mock_treatments", count(check.mock_treatments)),
            required("significant", count(check.significant)),
            required("threshold", Float64Array::from(vec![check.threshold])),
            required("called", count(check.called)),
            required("verdict", StringArray::from(vec![verdict])),
            optional("false_discovery_rate", Float64Array::from(vec![check.false_discovery_rate])),
        ])
    }
}
