//! Reading the tables of a results folder back, for the stages that need no cells.

mod counts;
mod plate_file;
mod wells;

use std::collections::HashMap;
use std::path::Path;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use cytofusion_screen::{Error, Result};
use itertools::Itertools;
use rayon::prelude::*;

pub(crate) use self::counts::CountsQuery;
pub(crate) use self::plate_file::PlateFile;
pub(crate) use self::wells::{WellFacts, Wells};
use crate::store::{Files, damaged_part, read_part};
use crate::tables::{IMAGING, ImagingRow, STABILITY, WELLS};

pub(crate) struct Stored {
    pub wells: Wells,
    /// In the order of the table `stability`.
    pub features: Vec<String>,
    feature_numbers: HashMap<String, u32>,
    files: Files,
}

impl Stored {
    pub fn open(files: Files) -> Result<Self> {
        let features = whole_table(&files, STABILITY)?;
        let features =
            column(&features, "feature")?.as_string::<i32>().iter().flatten().map(String::from).collect_vec();
        Ok(Self {
            wells: Wells::new(whole_table(&files, WELLS)?)?,
            feature_numbers: features.iter().cloned().zip(0..).collect(),
            features,
            files,
        })
    }

    /// For the tables that have no row for each well and feature.
    pub fn table(&self, name: &str) -> Result<RecordBatch> {
        whole_table(&self.files, name)
    }

    /// Each plate's file of `table`, from which to read `columns`.
    pub fn plate_files<'a>(
        &'a self,
        table: &str,
        columns: &'a [&'a str],
    ) -> impl ParallelIterator<Item = Result<PlateFile<'a>>> + use<'a> {
        let files = self.files.get(table).map_or(&[][..], Vec::as_slice);
        files.par_iter().map(move |(name, path)| match self.wells.plates.iter().position(|plate| plate.0 == *name) {
            Some(plate) => PlateFile::open(self, plate, path, columns),
            None => Err(damaged_part(path, "its plate has no wells")),
        })
    }

    fn path_of(&self, table: &str, plate: usize) -> Option<&Path> {
        self.files.get(table)?.iter().find(|(name, _)| *name == self.wells.plates[plate].0).map(|(_, path)| &**path)
    }

    fn plate_file<'a>(&'a self, table: &str, columns: &'a [&'a str], plate: usize) -> Result<Option<PlateFile<'a>>> {
        self.path_of(table, plate).map(|path| PlateFile::open(self, plate, path, columns)).transpose()
    }

    /// A row for each well. A plate that was stored in format 1 has none, so each of its wells with cells is one field.
    pub fn imaging(&self) -> Result<Vec<ImagingRow>> {
        let of_plate = |plate: usize| {
            let mut known = HashMap::new();
            for rows in self.path_of(IMAGING, plate).map(read_part).transpose()?.iter().flatten() {
                known.extend(ImagingRow::all_of(rows)?.into_iter().map(|row| (row.well.clone(), row)));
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

fn whole_table(files: &Files, name: &str) -> Result<RecordBatch> {
    let files = files.get(name).filter(|files| !files.is_empty()).ok_or_else(|| lacks(&format!("table {name}")))?;
    let batches: Vec<Vec<RecordBatch>> = files.par_iter().map(|(_, path)| read_part(path)).collect::<Result<_>>()?;
    let schema = arrow::array::RecordBatchReader::schema(&crate::store::open_part(&files[0].1)?);
    concat_batches(&schema, batches.iter().flatten()).map_err(|error| damaged_part(&files[0].1, error))
}

pub(crate) fn column<'a>(rows: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    rows.column_by_name(name).ok_or_else(|| lacks(&format!("column {name}")))
}

fn lacks(what: &str) -> Error {
    Error::failed(format!("the results lack the {what}")).detail("run the analysis again to replace them")
}
