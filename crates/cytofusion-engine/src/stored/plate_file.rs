//! One plate's file of a table that has rows for each well and feature.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Int32Type, Schema};
use cytofusion_screen::Result;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection, RowSelector,
};

use super::{Stored, column};
use crate::store::{LocalFile, damaged_part};

const KEYS: [&str; 2] = ["well", "feature"];

pub(crate) struct PlateFile<'a> {
    stored: &'a Stored,
    /// Of [`super::Wells::plates`].
    pub plate: usize,
    path: &'a Path,
    local: LocalFile,
    footer: ArrowReaderMetadata,
    columns: &'a [&'a str],
    well_numbers: HashMap<&'a str, u32>,
}

/// Some rows of a row group, feature by feature.
pub(crate) struct Rows {
    /// Of [`Stored::wells`] and [`Stored::features`].
    pub wells: Vec<u32>,
    pub features: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

impl<'a> PlateFile<'a> {
    pub(super) fn open(stored: &'a Stored, plate: usize, path: &'a Path, columns: &'a [&'a str]) -> Result<Self> {
        let local = LocalFile::of(path)?;
        let file = File::open(local.path()).map_err(|error| damaged_part(path, error))?;
        // As dictionaries, the keys are looked up once for a row group and not for each row.
        let coded = |field: &Arc<Field>| match KEYS.contains(&field.name().as_str()) {
            true => Field::new_dictionary(field.name(), DataType::Int32, DataType::Utf8, field.is_nullable()),
            false => Field::clone(field),
        };
        let footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).and_then(|plain| {
            let schema = Schema::new(plain.schema().fields().iter().map(coded).collect_vec());
            ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new().with_schema(schema.into()))
        });
        let wells = stored.wells.plates[plate].1.clone();
        let well_numbers = wells.map(|well| (stored.wells.names.value(well), well as u32)).collect();
        Ok(Self {
            stored,
            plate,
            path,
            local,
            footer: footer.map_err(|error| damaged_part(path, error))?,
            columns,
            well_numbers,
        })
    }

    pub fn row_groups(&self) -> usize {
        self.footer.metadata().num_row_groups()
    }

    pub fn read(&self, row_group: usize) -> Result<Rows> {
        self.read_rows(row_group, None)
    }

    /// `None` if the row group has no feature that `is_wanted`.
    pub fn read_features(&self, row_group: usize, is_wanted: impl Fn(u32) -> bool) -> Result<Option<Rows>> {
        let features = self.features(&self.decode(row_group, &["feature"], None)?)?;
        let select = |same: &[u32]| RowSelector { row_count: same.len(), skip: !is_wanted(same[0]) };
        let selection: RowSelection = features.chunk_by(|a, b| a == b).map(select).collect();
        selection.selects_any().then(|| self.read_rows(row_group, Some(selection))).transpose()
    }

    fn read_rows(&self, row_group: usize, selection: Option<RowSelection>) -> Result<Rows> {
        let rows = self.decode(row_group, &[&KEYS[..], self.columns].concat(), selection)?;
        Ok(Rows {
            wells: self.numbers(column(&rows, "well")?, |name| self.well_numbers.get(name))?,
            features: self.features(&rows)?,
            columns: self.columns.iter().map(|name| column(&rows, name).cloned()).try_collect()?,
        })
    }

    /// The file is opened anew, since threads would share one handle's position.
    fn decode(&self, row_group: usize, columns: &[&str], selection: Option<RowSelection>) -> Result<RecordBatch> {
        let damaged = |cause: &dyn Display| damaged_part(self.path, cause);
        let file = File::open(self.local.path()).map_err(|error| damaged(&error))?;
        let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.footer.clone())
            .with_projection(ProjectionMask::columns(self.footer.parquet_schema(), columns.iter().copied()))
            .with_row_groups(vec![row_group])
            .with_batch_size(self.footer.metadata().row_group(row_group).num_rows() as usize);
        if let Some(selection) = selection {
            reader = reader.with_row_selection(selection);
        }
        let rows = reader.build().map_err(|error| damaged(&error))?.next();
        rows.ok_or_else(|| damaged(&"a row group is empty"))?.map_err(|error| damaged(&error))
    }

    fn features(&self, rows: &RecordBatch) -> Result<Vec<u32>> {
        self.numbers(column(rows, "feature")?, |name| self.stored.feature_numbers.get(name))
    }

    fn numbers<'b>(&self, keys: &ArrayRef, number: impl Fn(&str) -> Option<&'b u32>) -> Result<Vec<u32>> {
        let keys = keys.as_dictionary::<Int32Type>();
        let known = keys.values().as_string::<i32>().iter().map(|name| number(name?).copied()).collect_vec();
        let mut numbers = Vec::with_capacity(keys.len());
        for &key in keys.keys().values() {
            let unknown = || damaged_part(self.path, "it has a well or a feature that the other tables lack");
            numbers.push(known.get(key as usize).copied().flatten().ok_or_else(unknown)?);
        }
        Ok(numbers)
    }
}
