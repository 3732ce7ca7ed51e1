//! Putting a table together from its columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use cytofusion_core::{Error, Result};

/// A column's name and values, and whether it may hold NULL.
pub type Column = (&'static str, ArrayRef, bool);

pub fn required(name: &'static str, values: impl arrow::array::Array + 'static) -> Column {
    (name, Arc::new(values), false)
}

pub fn optional(name: &'static str, values: impl arrow::array::Array + 'static) -> Column {
    (name, Arc::new(values), true)
}

pub fn batch(columns: impl IntoIterator<Item = Column>) -> Result<RecordBatch> {
    RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::internal)
}
