//! The visible sheets of an Excel workbook, as text.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError, open_workbook};
use cytofusion_core::{Error, Result, without_panic};
use itertools::Itertools;

use super::sheet::{MAX_VALUES, Sheet, SheetRow, too_large};
use crate::files::paths::{has_extension, stem_without};

/// The author of the workbooks that hold results, by which a search for cells knows to pass them over.
pub const WORKBOOK_AUTHOR: &str = "cytofusion";

type Workbook = Xlsx<BufReader<File>>;

pub(crate) fn is_workbook(path: &Path) -> bool {
    has_extension(path, &["xlsx", "xlsm"])
}

pub(crate) fn is_exported_results(path: &Path) -> bool {
    let author = || open_workbook::<Workbook, _>(path).ok()?.workbook_properties().ok()?.creator;
    is_workbook(path) && without_panic(author).flatten().is_some_and(|author| author == WORKBOOK_AUTHOR)
}

pub(crate) fn read(path: &Path) -> Result<Vec<Sheet>> {
    path.metadata().map_err(|error| Error::cannot_open(path, error))?;
    match without_panic(|| sheets(path)).unwrap_or(Err(XlsxError::Unexpected("it cannot be decoded"))) {
        Ok(sheets) => sheets.ok_or_else(|| too_large(path)),
        Err(error) => Err(Error::cannot_read(path, format!("it is damaged, locked or not a workbook ({error})"))
            .detail("save it again, as .xlsx without a password or as CSV UTF-8")),
    }
}

/// The visible sheets, or `None` if they have over [`MAX_VALUES`] values.
fn sheets(path: &Path) -> Result<Option<Vec<Sheet>>, XlsxError> {
    let mut workbook: Workbook = open_workbook(path)?;
    let shown = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let mut sheets = Vec::new();
    let mut rows = GrowingRows { room: MAX_VALUES, ..GrowingRows::default() };
    for name in shown.map(|sheet| sheet.name.clone()).collect_vec() {
        let Some(formulas_without_values) = read_cells(&mut workbook, &name, &mut rows)? else { return Ok(None) };
        sheets.push(Sheet {
            rows: rows.take(),
            file: stem_without(path, &[]),
            tab: Some(name.trim().into()),
            mark: None,
            formulas_without_values,
        });
    }
    Ok(Some(sheets))
}

/// Adds one sheet's values to `rows`, and counts its formulas that have none. `None` if there is no room.
///
/// It is read cell by cell, because a stray value in a far corner would make a range huge.
fn read_cells(workbook: &mut Workbook, name: &str, rows: &mut GrowingRows) -> Result<Option<usize>, XlsxError> {
    let merges = workbook.merge_cells_by_sheet_name(name)?;
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let mut formulas = 0;
    let mut blank = 0;
    let mut zero = 0;
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        if cell.formula.is_some() {
            formulas += 1;
            blank += usize::from(cell.value == DataRef::Empty);
            zero += usize::from(cell.value == DataRef::Float(0.0));
        }
        let value = as_shown(cell.value.into());
        if !value.is_empty() && rows.set(cell.pos, value).is_none() {
            return Ok(None);
        }
    }
    for merge in merges {
        // A value in merged cells is meant for all of them. One that is alone in its row is a title.
        let first = rows.open(merge.start.0);
        let is_title = first.iter().filter(|cell| !cell.is_empty()).count() <= 1 && merge.start.0 == merge.end.0;
        let value = first.get(merge.start.1 as usize).filter(|value| !is_title && !value.is_empty());
        let Some(value) = value.cloned() else { continue };
        for place in (merge.start.0..=merge.end.0).cartesian_product(merge.start.1..=merge.end.1) {
            if rows.set(place, value.clone()).is_none() {
                return Ok(None);
            }
        }
    }
    // Some libraries write 0 for every formula's result.
    Ok(Some(if formulas > 1 && zero == formulas { zero } else { blank }))
}

/// The rows of a sheet while it is read. All but the one that is being changed are packed.
#[derive(Default)]
struct GrowingRows {
    packed: BTreeMap<u32, SheetRow>,
    current: u32,
    cells: Vec<String>,
    /// How many more values the workbook may have, counting the blanks before them.
    room: usize,
}

impl GrowingRows {
    fn open(&mut self, row: u32) -> &[String] {
        if row != self.current {
            self.pack();
            self.current = row;
            self.cells.extend(self.packed.remove(&row).iter().flat_map(|row| row.cells().map(String::from)));
        }
        &self.cells
    }

    fn pack(&mut self) {
        let row = SheetRow::new(self.current as usize + 1, self.cells.iter().map(String::as_str));
        self.packed.extend(row.map(|row| (self.current, row)));
        self.cells.clear();
    }

    fn set(&mut self, (row, column): (u32, u32), value: String) -> Option<()> {
        let column = column as usize;
        let width = self.open(row).len();
        self.room = self.room.checked_sub(column.saturating_sub(width) + 1)?;
        self.cells.resize(width.max(column + 1), String::new());
        self.cells[column] = value;
        Some(())
    }

    fn take(&mut self) -> Vec<SheetRow> {
        self.pack();
        std::mem::take(&mut self.packed).into_values().collect()
    }
}

fn as_shown(value: Data) -> String {
    match value {
        Data::DateTime(date) if date.is_datetime() => match date.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        // Excel shows fifteen digits, so a dilution computed as 0.30000000000000004 is 0.3 to its author.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        value => value.to_string(),
    }
}
