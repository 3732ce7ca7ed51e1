//! The columns of the `cells` table: `plate`, `well`, the plate map's, then the files' own.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use cytofusion_screen::{CellFilter, Error, Result, Role, Screen, as_text, fingerprint, unused_name};
use itertools::Itertools;

use crate::predicate::{BoundPredicate, Predicate};
use crate::well_columns;

#[derive(Clone, Debug)]
pub(crate) struct CellColumns {
    pub schema: SchemaRef,
    sources: Vec<Source>,
}

#[derive(Clone, Debug)]
enum Source {
    /// A value for each of the screen's wells.
    Well(ArrayRef),
    /// A column of the catalogue.
    File(usize),
}

impl CellColumns {
    pub fn of(screen: &Screen) -> Self {
        let platemap = screen.well_columns.iter().filter(|column| column.is_from_platemap);
        let of_wells = well_columns::keys(screen)
            .into_iter()
            .chain(platemap.map(|column| (column.name.clone(), column.values.clone())));
        let of_wells = of_wells.map(|(name, values)| (name, values.data_type().clone(), Source::Well(values)));
        let of_files = screen.catalog.columns.iter().enumerate();
        let of_files = of_files.filter(|(_, column)| column.role != Role::Key || !well_columns::is_key(&column.name));
        let of_files =
            of_files.map(|(index, column)| (column.name.clone(), column.data_type.clone(), Source::File(index)));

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
        let place = self.sources.iter().position(|source| matches!(source, Source::File(own) if *own == column))?;
        Some(self.schema.field(place).name())
    }

    pub fn project(&self, columns: &[usize]) -> Result<Self, ArrowError> {
        let sources = columns.iter().map(|&column| self.sources[column].clone()).collect();
        Ok(Self { schema: Arc::new(self.schema.project(columns)?), sources })
    }

    /// The columns that are the same throughout a well.
    pub fn of_wells(&self) -> Self {
        let columns = self.schema.fields().iter().cloned().zip(self.sources.iter().cloned());
        let (fields, sources): (Vec<_>, _) = columns.filter(|(_, source)| matches!(source, Source::Well(_))).unzip();
        Self { schema: Arc::new(Schema::new(fields)), sources }
    }

    /// The catalogue's columns that must be read to make these.
    pub fn in_files(&self) -> Vec<usize> {
        self.sources
            .iter()
            .filter_map(|source| if let Source::File(column) = source { Some(*column) } else { None })
            .collect()
    }

    /// Rows that lie in `wells`. `read` has the columns of [`Self::in_files`].
    pub fn rows(&self, wells: &[u32], read: &[ArrayRef]) -> Result<RecordBatch, ArrowError> {
        let wells = UInt32Array::from(wells.to_vec());
        let mut read = read.iter().cloned();
        let column = |source: &Source| match source {
            Source::Well(values) => Some(take(values, &wells, None)),
            Source::File(_) => read.next().map(Ok),
        };
        let options = RecordBatchOptions::new().with_row_count(Some(wells.len()));
        RecordBatch::try_new_with_options(
            self.schema.clone(),
            self.sources.iter().filter_map(column).try_collect()?,
            &options,
        )
    }
}

/// `--where`, applied as the cells are read.
#[derive(Debug)]
pub(crate) struct WherePredicate {
    label: String,
    predicate: BoundPredicate,
    columns: CellColumns,
    in_files: Vec<usize>,
}

impl WherePredicate {
    pub fn new(screen: &Screen, predicate: &Predicate) -> Result<Self> {
        let (all, label) = (CellColumns::of(screen), predicate.label.clone());
        let predicate = predicate.bind(&all.schema, "the cells or the plate map")?;
        let columns = all.project(&predicate.columns).map_err(Error::internal)?;
        Ok(Self { label, predicate, in_files: columns.in_files(), columns })
    }
}

impl CellFilter for WherePredicate {
    fn columns(&self) -> &[usize] {
        &self.in_files
    }

    fn version_in(&self, wells: Range<usize>) -> u64 {
        let values = self.columns.sources.iter().map(|source| match source {
            Source::Well(values) => as_text(&values.slice(wells.start, wells.len())).ok(),
            Source::File(_) => None,
        });
        let values = values.flatten().collect_vec();
        fingerprint((&self.label, &self.columns.schema, values.iter().flatten().collect_vec()))
    }

    fn keep(&self, wells: &[u32], columns: &[ArrayRef]) -> Result<BooleanArray> {
        self.predicate.evaluate(&self.columns.rows(wells, columns).map_err(Error::internal)?)
    }
}
