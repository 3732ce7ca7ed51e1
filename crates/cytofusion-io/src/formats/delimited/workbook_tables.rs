//! Which sheets of a workbook hold its cells or wells.

use std::path::Path;

use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;

use super::converted::TextWriter;
use super::grids::{self, measured_grids};
use super::header_row::{HeaderRow, well_columns};
use crate::columns::{KNOWN, unused_name};
use crate::formats::context::FormatContext;
use crate::keys::{KeyChoice, find_usual};
use crate::sheets::sheet::{Sheet, SheetRow, TITLE_ROWS};
use crate::sheets::workbook;
use crate::text::is_number;

/// A sheet that has a header with numbers beneath it.
struct SheetTable<'a> {
    sheet: &'a Sheet,
    header: HeaderRow,
}

/// The workbook's table as text, which is empty if it has no values.
pub(super) fn as_text(path: &Path, context: &FormatContext) -> Result<Vec<u8>> {
    let keys = &context.inputs.keys;
    let mut sheets = workbook::read(path)?;
    let is_chosen = |sheet: &Sheet| {
        sheet
            .tab
            .as_ref()
            .zip(context.inputs.config.object.as_ref())
            .is_some_and(|(tab, name)| tab.eq_ignore_ascii_case(name))
    };
    if sheets.iter().any(is_chosen) {
        sheets.retain(is_chosen);
    }
    let mut drawn = Vec::new();
    let mut tables = Vec::new();
    for sheet in &sheets {
        match measured_grids(sheet, keys) {
            Some(grids) => drawn.push(grids),
            None => tables.extend(SheetTable::of(sheet, keys)),
        }
    }
    if !drawn.is_empty() || tables.iter().any(|table| table.header.names_key) {
        tables.retain(|table| table.header.names_key);
    }
    if tables.is_empty() && !drawn.is_empty() {
        return grids::as_text(path, &drawn, context);
    }
    if !drawn.is_empty() || !tables.iter().map(SheetTable::names).all_equal() {
        let sheets = tables.iter().map(|table| table.sheet).chain(drawn.iter().map(|grids| grids[0].sheet));
        return Err(Error::usage(format!("{} has different tables on its sheets", path.display()))
            .detail(format!("choose one with --object: {}", first_few(sheets.flat_map(|sheet| &sheet.tab)))));
    }
    tables.iter().try_for_each(|table| table.sheet.check_formulas(path))?;
    match tables.as_slice() {
        [] if sheets.iter().all(|sheet| sheet.rows.is_empty()) => Ok(Vec::new()),
        [] => Err(Error::cannot_read(path, "no sheet has a header with numbers beneath it, or a grid of numbers")
            .detail("add a row above the values that names the columns")),
        [only] => only.whole(),
        several => stacked(several, keys),
    }
}

impl<'a> SheetTable<'a> {
    fn of(sheet: &'a Sheet, keys: &KeyChoice) -> Option<Self> {
        let header = HeaderRow::find(&sheet.rows, keys)?;
        let mut below = sheet.rows[header.place() + 1..].iter().take(TITLE_ROWS);
        let has_numbers = below.any(|row| row.cells().any(is_number)) || sheet.formulas_without_values > 0;
        has_numbers.then_some(Self { sheet, header })
    }

    fn header_row(&self) -> &SheetRow {
        &self.sheet.rows[self.header.place()]
    }

    fn names(&self) -> Vec<String> {
        self.header_row().cells().filter(|name| !name.is_empty()).map(str::to_lowercase).sorted().collect()
    }

    /// The sheet's columns that the table has. Notes beside it are no part of it.
    fn columns(&self) -> std::ops::Range<usize> {
        let is_used = |column: &usize| self.sheet.rows.iter().take(TITLE_ROWS).any(|row| !row.cell(*column).is_empty());
        let width = self.header_row().cells().len();
        (0..width).find(is_used).unwrap_or(0)..width
    }

    /// The table as text, with any rows that stand above its header, such as Harmony's preamble.
    fn whole(&self) -> Result<Vec<u8>> {
        let mut text = TextWriter::new();
        let columns = self.columns();
        self.sheet.rows.iter().try_for_each(|row| text.write(columns.clone().map(|column| row.cell(column))))?;
        text.finish()
    }
}

/// Sheets with the same columns as one table. Without a plate column each is a plate, as a file would be.
fn stacked(tables: &[SheetTable], keys: &KeyChoice) -> Result<Vec<u8>> {
    let names = tables[0].header_row().cells().filter(|name| !name.is_empty());
    let has_plate = keys.plate.is_some() || find_usual(names.clone(), &KNOWN.keys.plate).is_some();
    let added = match !has_plate && well_columns(names.clone(), keys).is_some() {
        true => "plate".into(),
        false => unused_name("sheet", |name| names.clone().any(|own| own.eq_ignore_ascii_case(name))),
    };
    let mut text = TextWriter::new();
    text.write([names.clone().collect_vec(), vec![&added]].concat())?;
    for table in tables {
        let mut columns: Vec<usize> = Vec::new();
        for name in names.clone() {
            let mut named = table.header_row().cells().positions(|own| own.to_lowercase() == name.to_lowercase());
            columns.extend(named.find(|column| !columns.contains(column)));
        }
        let rows = &table.sheet.rows;
        for row in &rows[table.header.last_place(rows, keys) + 1..] {
            let values = columns.iter().map(|&column| row.cell(column));
            if values.clone().any(|value| !value.is_empty()) {
                text.write(values.chain(table.sheet.tab.as_deref()))?;
            }
        }
    }
    text.finish()
}
