//! The wells to pick for a retest.

use std::collections::{HashMap, HashSet};

use arrow::array::{ArrayRef, RecordBatch};
use cytofusion_analysis::design::Conditions;
use cytofusion_core::Result;
use cytofusion_engine::SqlConditions;
use cytofusion_io::as_text;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use crate::results::Results;
use crate::workbook::OutputSheet;

/// A row for each well of the treatments whose row of the wide sheet meets the SQL `condition`, in the plates' order.
pub(crate) fn picked_wells(results: &Results, condition: &str) -> Result<RecordBatch> {
    let wide = OutputSheet::treatments(results)?.rows;
    let matches = SqlConditions.evaluate("--pick", condition, &wide, "the wide sheet")?.matches;
    let names = as_text(&wide["treatment"])?;
    let picked: HashSet<&str> = matches.iter().positions(|&is_met| is_met).map(|row| names.value(row)).collect();

    let files = results.snapshot.files();
    let wells = results.context.resources.install(|| files.wells())?;
    let scores = results.context.resources.install(|| files.read("well_scores"))?;
    let treatments = scores.texts("treatment")?;
    let plates = scores.texts("plate")?;
    let well_names = scores.texts("well")?;
    let treatment_of: HashMap<(&str, &str), &str> = (treatments.iter().enumerate())
        .filter_map(|(row, name)| Some(((plates.value(row), well_names.value(row)), *picked.get(name?)?)))
        .collect();

    // A plate that was imaged at several times is one plate to a robot.
    let barcodes = wells.rows.texts("barcode")?;
    let rows = (0..wells.facts.len())
        .filter_map(|well| Some((well, *treatment_of.get(&(wells.plate_name(well), wells.names.value(well)))?)))
        .unique_by(|&(well, _)| (barcodes.value(well), wells.names.value(well)))
        .collect_vec();
    let mut annotations: Vec<(String, ArrayRef)> = Vec::new();
    for (name, values) in wells.annotations() {
        if name.eq_ignore_ascii_case("treatment") {
            // The plate map's own column of that name is left out if it only repeats ours.
            let texts = as_text(values)?;
            if rows.iter().all(|&(well, treatment)| texts.value(well) == treatment) {
                continue;
            }
        }
        annotations.push((name.to_string(), values.clone()));
    }
    TableBuilder::of(&rows)
        .text("treatment", |&(_, treatment)| Some(treatment))
        .text("plate", |&(well, _)| Some(barcodes.value(well)))
        .text("well", |&(well, _)| Some(wells.names.value(well)))
        .taken(&annotations, |&(well, _)| well)?
        .finish()
}
