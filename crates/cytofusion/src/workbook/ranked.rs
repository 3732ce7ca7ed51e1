//! The short sheets on which the workbook opens: for each readout, the treatments in order of their evidence.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Float64Type};
use cytofusion_core::{Result, Warning, counted};
use cytofusion_store::StoredRows;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use super::output_sheet::OutputSheet;
use super::wide::readout_title;

/// The most readouts that get a sheet: all of a run that names none, with a few formulas and the cell count.
const MAX_SHEETS: usize = 25;

// Number formats, as Excel writes them.
const AS_IT_IS: &str = "General";
const WHOLE: &str = "0";
const TENTHS: &str = "0.0";
const PERCENT: &str = "0%";
const Q_VALUE: &str = "[<0.001]0.0E+00;0.000";
const AMOUNT: &str = "[>=100]#,##0;[>=0.1]0.00;General";

#[derive(Clone, Copy)]
enum SourceTable {
    Readouts,
    Hits,
}

/// The columns after the treatment's name, where they have values: table, column, heading and number format. The column
/// `value` is headed by its readout.
const COLUMNS: [(SourceTable, &str, &str, &str); 14] = [
    (SourceTable::Readouts, "is_significant", "Significant", AS_IT_IS),
    (SourceTable::Readouts, "direction", "Direction", AS_IT_IS),
    (SourceTable::Readouts, "percent_of_control", "% of control", WHOLE),
    (SourceTable::Readouts, "value", "", AMOUNT),
    (SourceTable::Readouts, "ssmd", "SSMD", TENTHS),
    (SourceTable::Readouts, "q_value", "q", Q_VALUE),
    (SourceTable::Readouts, "agreeing_reagents", "Agreeing reagents", WHOLE),
    (SourceTable::Readouts, "reagents", "Reagents", WHOLE),
    (SourceTable::Readouts, "is_confirmed", "Confirmed", AS_IT_IS),
    (SourceTable::Readouts, "wells", "Wells", WHOLE),
    (SourceTable::Hits, "relative_cells", "Viability", PERCENT),
    (SourceTable::Hits, "is_toxic", "Toxic", AS_IT_IS),
    (SourceTable::Hits, "remark", "Remark on all features", AS_IT_IS),
    (SourceTable::Readouts, "reason", "Why there is no value", AS_IT_IS),
];

/// A sheet for each readout of `treatment_readouts`, without the controls. The cell count comes last.
pub(super) fn sheets(
    hits: &StoredRows,
    readouts: &StoredRows,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<OutputSheet>> {
    let names = hits.texts("treatment")?;
    let is_control = hits.flags("is_control").ok();
    let is_screened = |row: usize| is_control.as_ref().is_none_or(|flags| !flags.value(row));
    let screened = (0..hits.batch.num_rows()).filter(|&row| is_screened(row));
    let calls: HashMap<&str, u32> = screened.map(|row| (names.value(row), row as u32)).collect();

    let treatments = readouts.texts("treatment")?;
    let of_rows = readouts.texts("readout")?;
    let p_values = readouts.numbers::<Float64Type>("p_value")?.iter().map(|p| p.unwrap_or(f64::INFINITY)).collect_vec();
    let mut rows_of = (0..readouts.batch.num_rows()).into_group_map_by(|&row| of_rows.value(row));
    let mut shown = of_rows.iter().flatten().dedup().unique().sorted_by_key(|&name| name == "cells").collect_vec();
    if shown.len() > MAX_SHEETS {
        let headline =
            format!("only the first {MAX_SHEETS} of {} have a ranked sheet", counted(shown.len(), "readout"));
        warnings.push(Warning::new(headline).detail("name those that you want in the --readouts of the run"));
        shown.truncate(MAX_SHEETS);
    }

    let mut sheets = Vec::new();
    for readout in shown {
        let mut rows = rows_of.remove(readout).unwrap_or_default();
        rows.retain(|&row| calls.contains_key(treatments.value(row)));
        rows.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
        let of_readouts = UInt32Array::from_iter_values(rows.iter().map(|&row| row as u32));
        let of_hits = UInt32Array::from_iter_values(rows.iter().map(|&row| calls[treatments.value(row)]));
        sheets.push(sheet(readout_title(readout), (&readouts.batch, &of_readouts), (&hits.batch, &of_hits))?);
    }
    Ok(sheets)
}

/// One readout's sheet. Each of the two tables comes with its row for each of the sheet's.
fn sheet(
    readout: &str,
    readouts: (&RecordBatch, &UInt32Array),
    hits: (&RecordBatch, &UInt32Array),
) -> Result<OutputSheet> {
    let heading = if hits.0.column_by_name("agreeing_reagents").is_some() { "Gene" } else { "Treatment" };
    let ranks = Float64Array::from_iter_values((1..=hits.1.len()).map(|rank| rank as f64));
    let mut table = TableBuilder::<()>::of(&[])
        .with(heading, take(&hits.0["treatment"], hits.1, None)?)
        .with("Rank", Arc::new(ranks));
    let mut number_formats = vec![AS_IT_IS, WHOLE];
    let has_counts = hits.0.column_by_name("relative_cells").is_some_and(|cells| cells.null_count() < cells.len());
    for (source, name, heading, format) in COLUMNS {
        let (rows, places) = match source {
            SourceTable::Readouts => readouts,
            SourceTable::Hits => hits,
        };
        let Some(values) = rows.column_by_name(name) else { continue };
        let values = take(values, places, None)?;
        if values.null_count() < values.len() && (has_counts || name != "is_toxic") {
            table = table.with(if heading.is_empty() { readout } else { heading }, in_words(values));
            number_formats.push(format);
        }
    }
    Ok(OutputSheet { name: readout.into(), rows: table.finish()?, number_formats })
}

/// Flags as yes and no. Other values stay as they are.
fn in_words(values: ArrayRef) -> ArrayRef {
    if *values.data_type() != DataType::Boolean {
        return values;
    }
    let words = values.as_boolean().iter().map(|flag| Some(if flag? { "yes" } else { "no" }));
    Arc::new(words.collect::<StringArray>())
}
