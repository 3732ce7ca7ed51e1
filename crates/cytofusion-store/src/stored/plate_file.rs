//! One plate's file of a table that has rows for each well and feature.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, Int32Type};
use cytofusion_core::Result;
use cytofusion_io::parquet_file::{ParquetFile, Prefetched};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};

use crate::stored_rows::{StoredRows, damaged_part, open_part, unreadable};
use crate::tables::{WellTable, Wells};

/// An open file, and the columns that are wanted of it.
pub struct PlateFile<'a> {
    /// The plate's place in [`Wells::plates`].
    pub plate: usize,
    file: Arc<ParquetFile>,
    /// The wanted columns, in the types that the table has.
    wanted: Vec<Field>,
    /// The places in the file of the columns `well` and `feature`.
    keys: [usize; 2],
    /// The places in the file of the keys and the wanted columns, ascending.
    places: Vec<usize>,
    well_numbers: HashMap<&'a str, u32>,
    feature_numbers: &'a HashMap<String, u32>,
    _prefetched: Prefetched,
}

/// Some rows of a row group, feature by feature.
pub struct PlateRows {
    /// Each row's well and feature, as places among the stored wells and features.
    pub wells: Vec<u32>,
    pub features: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

impl<'a> PlateFile<'a> {
    pub(super) fn open(
        path: &Path,
        table: WellTable,
        columns: &[&str],
        wells: &'a Wells,
        plate: usize,
        feature_numbers: &'a HashMap<String, u32>,
    ) -> Result<Self> {
        let file = open_part(path)?;
        let schema = table.schema()?;
        let place = |name: &str| {
            let place = file.fields().iter().position(|field| field.name() == name);
            place.ok_or_else(|| damaged_part(path, format!("it lacks the column {name}")))
        };
        let keys = [place("well")?, place("feature")?];
        let mut places: Vec<usize> = columns.iter().map(|name| place(name)).chain(keys.map(Ok)).try_collect()?;
        places.sort_unstable();
        Ok(Self {
            plate,
            wanted: columns.iter().map(|name| schema.field_with_name(name).cloned()).try_collect()?,
            keys,
            well_numbers: wells.plates[plate].1.clone().map(|well| (wells.names.value(well), well as u32)).collect(),
            feature_numbers,
            _prefetched: file.prefetch(&places, &(0..file.row_group_rows.len()).collect_vec())?,
            places,
            file,
        })
    }

    pub fn row_groups(&self) -> usize {
        self.file.row_group_rows.len()
    }

    pub fn read(&self, row_group: usize) -> Result<PlateRows> {
        self.read_rows(row_group, None)
    }

    /// Reads only the features that `is_wanted`; `None` if the row group has none.
    pub fn read_features(&self, row_group: usize, is_wanted: impl Fn(u32) -> bool) -> Result<Option<PlateRows>> {
        let features = self.features(&self.decode(row_group, &self.keys[1..], None)?)?;
        let select = |same: &[u32]| RowSelector { row_count: same.len(), skip: !is_wanted(same[0]) };
        let selection: RowSelection = features.chunk_by(|a, b| a == b).map(select).collect();
        selection.selects_any().then(|| self.read_rows(row_group, Some(selection))).transpose()
    }

    fn read_rows(&self, row_group: usize, selection: Option<RowSelection>) -> Result<PlateRows> {
        let rows = self.decode(row_group, &self.places, selection)?;
        Ok(PlateRows {
            wells: self.numbers(&rows, "well", |name| self.well_numbers.get(name))?,
            features: self.features(&rows)?,
            columns: self.wanted.iter().map(|field| rows.column_as(field.name(), field.data_type())).try_collect()?,
        })
    }

    fn decode(&self, row_group: usize, places: &[usize], selection: Option<RowSelection>) -> Result<StoredRows> {
        let path = &self.file.path;
        let rows = self
            .file
            .read_row_group(places, &self.keys, row_group, selection)
            .map_err(|error| unreadable(path, error))?;
        Ok(StoredRows::new(rows.ok_or_else(|| damaged_part(path, "a row group is empty"))?, path))
    }

    fn features(&self, rows: &StoredRows) -> Result<Vec<u32>> {
        self.numbers(rows, "feature", |name| self.feature_numbers.get(name))
    }

    /// Each row's `number` for its value in the column `key`. The column is read as a dictionary, so that a value is
    /// looked up once for a row group and not for each row.
    fn numbers<'b>(&self, rows: &StoredRows, key: &str, number: impl Fn(&str) -> Option<&'b u32>) -> Result<Vec<u32>> {
        let keys = rows.column_as(key, &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))?;
        let keys = keys.as_dictionary::<Int32Type>();
        let known = keys.values().as_string::<i32>().iter().map(|name| number(name?).copied()).collect_vec();
        let mut numbers = Vec::with_capacity(keys.len());
        for &key in keys.keys().values() {
            let unknown = || damaged_part(&self.file.path, "it has a well or a feature that the other tables lack");
            numbers.push(known.get(key as usize).copied().flatten().ok_or_else(unknown)?);
        }
        Ok(numbers)
    }
}
