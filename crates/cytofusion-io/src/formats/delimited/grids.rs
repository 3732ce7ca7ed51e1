//! A plate reader's grids of values, as a table with a row for each well.

use std::path::Path;

use cytofusion_core::Result;
use itertools::Itertools;

use super::converted::TextWriter;
use super::header_row::HeaderRow;
use crate::formats::context::FormatContext;
use crate::keys::KeyChoice;
use crate::sheets::drawn::{self, Drawing};
use crate::sheets::grid::{self, Grid};
use crate::sheets::plate_titles::KnownPlates;
use crate::sheets::sheet::Sheet;
use crate::sheets::wells::JoinedWells;
use crate::text::{Mark, is_number};

/// The rows and columns of the smallest plate. Less may be a chance run of numbers in a table.
const MIN_SIZE: (usize, usize) = (2, 3);

/// The name of a measurement whose grid has none.
const UNNAMED: &str = "value";

/// The sheet's grids, if one of them holds measurements and it is no table of cells or wells.
pub(super) fn measured_grids<'a>(sheet: &'a Sheet, keys: &KeyChoice) -> Option<Vec<Grid<'a>>> {
    // A grid's corner may say `Well`.
    let header = HeaderRow::find(&sheet.rows, keys);
    if header.is_some_and(|header| header.names_key && !sheet.rows[header.place()].cells().any(is_number)) {
        return None;
    }
    let grids = grid::find(sheet);
    let is_measured = |grid: &Grid| {
        let (rows, columns) = grid.size();
        let numbers = grid.values().filter(|value| is_number(value)).count();
        rows >= MIN_SIZE.0 && columns >= MIN_SIZE.1 && numbers >= columns.min(grid.values().count().div_ceil(4)).max(1)
    };
    grids.iter().any(is_measured).then_some(grids)
}

/// The table of wells that the grids of a file's `sheets` make.
pub(super) fn as_text(path: &Path, sheets: &[Vec<Grid>], context: &FormatContext) -> Result<Vec<u8>> {
    let mapped = context.mapped_plates.wait().iter().map(String::as_str).collect_vec();
    let mut drawings = drawn::drawings(path, sheets, &KnownPlates::new(&mapped))?;
    // A measurement must have one name on every plate, so titles count only where they tell several apart.
    let is_alone = drawings.iter().map(|drawing| &drawing.plates).all_unique();
    for drawing in &mut drawings {
        drawing.titles.retain(|title| !is_alone && !title.is_empty() && !is_remark(title));
        if is_alone {
            drawing.tab.clear();
        }
    }
    let name_of = |drawing: &Drawing| {
        let is_only_one =
            sheets.iter().any(|grids| matches!(&grids[..], [only] if std::ptr::eq(only.sheet, drawing.sheet)));
        let tab = Some(&drawing.tab).filter(|tab| is_only_one && sheets.len() > 1 && !tab.is_empty());
        let name = drawing.telling_corner().map(String::from).or(tab.or(drawing.titles.first()).cloned());
        name.filter(|name| !name.eq_ignore_ascii_case(&drawing.sheet.file))
    };
    let tables = drawn::entries(path, drawings, name_of, UNNAMED)?;
    let joined = JoinedWells::of(path, &tables)?;
    let mark = tables.iter().find_map(|table| table.mark);

    let mut text = TextWriter::new();
    let has_plates = !joined.layouts.contains_key(&None);
    let keys = if has_plates { &["plate", "well"][..] } else { &["well"] };
    text.write(keys.iter().copied().chain(joined.names.iter().map(|name| name.as_str())))?;
    for (plate, layout) in &joined.layouts {
        for (well, &row) in layout {
            let values = (0..joined.names.len()).map(|column| with_point(joined.value(row as usize, column), mark));
            let values = plate.iter().cloned().chain([well.to_string()]).chain(values).collect_vec();
            text.write(values.iter().map(String::as_str))?;
        }
    }
    text.finish()
}

/// Whether a title gives the time or the temperature of a reading, which differs from one plate's file to the next.
fn is_remark(text: &str) -> bool {
    let is_setting = text.split_once([':', '=']).is_some_and(|(_, value)| value.contains(char::is_numeric));
    let is_reading = ["time", "date", "temp"].iter().any(|word| text.to_lowercase().contains(word));
    is_setting && is_reading
}

/// Respells a number that has a comma, so that only a point marks its fraction. The converted text has lost the
/// separator that showed `1,250` to have a decimal comma.
fn with_point(value: &str, mark: Option<Mark>) -> String {
    let number = mark.filter(|_| value.contains(',')).and_then(|mark| mark.parse(value));
    number.map_or(value.into(), |number| number.to_string())
}
