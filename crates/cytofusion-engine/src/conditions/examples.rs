//! Cells to learn from, whose classes a column or a SQL condition gives.

use cytofusion_analysis::phenotypes::{Cells, Examples};
use cytofusion_core::{Error, Result};
use cytofusion_io::{CellColumns, CellFilter, as_text, find_name};

use super::predicate::Predicate;
use super::where_predicate::WherePredicate;

/// Labels the cells by `class`: a column of the cells or the plate map, or else a SQL condition, which makes the
/// classes `positive` and `negative`.
pub fn examples_by(cells: &Cells, class: &str) -> Result<Examples> {
    let all = CellColumns::of(&cells.screen);
    if let Some(column) = find_name(all.schema.fields().iter().map(|field| field.name().as_str()), class) {
        let column = all.project(&[column])?;
        return cells.examples_by(column.in_files(), |batch| {
            Ok(as_text(column.rows(&batch.wells, &batch.columns)?.column(0))?)
        });
    }

    let condition = WherePredicate::new(&cells.screen, &Predicate::parse("--class", class)?)?;
    let examples = cells.examples_by(condition.columns().to_vec(), |batch| {
        let is_met = condition.keep(&batch.wells, &batch.columns)?;
        Ok(is_met.values().iter().map(|is_met| Some(if is_met { "positive" } else { "negative" })).collect())
    })?;
    if let [only] = examples.classes.as_slice() {
        let which = if only == "positive" { "every" } else { "no" };
        return Err(Error::usage(format!("--class \"{class}\" matches {which} cell"))
            .detail("check its values, whose letter case counts; it must match some cells and not others"));
    }
    Ok(examples)
}
