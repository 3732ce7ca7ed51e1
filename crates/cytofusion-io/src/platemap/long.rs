//! Plate maps with a row for each well.

use cytofusion_core::Result;
use itertools::Itertools;

use super::entries::{Entries, Entry};
use super::sheet::{Row, Sheet, TITLE_ROWS};
use crate::columns::find_name;
use crate::keys::{KeyChoice, PLATE_NAMES, WellColumns, find_usual};

pub(super) struct Header {
    row: usize,
    pub width: usize,
    plate: Option<usize>,
    well: WellColumns,
    /// A title may say `Well` too, but has no well beneath it.
    pub is_above_a_well: bool,
}

impl Header {
    pub fn find(sheet: &Sheet, choice: &KeyChoice) -> Option<Self> {
        let header = |(index, row): (usize, &Row)| {
            let chosen = |name: &Option<String>| find_name(row.cells(), name.as_ref()?);
            let well = chosen(&choice.well).map(WellColumns::Name).or_else(|| WellColumns::find(row.cells()))?;
            Some(Self {
                row: index,
                width: row.cells().len(),
                plate: chosen(&choice.plate).or_else(|| find_usual(row.cells(), PLATE_NAMES)),
                well,
                is_above_a_well: sheet.rows.get(index + 1).is_some_and(|next| well.parse(|at| next.cell(at)).is_ok()),
            })
        };
        sheet.rows.iter().take(TITLE_ROWS).enumerate().filter_map(header).find_or_first(|header| header.is_above_a_well)
    }

    pub fn entries(&self, sheet: &Sheet) -> Result<Entries, String> {
        let header = &sheet.rows[self.row];
        let keys = [self.well.columns(), self.plate.into_iter().collect()].concat();
        // A column with no name is a spreadsheet's or pandas' row number.
        let columns =
            (0..self.width).filter(|column| !keys.contains(column) && !header.cell(*column).is_empty()).collect_vec();
        if let Some(name) =
            header.cells().filter(|name| !name.is_empty()).duplicates_by(|name| name.to_lowercase()).next()
        {
            return Err(format!("it has two columns named {name}\nrename or remove one"));
        }

        let entry = |row: &Row| {
            let fault = |cause: &str| format!("line {}: {cause}", row.line);
            if row.cells().len() > self.width {
                return Err(fault(
                    "it has more values than the header has names\nname the column, or put quotes around a value that holds the separator",
                ));
            }
            let plate = self.plate.map(|column| row.cell(column).to_owned());
            if plate.as_ref().is_some_and(String::is_empty) {
                return Err(fault("its plate is blank\nfill the plate in on every row"));
            }
            let well = self.well.parse(|column| row.cell(column)).map_err(|error| fault(&error.to_string()))?;
            Ok(Entry { plate, well, line: row.line, values: columns.iter().map(|&at| row.cell(at).into()).collect() })
        };
        // Maps that were joined end to end repeat their header.
        let rows = sheet.rows[self.row + 1..].iter().filter(|row| !row.cells().eq(header.cells()));
        Ok(Entries {
            names: columns.iter().map(|&column| header.cell(column).into()).collect(),
            rows: rows.map(entry).try_collect()?,
            mark: sheet.mark,
            origin: sheet.origin(),
        })
    }
}
