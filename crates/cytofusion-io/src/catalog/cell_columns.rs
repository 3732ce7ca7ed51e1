//! The columns of the `cells` table: `plate`, `well`, the plate map's, then the files' own.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, StringBuilder};
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use cytofusion_core::{Result, fingerprint};
use itertools::Itertools;

use crate::columns::{Role, as_text, unused_name};
use crate::screen::Screen;
use crate::source::runs::Run;

#[derive(Clone, Debug)]
pub struct CellColumns {
    pub schema: SchemaRef,
    sources: Vec<ColumnSource>,
}

#[derive(Clone, Debug)]
pub enum ColumnSource {
    /// A value for each of the screen's wells.
    Well(ArrayRef),
    /// A column of the catalogue.
    File(usize),
}

impl CellColumns {
    pub fn of(screen: &Screen) -> Self {
        let platemap = screen.well_columns.iter().filter(|column| column.is_from_platemap);
        let of_wells =
            well_keys(screen).into_iter().chain(platemap.map(|column| (column.name.clone(), column.values.clone())));
        let of_wells = of_wells.map(|(name, values)| (name, values.data_type().clone(), ColumnSource::Well(values)));
        let of_files = screen.catalog.columns.iter().enumerate();
        let of_files = of_files.filter(|(_, column)| column.role != Role::Key || !is_key(&column.name));
        let of_files =
            of_files.map(|(index, column)| (column.name.clone(), column.data_type.clone(), ColumnSource::File(index)));

        let mut taken = HashSet::new();
        let (fields, sources): (Vec<Field>, _) = of_wells
            .chain(of_files)
            .map(|(name, data_type, source)| {
                let name = unused_name(&name, |name| taken.contains(name));
                taken.insert(name.clone());
                (Field::new(name, data_type, true), source)
            })
            .unzip();
        Self { schema: Arc::new(Schema::new(fields)), sources }
    }

    /// The name that one of the catalogue's columns has here.
    pub fn name_of(&self, column: usize) -> Option<&str> {
        let place =
            self.sources.iter().position(|source| matches!(source, ColumnSource::File(own) if *own == column))?;
        Some(self.schema.field(place).name())
    }

    pub fn project(&self, columns: &[usize]) -> Result<Self, ArrowError> {
        let sources = columns.iter().map(|&column| self.sources[column].clone()).collect();
        Ok(Self { schema: Arc::new(self.schema.project(columns)?), sources })
    }

    /// The columns that are the same throughout a well.
    pub fn of_wells(&self) -> Self {
        let columns = self.schema.fields().iter().cloned().zip(self.sources.iter().cloned());
        let (fields, sources): (Vec<_>, _) =
            columns.filter(|(_, source)| matches!(source, ColumnSource::Well(_))).unzip();
        Self { schema: Arc::new(Schema::new(fields)), sources }
    }

    /// A number that changes whenever the columns do, or the values that the per-well columns have in `wells`.
    pub fn version_in(&self, wells: Range<usize>) -> u64 {
        let in_wells = |source: &ColumnSource| match source {
            ColumnSource::Well(values) => as_text(&values.slice(wells.start, wells.len())).ok(),
            ColumnSource::File(_) => None,
        };
        let values = self.sources.iter().filter_map(in_wells).collect_vec();
        fingerprint((&self.schema, values.iter().flatten().collect_vec()))
    }

    /// The catalogue's columns that [`Self::rows`] needs from the files.
    pub fn in_files(&self) -> Vec<usize> {
        self.sources
            .iter()
            .filter_map(|source| if let ColumnSource::File(column) = source { Some(*column) } else { None })
            .collect()
    }

    /// Where the values of a column come from.
    pub fn source(&self, column: usize) -> &ColumnSource {
        &self.sources[column]
    }

    /// A batch with a row for each entry of `wells`. `read` has the columns of [`Self::in_files`].
    pub fn rows(&self, wells: &[u32], read: &[ArrayRef]) -> Result<RecordBatch, ArrowError> {
        let runs = LazyCell::new(|| Run::all_in(wells));
        let mut read = read.iter().cloned();
        let column = |source: &ColumnSource| match source {
            ColumnSource::Well(values) => Some(Run::repeat(values, &runs)),
            ColumnSource::File(_) => read.next().map(Ok),
        };
        let options = RecordBatchOptions::new().with_row_count(Some(wells.len()));
        RecordBatch::try_new_with_options(
            self.schema.clone(),
            self.sources.iter().filter_map(column).try_collect()?,
            &options,
        )
    }
}

/// Whether `name` is `plate` or `well`, which mean the parsed keys even if the user has a column of that name.
pub fn is_key(name: &str) -> bool {
    name == "plate" || name == "well"
}

/// The columns `plate` and `well`, with a value for each of the screen's wells.
pub fn well_keys(screen: &Screen) -> Vec<(String, ArrayRef)> {
    let plates = screen.wells.iter().map(|well| screen.plates[well.plate].id.as_str());
    let mut wells = StringBuilder::with_capacity(screen.wells.len(), 3 * screen.wells.len());
    for well in &screen.wells {
        let is_written = well.well.is_some_and(|well| write!(wells, "{well}").is_ok());
        wells.append_option(is_written.then_some(""));
    }
    vec![("plate".into(), Arc::new(StringArray::from_iter_values(plates))), ("well".into(), Arc::new(wells.finish()))]
}
