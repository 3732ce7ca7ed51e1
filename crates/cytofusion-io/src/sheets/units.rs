//! Rows of units under a header.

use super::sheet::SheetRow;
use crate::keys::WellColumns;
use crate::text::{is_missing, is_number};

/// Some programs write a row of descriptions, one of types and one of units.
const MAX_UNIT_ROWS: usize = 3;

/// How many of the rows `below` a header hold units. Those have words above numbers, and neither a number nor a well.
pub(crate) fn unit_rows(below: &[SheetRow], well: Option<WellColumns>) -> usize {
    // A ratio's unit is written as 1, or as a dash.
    let may_be_units = |row: &&SheetRow| {
        row.cells().all(|cell| cell == "1" || !is_number(cell))
            && well.is_none_or(|well| well.parse(|column| row.cell(column)).is_err())
    };
    let count = below.iter().take(MAX_UNIT_ROWS).take_while(may_be_units).count();
    let Some(values) = below.get(count) else { return 0 };
    let is_unit = |cell: &str| cell == "-" || (!is_missing(cell) && !is_number(cell));
    let has_unit =
        |row: &&SheetRow| row.cells().zip(values.cells()).any(|(cell, value)| is_unit(cell) && is_number(value));
    below[..count].iter().take_while(has_unit).count()
}
