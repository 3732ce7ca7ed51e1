//! Reading the tables of a results folder back, for the stages that need no cells.

pub(crate) mod counts;
pub(crate) mod plate_file;

use std::collections::HashMap;
use std::sync::Arc;

use cytofusion_core::Result;
use itertools::Itertools;
use rayon::prelude::*;

use self::plate_file::PlateFile;
use crate::stored_rows::{StoredRows, damaged_part};
use crate::table_files::{TableFile, TableFiles};
use crate::tables::{IMAGING, ImagingRow, STABILITY, WellTable, Wells};

/// The wells and the features of some results, by which the rows of their large tables are numbered.
pub struct StoredTables {
    pub wells: Arc<Wells>,
    /// The features' names, in the order of the table `stability`.
    pub features: Vec<String>,
    feature_numbers: HashMap<String, u32>,
    pub files: TableFiles,
}

impl StoredTables {
    pub fn open(files: TableFiles, wells: Arc<Wells>) -> Result<Self> {
        let names = files.read(STABILITY)?.texts("feature")?;
        let features = names.iter().map(|name| name.unwrap_or_default().to_owned()).collect_vec();
        Ok(Self { wells, feature_numbers: features.iter().cloned().zip(0..).collect(), features, files })
    }

    /// Whether the results were made from cells, and not from a table of wells.
    pub fn has_cells(&self) -> bool {
        !self.files.of(WellTable::FineCounts.name()).is_empty()
    }

    pub fn feature_number(&self, name: &str) -> Option<u32> {
        self.feature_numbers.get(name).copied()
    }

    /// Each plate's file of `table`, from which to read `columns`.
    pub fn plate_files<'a>(
        &'a self,
        table: WellTable,
        columns: &'a [&str],
    ) -> impl ParallelIterator<Item = Result<PlateFile<'a>>> {
        self.files.of(table.name()).par_iter().map(move |file| self.open_plate(file, table, columns))
    }

    fn file_of(&self, table: &str, plate: usize) -> Option<&TableFile> {
        self.files.of(table).iter().find(|file| file.key == self.wells.plates[plate].0)
    }

    fn open_plate(&self, file: &TableFile, table: WellTable, columns: &[&str]) -> Result<PlateFile<'_>> {
        let plate = self.wells.plates.iter().position(|plate| plate.0 == file.key);
        let path = file.path()?;
        let plate = plate.ok_or_else(|| damaged_part(path, "its plate has no wells"))?;
        PlateFile::open(path, table, columns, &self.wells, plate, &self.feature_numbers)
    }

    /// One plate's file of `table`, if it has one.
    pub fn plate_file(&self, table: WellTable, columns: &[&str], plate: usize) -> Result<Option<PlateFile<'_>>> {
        self.file_of(table.name(), plate).map(|file| self.open_plate(file, table, columns)).transpose()
    }

    /// A row for each well. On a plate that has no file of `imaging`, each well with cells counts as one field.
    pub fn imaging(&self) -> Result<Vec<ImagingRow>> {
        let of_plate = |plate: usize| {
            let mut known = HashMap::new();
            if let Some(file) = self.file_of(IMAGING, plate) {
                let rows = ImagingRow::all_of(&StoredRows::read(file.path()?)?)?;
                known.extend(rows.into_iter().map(|row| (row.well.clone(), row)));
            }
            let row = |well: usize| {
                let cells = self.wells.facts[well].cells;
                let presumed = ImagingRow { cells, fields: (cells > 0).into(), ..ImagingRow::default() };
                known.remove(self.wells.names.value(well)).unwrap_or(presumed)
            };
            Ok(self.wells.plates[plate].1.clone().map(row).collect_vec())
        };
        let plates: Vec<_> = (0..self.wells.plates.len()).into_par_iter().map(of_plate).collect::<Result<_>>()?;
        Ok(plates.into_iter().flatten().collect())
    }
}
