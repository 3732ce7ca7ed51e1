//! The workbook for the bench. Numbers are written as numbers and text as text, so no name becomes a date or a formula.

mod cells;
mod grids;
mod output_sheet;
mod ranked;
mod sheets;
mod wide;

use std::collections::HashSet;
use std::path::Path;

use cytofusion_core::storage::replace_file;
use cytofusion_core::{Error, Result, counted};
use itertools::Itertools;
use rust_xlsxwriter::{DocProperties, Format, Workbook, Worksheet, XlsxError};

use self::cells::SheetColumn;
use self::output_sheet::MAX_ROWS;
pub(crate) use self::output_sheet::OutputSheet;
use crate::results::Results;

/// The most characters of a sheet's name, and the widest that a column is made.
const MAX_NAME: usize = 31;
const MAX_WIDTH: usize = 60;

/// Writes `sheets` to a workbook, and returns the names of all its sheets. With `grids_of`, a sheet that lays out the
/// plates of those results goes before the last.
///
/// Each row goes to a temporary file when the next is begun, so a sheet must be written from the top down.
pub(crate) fn write(sheets: &[OutputSheet], grids_of: Option<&Results>, path: &Path) -> Result<Vec<String>> {
    let mut workbook = Workbook::new();
    let failed = |error: XlsxError| Error::failed(format!("cannot write {}", path.display())).caused_by(error);
    workbook.set_properties(&DocProperties::new().set_author(cytofusion_io::WORKBOOK_AUTHOR));
    let names = sheet_names(sheets, grids_of.map(|_| grids::NAME));
    for (place, (sheet, name)) in sheets.iter().zip(names).enumerate() {
        if sheet.rows.num_rows() > MAX_ROWS {
            let rows = counted(sheet.rows.num_rows(), "row");
            return Err(Error::usage(format!("{} has {rows}, more than a sheet holds", sheet.name))
                .detail("end --out in .csv, or choose some with cytofusion sql --format csv"));
        }
        if let Some(results) = grids_of.filter(|_| place + 1 == sheets.len()) {
            grids::Grids::of(results)?
                .write(workbook.add_worksheet_with_low_memory().map_err(failed)?)
                .map_err(failed)?;
        }
        let columns: Vec<SheetColumn> = sheet.rows.columns().iter().map(SheetColumn::of).try_collect()?;
        let out = workbook.add_worksheet_with_low_memory().map_err(failed)?;
        write_table(out.set_name(name).map_err(failed)?, sheet, &columns).map_err(failed)?;
    }
    replace_file(path, |file| workbook.save_to_writer(file).map_err(|error| Error::cannot_write(path, error)))?;
    Ok(workbook.worksheets().iter().map(Worksheet::name).collect())
}

/// A name that Excel allows for each of the `sheets`, unlike each other and `reserved` in any letter case.
fn sheet_names(sheets: &[OutputSheet], reserved: Option<&str>) -> Vec<String> {
    // Excel keeps the name History for itself.
    let mut taken: HashSet<String> = reserved.into_iter().chain(["History"]).map(str::to_lowercase).collect();
    let mut names = Vec::new();
    // The readouts come first, and give way to the sheets that the manual names.
    for sheet in sheets.iter().rev() {
        let allowed = sheet.name.replace('[', "(").replace(']', ")");
        let allowed = allowed.replace(|letter: char| ":*?/\\'".contains(letter) || letter.is_control(), "_");
        let mut name = shortened(&allowed);
        let mut number = 1;
        while name.is_empty() || !taken.insert(name.to_lowercase()) {
            number += 1;
            name = shortened(&format!("{allowed} ({number})"));
        }
        names.push(name);
    }
    names.reverse();
    names
}

/// A sheet's name, without its middle if it is too long. Features differ in their starts and in their ends.
fn shortened(name: &str) -> String {
    let letters = name.chars().collect_vec();
    if letters.len() <= MAX_NAME {
        return name.into();
    }
    let half = MAX_NAME / 2;
    letters[..half].iter().chain(&['…']).chain(&letters[letters.len() - half..]).collect()
}

fn write_table(out: &mut Worksheet, sheet: &OutputSheet, columns: &[SheetColumn]) -> Result<(), XlsxError> {
    out.set_freeze_panes(1, 1)?;
    let bold = Format::new().set_bold();
    // A column that is formatted as text keeps a name such as SEPT1 even when its cell is edited.
    let text = Format::new().set_num_format("@");
    for ((field, cells), column) in sheet.rows.schema_ref().fields().iter().zip(columns).zip(0..=u16::MAX) {
        out.write_string_with_format(0, column, field.name(), &bold)?;
        out.set_column_width(column, (cells.width().max(field.name().chars().count() + 2).min(MAX_WIDTH) + 2) as f64)?;
        if let SheetColumn::Texts(_) = cells {
            out.set_column_format(column, &text)?;
        } else if let Some(&format) = sheet.number_formats.get(usize::from(column)) {
            out.set_column_format(column, &Format::new().set_num_format(format))?;
        }
    }
    for row in 0..sheet.rows.num_rows() {
        columns
            .iter()
            .zip(0..=u16::MAX)
            .try_for_each(|(cells, column)| cells.write(row, out, row as u32 + 1, column))?;
    }
    out.autofilter(0, 0, sheet.rows.num_rows() as u32, columns.len().saturating_sub(1) as u16).map(drop)
}
