//! Which of a table's first rows is its header, and which hold only units.

use std::cmp::Reverse;

use crate::columns::KNOWN;
use crate::keys::{KeyChoice, WellColumns, find_chosen};
use crate::sheets::sheet::{SheetRow, TITLE_ROWS};
use crate::sheets::units::unit_rows;
use crate::text::is_number;

/// The row that is likeliest to be a header. One that names a key beats others, then the fullest, then the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HeaderRow {
    pub names_key: bool,
    names: usize,
    place: Reverse<usize>,
}

impl HeaderRow {
    pub fn find(rows: &[SheetRow], keys: &KeyChoice) -> Option<Self> {
        let rows = &rows[..rows.len().min(TITLE_ROWS)];
        let fullest = rows.iter().map(SheetRow::filled).max()?;
        let candidate = |(place, row): (usize, &SheetRow)| {
            let words = row.cells().filter(|cell| !cell.is_empty() && !is_number(cell));
            let names_key = words.clone().any(|cell| cell.eq_ignore_ascii_case("ImageNumber"))
                || well_columns(words.clone(), keys).is_some();
            let could_be = (names_key || words.count() == row.filled()) && 2 * row.filled() > fullest;
            could_be.then(|| Self { names_key, names: row.filled(), place: Reverse(place) })
        };
        rows.iter().enumerate().filter_map(candidate).max()
    }

    pub fn place(self) -> usize {
        self.place.0
    }

    /// The place of the header's last row, counting those of units.
    pub fn last_place(self, rows: &[SheetRow], keys: &KeyChoice) -> usize {
        let well = well_columns(rows[self.place()].cells(), keys);
        self.place() + unit_rows(&rows[self.place() + 1..], well)
    }
}

pub(super) fn well_columns<'a>(names: impl Iterator<Item = &'a str> + Clone, keys: &KeyChoice) -> Option<WellColumns> {
    let chosen = keys.well.as_ref().and_then(|name| find_chosen(names.clone(), name).ok());
    let chosen = chosen.and_then(|columns| WellColumns::chosen(&columns, keys.plate_size));
    chosen.or_else(|| WellColumns::usual(names, &KNOWN.keys, keys.plate_size))
}
