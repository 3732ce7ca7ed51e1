//! Rows of a result table that have been read back. Another program may have saved them again with
//! other types, so their columns are reached only through a conversion that can fail.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, ListArray, PrimitiveArray, RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options, concat_batches};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Field, Schema, SchemaRef};
use cytofusion_core::{Error, Result};
use cytofusion_io::as_text;
use cytofusion_io::parquet_file::{ParquetFile, open_alone};
use itertools::Itertools;

/// Some rows, and the file that they came from.
#[derive(Clone, Debug)]
pub struct StoredRows {
    pub batch: RecordBatch,
    path: PathBuf,
}

impl StoredRows {
    pub fn new(batch: RecordBatch, path: &Path) -> Self {
        Self { batch, path: path.into() }
    }

    /// Reads a whole file.
    pub fn read(path: &Path) -> Result<Self> {
        let file = open_part(path)?;
        let columns = (0..file.fields().len()).collect_vec();
        let row_groups = (0..file.row_group_rows.len()).collect_vec();
        let _prefetched = file.prefetch(&columns, &row_groups)?;
        let read = |&row_group: &usize| file.read_row_group(&columns, &[], row_group, None).transpose();
        let batches: Vec<RecordBatch> =
            row_groups.iter().filter_map(read).try_collect().map_err(|error| unreadable(path, error))?;
        let batch = concat_batches(&Arc::new(Schema::new(file.fields().clone())), &batches);
        Ok(Self::new(batch.map_err(|error| damaged_part(path, error))?, path))
    }

    /// Joins `files`, with the columns and types of the first; `None` if there are no files.
    pub(crate) fn concat(files: Vec<Self>) -> Option<Result<Self>> {
        let first = files.first()?;
        if files.len() == 1 {
            return Some(Ok(first.clone()));
        }
        let fields = first.batch.schema_ref().fields().iter().map(|field| Field::clone(field).with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        let join = || {
            let batches: Vec<RecordBatch> = files.iter().map(|file| file.in_schema(&schema)).try_collect()?;
            Ok(Self::new(concat_batches(&schema, &batches)?, &first.path))
        };
        Some(join())
    }

    /// The columns that `schema` names, in its types.
    pub fn in_schema(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns =
            schema.fields().iter().map(|field| self.column_as(field.name(), field.data_type())).try_collect()?;
        RecordBatch::try_new(schema.clone(), columns).map_err(|error| damaged_part(&self.path, error))
    }

    pub fn column(&self, name: &str) -> Result<&ArrayRef> {
        self.batch.column_by_name(name).ok_or_else(|| damaged_part(&self.path, format!("it lacks the column {name}")))
    }

    pub fn column_as(&self, name: &str, data_type: &DataType) -> Result<ArrayRef> {
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(self.column(name)?, data_type, &strictly)
            .map_err(|error| damaged_part(&self.path, format!("its column {name} does not hold {data_type} ({error})")))
    }

    pub fn numbers<T: ArrowPrimitiveType>(&self, name: &str) -> Result<PrimitiveArray<T>> {
        Ok(self.column_as(name, &T::DATA_TYPE)?.as_primitive().clone())
    }

    pub fn texts(&self, name: &str) -> Result<StringArray> {
        as_text(self.column(name)?).map_err(|error| damaged_part(&self.path, error))
    }

    pub fn flags(&self, name: &str) -> Result<BooleanArray> {
        Ok(self.column_as(name, &DataType::Boolean)?.as_boolean().clone())
    }

    pub fn lists(&self, name: &str, item: DataType) -> Result<ListArray> {
        Ok(self.column_as(name, &DataType::new_list(item, true))?.as_list().clone())
    }
}

/// Reads the footer of a file of the results.
pub fn open_part(path: &Path) -> Result<Arc<ParquetFile>> {
    open_alone(path).map(Arc::new).map_err(|error| unreadable(path, error))
}

/// The error for a file of the results that is not as it was written.
pub fn damaged_part(path: &Path, cause: impl Display) -> Error {
    Error::cannot_read(path, cause)
        .detail("remove that file and its other name in the table's folder, and run the analysis again")
}

/// Rewords the Parquet reader's error, whose remedy is meant for files of cells, with the remedy for results.
pub fn unreadable(path: &Path, error: Error) -> Error {
    damaged_part(path, error.details.first().unwrap_or(&error.headline)).with_source(error)
}
