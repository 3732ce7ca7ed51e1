//! Plate maps with a row for each well.

use cytofusion_core::{Result, first_few};
use itertools::Itertools;

use super::choice::MapChoice;
use super::dispenser;
use crate::columns::KNOWN;
use crate::keys::{WellColumns, find_chosen, find_usual, joined_barcode};
use crate::sheets::entries::{Entry, SheetEntries};
use crate::sheets::sheet::{Sheet, SheetRow, TITLE_ROWS};
use crate::sheets::units::unit_rows;
use crate::text::is_number;

pub(super) struct MapHeader {
    row: usize,
    /// The row after the header and any units.
    first_well: usize,
    pub width: usize,
    plate: Vec<usize>,
    well: WellColumns,
    /// A title may say `Well` too, but has no well beneath it.
    pub is_above_a_well: bool,
    /// Whether the rows are a dispenser's transfers, of which a well may have several.
    is_of_transfers: bool,
}

impl MapHeader {
    pub fn find(sheet: &Sheet, choice: &MapChoice) -> Option<Self> {
        let rows = (dispenser::first_row(sheet)..sheet.rows.len()).take(TITLE_ROWS);
        rows.filter_map(|row| Self::on_row(sheet, row, choice)).find_or_first(|header| header.is_above_a_well)
    }

    fn on_row(sheet: &Sheet, row: usize, choice: &MapChoice) -> Option<Self> {
        let names = sheet.rows[row].cells();
        let size = choice.keys.plate_size;
        let chosen = |name: &Option<String>| find_chosen(names.clone(), name.as_ref()?).ok();
        let dispensed = WellColumns::usual(names.clone(), &KNOWN.dispensers, size);
        let mut well = match &choice.well {
            Some(_) => WellColumns::chosen(&chosen(&choice.well)?, size)?,
            None => dispensed
                .or_else(|| WellColumns::chosen(&chosen(&choice.keys.well)?, size))
                .or_else(|| WellColumns::usual(names.clone(), &KNOWN.keys, size))?,
        };
        // A row with a word in a column of words is a well whose name is misspelled.
        let is_only_units = |units: &&SheetRow| {
            let has_numbers =
                |column| sheet.rows[row + 1..].iter().take(TITLE_ROWS).any(|row| is_number(row.cell(column)));
            units.cells().positions(|unit| !unit.is_empty()).all(has_numbers)
        };
        let units = &sheet.rows[row + 1..][..unit_rows(&sheet.rows[row + 1..], Some(well))];
        let first_well = row + 1 + units.iter().take_while(is_only_units).count();
        let below = |column: usize| sheet.rows.get(first_well).map_or("", |next| next.cell(column));
        if let Some(pair) =
            WellColumns::usual_pair(names.clone(), &KNOWN.keys).filter(|&pair| well.is_spelled_out_by(pair, below))
        {
            well = pair;
        }
        let usual_plate = match dispensed {
            // A dispenser writes a column for the barcode whether or not it knows one.
            Some(_) => find_usual(
                names.clone().enumerate().map(|(column, name)| if below(column).is_empty() { "" } else { name }),
                &KNOWN.dispensers.plate,
            ),
            None => find_usual(names.clone(), &KNOWN.keys.plate),
        };
        Some(Self {
            row,
            first_well,
            width: names.len(),
            plate: chosen(&choice.plate).or_else(|| chosen(&choice.keys.plate)).unwrap_or(Vec::from_iter(usual_plate)),
            well,
            is_above_a_well: well.parse(below).is_ok(),
            is_of_transfers: dispensed.is_some(),
        })
    }

    /// Whether any row below has a well, or may have one in a formula that was saved without its value.
    pub fn has_wells(&self, sheet: &Sheet) -> bool {
        let has_well = |row: &SheetRow| self.well.parse(|column| row.cell(column)).is_ok();
        sheet.formulas_without_values > 0 || sheet.rows[self.row + 1..].iter().any(has_well)
    }

    pub fn entries(&self, sheet: &Sheet, choice: &MapChoice) -> Result<SheetEntries, String> {
        let header = &sheet.rows[self.row];
        if let Some(Err(name)) = choice.plate.as_ref().map(|name| find_chosen(header.cells(), name)) {
            return Err(format!("it has no column {name}\ngive --platemap-plate one of {}", first_few(header.cells())));
        }
        let keys = [self.well.columns(), self.plate.clone()].concat();
        // A column with no name is a spreadsheet's or pandas' row number.
        let columns =
            (0..self.width).filter(|column| !keys.contains(column) && !header.cell(*column).is_empty()).collect_vec();
        if let Some(name) =
            header.cells().filter(|name| !name.is_empty()).duplicates_by(|name| name.to_lowercase()).next()
        {
            return Err(format!("it has two columns named {name}\nrename or remove one"));
        }

        let entry = |row: &SheetRow| {
            let fault = |cause: &str| format!("line {}: {cause}", row.line);
            if row.cells().len() > self.width {
                return Err(fault(
                    "it has more values than the header has names\nname the column, or put quotes around a value that holds the separator",
                ));
            }
            let plate = joined_barcode(&self.plate, |column| row.cell(column));
            if plate.is_none() && !self.plate.is_empty() {
                return Err(fault("its plate is blank\nfill the plate in on every row"));
            }
            let well = self.well.parse(|column| row.cell(column)).map_err(|error| fault(&error.to_string()))?;
            Ok(Entry { plate, well, line: row.line, values: columns.iter().map(|&at| row.cell(at).into()).collect() })
        };
        // Maps that were joined end to end repeat their header.
        let rows = sheet.rows[self.first_well..].iter().filter(|row| !row.cells().eq(header.cells()));
        // A dispenser's report ends with a few lines about the instrument.

        let rows = rows.filter(|row| !self.is_of_transfers || !dispenser::is_footnote(row, self.width));
        // A name that is wrapped in its cell is typed with a space.
        let names = columns.iter().map(|&column| header.cell(column).lines().map(str::trim).join(" ")).collect_vec();
        let mut rows = rows.map(entry).try_collect()?;
        if self.is_of_transfers {
            rows = dispenser::merge_transfers(&names, rows, sheet.mark);
        }
        Ok(SheetEntries { names, rows, mark: sheet.mark, origin: sheet.origin() })
    }
}
