//! Reading the tables of a results folder back, for the stages that need no cells.

mod counts;
mod wells;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use cytofusion_screen::{Error, Result};
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use rayon::prelude::*;

pub(crate) use self::wells::{WellFacts, Wells};
use crate::store::{Files, Manifest, PlateState, damaged_part, read_part};
use crate::tables::{STABILITY, WELLS};

pub(crate) struct Stored {
    pub wells: Wells,
    /// In the order of the table `stability`.
    pub features: Vec<String>,
    feature_numbers: HashMap<String, u32>,
    stale_plates: Vec<String>,
    files: Files,
}

/// One plate's file of a table that has rows for each well and feature.
pub(crate) struct PlateFile<'a> {
    stored: &'a Stored,
    /// Of [`Wells::plates`].
    pub plate: usize,
    path: &'a Path,
    footer: ArrowReaderMetadata,
    columns: &'a [&'a str],
}

/// A row group of a [`PlateFile`].
pub(crate) struct Rows {
    /// Of [`Stored::wells`] and [`Stored::features`].
    pub wells: Vec<u32>,
    pub features: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

impl Stored {
    pub fn open(files: Files, manifest: &Manifest) -> Result<Self> {
        let stale = manifest.plates.iter().filter(|plate| plate.state == PlateState::Stale);
        let features = whole_table(&files, STABILITY)?;
        let features =
            column(&features, "feature")?.as_string::<i32>().iter().flatten().map(String::from).collect_vec();
        Ok(Self {
            wells: Wells::new(whole_table(&files, WELLS)?)?,
            feature_numbers: features.iter().cloned().zip(0..).collect(),
            features,
            stale_plates: stale.map(|plate| plate.plate.to_string()).collect(),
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
        self.files.get(table).map_or(&[][..], Vec::as_slice).par_iter().map(move |(plate, path): &(String, PathBuf)| {
            let file = File::open(path).map_err(|error| damaged_part(path, error))?;
            let footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())
                .map_err(|error| damaged_part(path, error))?;
            let plate = self
                .wells
                .plates
                .iter()
                .position(|(name, _)| name == plate)
                .ok_or_else(|| damaged_part(path, "its plate has no wells"))?;
            Ok(PlateFile { stored: self, plate, path, footer, columns })
        })
    }
}

impl PlateFile<'_> {
    pub fn row_groups(&self) -> usize {
        self.footer.metadata().num_row_groups()
    }

    /// The file is open only meanwhile, since a screen may have thousands.
    pub fn read(&self, row_group: usize) -> Result<Rows> {
        let damaged = |cause: &dyn std::fmt::Display| damaged_part(self.path, cause);
        let names = || ["well", "feature"].into_iter().chain(self.columns.iter().copied());
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
            File::open(self.path).map_err(|error| damaged(&error))?,
            self.footer.clone(),
        )
        .with_projection(ProjectionMask::columns(self.footer.parquet_schema(), names()))
        .with_row_groups(vec![row_group])
        .with_batch_size(self.footer.metadata().row_group(row_group).num_rows() as usize);
        let rows =
            reader.build().map_err(|error| damaged(&error))?.next().ok_or_else(|| damaged(&"a row group is empty"))?;
        let rows = rows.map_err(|error| damaged(&error))?;
        let mut columns: Vec<ArrayRef> = names().map(|name| column(&rows, name).cloned()).try_collect()?;
        let (wells, features) =
            self.keys(&columns).ok_or_else(|| damaged(&"it has a well or a feature that the other tables lack"))?;
        Ok(Rows { wells, features, columns: columns.split_off(2) })
    }

    fn keys(&self, columns: &[ArrayRef]) -> Option<(Vec<u32>, Vec<u32>)> {
        let (all, own) = (&self.stored.wells.names, self.stored.wells.plates[self.plate].1.clone());
        let (mut wells, mut features) = (Vec::with_capacity(columns[0].len()), Vec::with_capacity(columns[0].len()));
        let mut names = columns[0].as_string_opt::<i32>()?.iter();
        for (rows, feature) in columns[1].as_string_opt::<i32>()?.iter().dedup_with_count() {
            features.extend(std::iter::repeat_n(*self.stored.feature_numbers.get(feature?)?, rows));
            // A feature's wells come in the plate's order.
            let mut well = own.start;
            for name in names.by_ref().take(rows) {
                well = (well..own.end).find(|&well| Some(all.value(well)) == name)?;
                wells.push(well as u32);
            }
        }
        Some((wells, features))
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
