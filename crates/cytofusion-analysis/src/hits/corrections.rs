//! The tables `set_aside`, `corrections` and `self_check`: what the test did about the plates, and how it fared.

use arrow::array::{Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_stats::hits::SelfCheckVerdict;
use cytofusion_stats::plate_model::Failure;
use cytofusion_store::tables::{TableBuilder, batch, optional, required};
use itertools::Itertools;

use super::outcome::HitTest;

struct SetAside<'a> {
    well: usize,
    /// The field that was set aside; `None` if the whole well was.
    field: Option<&'a str>,
    cells: Option<usize>,
    reason: &'static str,
    distance: f64,
}

impl HitTest<'_> {
    pub(super) fn set_aside(&self) -> Result<RecordBatch> {
        let assay = self.assay;
        let mut rows = Vec::new();
        for &well in &self.layout.rows {
            let cells = Some(assay.counts.kept[well]).filter(|cells| cells.is_finite()).map(|cells| cells as usize);
            rows.extend(assay.model.failures[well].map(|failure| {
                let (reason, distance) = match failure {
                    Failure::UnlikeControls { distance } => ("unlike the other controls", distance),
                    Failure::UnlikeReplicates { distance } => ("unlike its replicates", distance),
                };
                SetAside { well, field: None, cells, reason, distance }
            }));
            rows.extend(assay.counts.imaging[well].bad_fields.iter().map(|field| SetAside {
                well,
                field: Some(&field.name),
                cells: Some(field.cells as usize),
                reason: "unlike the other fields of its well",
                distance: field.distance,
            }));
        }
        TableBuilder::of(&rows)
            .text("plate", |row| Some(assay.wells.plate_name(row.well)))
            .text("well", |row| Some(assay.wells.names.value(row.well)))
            .text("field", |row| row.field)
            .text("treatment", |row| self.layout.treatment_name(row.well))
            .count("cells", |row| row.cells)
            .text("reason", |row| Some(row.reason))
            .number("distance", |row| Some(row.distance))
            .finish()
    }

    /// The plates whose whole library differs from their controls, each with a description; the farthest first.
    pub(super) fn shifted_libraries(&self) -> Vec<(usize, String)> {
        let shifts = self.corrected.library_shifts().into_iter().sorted_by(|a, b| b.distance.total_cmp(&a.distance));
        let described = shifts.map(|shift| {
            let feature = &self.assay.features[shift.measure];
            let side = if shift.is_higher { "higher" } else { "lower" };
            let distance = format!("{:.1} times the noise of a well", shift.distance);
            (shift.plate, format!("the library differs from the controls by {distance}; {feature} is {side} in it"))
        });
        described.collect()
    }

    /// The plates whose whole library has far fewer cells than their controls, each with a description.
    pub(super) fn sparse_libraries(&self) -> Vec<(usize, String)> {
        let describe =
            |share: f64| format!("even the fullest samples have only {:.0}% of the controls' cells", 100.0 * share);
        self.toxicity.sparse_libraries.iter().map(|&(plate, share)| (plate, describe(share))).collect()
    }

    pub(super) fn corrections(&self) -> Result<RecordBatch> {
        let patterns = self.assay.model.patterns().map(|(plate, pattern)| (plate, "position", pattern.to_string()));
        let libraries = self.shifted_libraries().into_iter().chain(self.sparse_libraries());
        let libraries = libraries.map(|(plate, description)| (plate, "atypical controls", description));
        let rows = libraries.chain(patterns).unique().sorted_by_key(|&(plate, ..)| plate).collect_vec();
        TableBuilder::of(&rows)
            .text("plate", |&(plate, ..)| Some(self.layout.plate_name(plate)))
            .text("kind", |(_, kind, _)| Some(kind))
            .text("description", |(.., description)| Some(description))
            .finish()
    }

    pub(super) fn self_check(&self) -> Result<RecordBatch> {
        let check = self.self_check;
        let count = |count: usize| Int64Array::from(vec![count as i64]);
        let verdict = match check.verdict {
            SelfCheckVerdict::BorneOut => "borne out",
            SelfCheckVerdict::Refuted => "refuted",
            SelfCheckVerdict::TooFewControls => "too few controls",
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
