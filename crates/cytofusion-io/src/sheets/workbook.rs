//! The visible sheets of an Excel workbook, as text.

use std::collections::BTreeMap;
use std::path::Path;

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx, XlsxError, open_workbook};
use cytofusion_core::{Error, Result, without_panic};
use itertools::{Itertools, iproduct};

use super::sheet::{MAX_VALUES, Row, too_large};

/// A sheet's name and rows.
type Tab = (String, Vec<Row>);

pub(super) fn read(path: &Path) -> Result<Vec<Tab>> {
    path.metadata().map_err(|error| Error::cannot_open(path, error))?;
    match without_panic(|| sheets(path)).unwrap_or(Err(XlsxError::Unexpected("it cannot be decoded"))) {
        Ok(sheets) => sheets.ok_or_else(|| too_large(path)),
        Err(error) => Err(Error::cannot_read(path, format!("it is damaged, locked or not a workbook ({error})"))
            .detail("save it again, as .xlsx without a password or as CSV UTF-8")),
    }
}

/// The visible sheets, or `None` if they have over [`MAX_VALUES`] values.
///
/// They are read cell by cell, because a stray value in a far corner would make a range huge.
fn sheets(path: &Path) -> Result<Option<Vec<Tab>>, XlsxError> {
    let mut workbook: Xlsx<_> = open_workbook(path)?;
    let shown = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let (mut sheets, mut room) = (Vec::new(), MAX_VALUES);
    for name in shown.map(|sheet| sheet.name.clone()).collect_vec() {
        let mut rows: BTreeMap<u32, Vec<String>> = BTreeMap::new();
        let mut set = |rows: &mut BTreeMap<u32, Vec<String>>, (row, column): (u32, u32), value: String| {
            let (cells, column) = (rows.entry(row).or_default(), column as usize);
            room = room.checked_sub(column.saturating_sub(cells.len()) + 1)?;
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = value;
            Some(())
        };
        let merges = workbook.merge_cells_by_sheet_name(&name)?;
        let mut cells = workbook.worksheet_cells_reader(&name)?;
        while let Some(cell) = cells.next_cell()? {
            let value = as_shown(cell.get_value().clone().into());
            if !value.is_empty() && set(&mut rows, cell.get_position(), value).is_none() {
                return Ok(None);
            }
        }
        // A value in merged cells is meant for all of them. One that is alone in its row is a title.
        for merge in merges {
            let row = rows.get(&merge.start.0).filter(|cells| cells.iter().filter(|cell| !cell.is_empty()).count() > 1);
            let Some(value) = row.and_then(|cells| cells.get(merge.start.1 as usize)).cloned() else { continue };
            for place in iproduct!(merge.start.0..=merge.end.0, merge.start.1..=merge.end.1) {
                if set(&mut rows, place, value.clone()).is_none() {
                    return Ok(None);
                }
            }
        }
        let rows = rows.iter().filter_map(|(&row, cells)| Row::new(row as usize + 1, cells.iter().map(String::as_str)));
        sheets.push((name.trim().to_owned(), rows.collect()));
    }
    Ok(Some(sheets))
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
