//! How far the positive controls lie from the negative ones.

use std::collections::HashMap;

use arrow::array::{Float64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_stats::median;
use cytofusion_stats::quality::Separation;
use cytofusion_store::StoredTables;
use cytofusion_store::tables::{Wells, batch, required};
use itertools::Itertools;

use crate::design::positive_controls::{Window, best_windows};
use crate::design::treatments::Treatments;
use crate::quality::measures::PlateMeasure;

/// The window of one stored feature on one plate.
pub(super) struct SeparationRow {
    feature: usize,
    window: Window,
}

/// For each plate and feature, the one of the `windows` whose kind of control separates best in that feature.
pub(super) fn best_kinds(windows: Vec<(usize, Window)>) -> Vec<SeparationRow> {
    let of_feature = |(feature, own): (usize, Vec<Window>)| {
        best_windows(own.into_iter()).into_iter().map(move |window| SeparationRow { feature, window })
    };
    let rows = windows.into_iter().into_group_map().into_iter().flat_map(of_feature);
    rows.sorted_by_key(|row| (row.window.plate, row.feature)).collect()
}

/// Each plate's Z′ and SSMD, in one feature for the whole screen: a plate's own best of a thousand would flatter it.
pub(super) fn assay_window(wells: &Wells, rows: &[SeparationRow]) -> Vec<(usize, PlateMeasure)> {
    if !wells.facts.iter().any(|well| well.is_positive_control) {
        return Vec::new();
    }
    let by_feature = rows.iter().map(|row| (row.feature, row.window.separation.z_prime)).into_group_map();
    let medians =
        by_feature.into_iter().filter_map(|(feature, z_primes)| Some((z_primes.len(), median(z_primes)?, feature)));
    let best =
        medians.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(b.2.cmp(&a.2))).map(|(.., feature)| feature);
    let of_best: HashMap<usize, Separation> = rows
        .iter()
        .filter(|row| Some(row.feature) == best)
        .map(|row| (row.window.plate, row.window.separation))
        .collect();
    let of_plate = |plate: usize| {
        let own = of_best.get(&plate);
        let measures = [("z_prime", own.map(|own| own.z_prime)), ("ssmd", own.map(|own| own.ssmd))];
        measures.map(|(name, value)| (plate, PlateMeasure { name, value, feature: best }))
    };
    (0..wells.plates.len()).flat_map(of_plate).collect()
}

pub(super) fn separation_table(
    stored: &StoredTables,
    rows: &[SeparationRow],
    kinds: &Treatments,
) -> Result<RecordBatch> {
    batch([
        required(
            "plate",
            StringArray::from_iter_values(rows.iter().map(|row| &stored.wells.plates[row.window.plate].0)),
        ),
        required("feature", StringArray::from_iter_values(rows.iter().map(|row| &stored.features[row.feature]))),
        required("z_prime", Float64Array::from_iter_values(rows.iter().map(|row| row.window.separation.z_prime))),
        required("ssmd", Float64Array::from_iter_values(rows.iter().map(|row| row.window.separation.ssmd))),
        required(
            "positive_control",
            StringArray::from_iter_values(rows.iter().map(|row| &kinds.names[row.window.kind])),
        ),
    ])
}
