//! Joining a file's tables and grids into one row for each well.

use std::collections::BTreeMap;
use std::path::Path;

use cytofusion_core::{Error, Result, Well};
use itertools::Itertools;

use super::entries::{Entry, SheetEntries};

/// The row that describes each well of one plate.
pub(crate) type PlateLayout = BTreeMap<Well, u32>;

/// A value, its line, and the origin of its table.
type ValueInMap<'a> = (&'a str, usize, &'a str);

pub(crate) struct JoinedWells<'a> {
    pub names: Vec<&'a String>,
    /// The layout of each plate that is named; or, under `None`, one layout for every plate.
    pub layouts: BTreeMap<Option<String>, PlateLayout>,
    rows: Vec<Vec<Option<ValueInMap<'a>>>>,
}

impl<'a> JoinedWells<'a> {
    /// Joins the `tables` by plate and well. If some of them name plates, a table that names none holds for each of
    /// those plates.
    pub fn of(path: &Path, tables: &'a [SheetEntries]) -> Result<Self> {
        let names = tables.iter().flat_map(|table| &table.names).unique_by(|name| name.to_lowercase()).collect_vec();
        let mut joined = Self { names, layouts: BTreeMap::new(), rows: Vec::new() };
        let plates = tables.iter().flat_map(|table| &table.rows).map(|entry| &entry.plate).dedup();
        let plates = plates.filter(|plate| plate.is_some()).unique().collect_vec();
        for table in tables {
            for entries in table.rows.chunk_by(|a, b| a.plate == b.plate) {
                let own = &entries[0].plate;
                if own.is_some() || plates.is_empty() {
                    joined.add(path, own, table, entries)?;
                    continue;
                }
                refuse_if_said_by_plate(path, table, tables)?;
                plates.iter().try_for_each(|plate| joined.add(path, plate, table, entries))?;
            }
        }
        Ok(joined)
    }

    fn add(
        &mut self,
        path: &Path,
        plate: &Option<String>,
        table: &'a SheetEntries,
        entries: &'a [Entry],
    ) -> Result<()> {
        let Self { names, layouts, rows } = self;
        let place_of = |own: &String| names.iter().position(|name| name.to_lowercase() == own.to_lowercase());
        let columns = table.names.iter().filter_map(place_of).collect_vec();
        let layout = layouts.entry(plate.clone()).or_default();
        for entry in entries {
            let row = *layout.entry(entry.well).or_insert_with(|| {
                rows.push(vec![None; names.len()]);
                rows.len() as u32 - 1
            });
            for (&column, value) in columns.iter().zip(&entry.values) {
                let given = (value.as_str(), entry.line, table.origin.as_str());
                let first = *rows[row as usize][column].get_or_insert(given);
                if first.0 != value {
                    return Err(listed_twice(path, entry, names[column], [first, given]));
                }
            }
        }
        Ok(())
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn value(&self, row: usize, column: usize) -> &'a str {
        self.rows[row][column].map_or("", |(value, ..)| value)
    }
}

/// A table without a plate, beside others that say the same of named plates, may be of a plate whose name was
/// forgotten.
fn refuse_if_said_by_plate(path: &Path, table: &SheetEntries, tables: &[SheetEntries]) -> Result<()> {
    let by_plate = tables.iter().filter(|other| other.rows.iter().any(|entry| entry.plate.is_some()));
    let mut names = by_plate.flat_map(|other| &other.names);
    let Some(name) = names.find(|name| table.names.iter().any(|own| own.eq_ignore_ascii_case(name))) else {
        return Ok(());
    };
    let cause =
        format!("{name} is given for named plates, and for none on line {}{}", table.rows[0].line, table.origin);
    Err(Error::cannot_read(path, cause).detail("give each table a plate column, and write its plate above each grid"))
}

fn listed_twice(path: &Path, entry: &Entry, column: &str, values: [ValueInMap; 2]) -> Error {
    let of_plate = entry.plate.as_ref().map_or(String::new(), |plate| format!(" of plate {plate}"));
    let [first, second] = values.map(|(value, line, origin)| format!("{value:?} on line {line}{origin}"));
    Error::failed(format!("{} lists well {}{of_plate} twice", path.display(), entry.well))
        .detail(format!("{column} is {first} and {second}"))
        .detail("remove one, or add a column named plate if they are on different plates")
}
