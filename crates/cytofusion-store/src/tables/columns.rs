//! Putting a table together from its columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::take;
use cytofusion_core::{Error, Result};
use cytofusion_io::unused_name;

/// A column's name and values, and whether it may hold NULL.
pub type TableColumn = (&'static str, ArrayRef, bool);

pub fn required(name: &'static str, values: impl arrow::array::Array + 'static) -> TableColumn {
    (name, Arc::new(values), false)
}

pub fn optional(name: &'static str, values: impl arrow::array::Array + 'static) -> TableColumn {
    (name, Arc::new(values), true)
}

pub fn batch(columns: impl IntoIterator<Item = TableColumn>) -> Result<RecordBatch> {
    RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::internal)
}

/// Makes the columns of a table from a list with an item for each row.
pub struct TableBuilder<'a, T> {
    rows: &'a [T],
    columns: Vec<(String, ArrayRef, bool)>,
}

impl<'a, T> TableBuilder<'a, T> {
    pub fn of(rows: &'a [T]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    #[must_use]
    pub fn with(mut self, name: &str, values: ArrayRef) -> Self {
        // Names may be a user's, and some readers ignore letter case.
        let name = unused_name(name, |name| self.columns.iter().any(|(taken, ..)| taken.eq_ignore_ascii_case(name)));
        self.columns.push((name, values, true));
        self
    }

    #[must_use]
    pub fn text<S: AsRef<str>>(self, name: &str, of: impl Fn(&'a T) -> Option<S>) -> Self {
        let values: StringArray = self.rows.iter().map(of).collect();
        self.with(name, Arc::new(values))
    }

    /// A value that is not finite becomes NULL.
    #[must_use]
    pub fn number(self, name: &str, of: impl Fn(&'a T) -> Option<f64>) -> Self {
        let values: Float64Array = self.rows.iter().map(|row| of(row).filter(|value| value.is_finite())).collect();
        self.with(name, Arc::new(values))
    }

    #[must_use]
    pub fn count(self, name: &str, of: impl Fn(&'a T) -> Option<usize>) -> Self {
        let values: Int64Array = self.rows.iter().map(|row| Some(of(row)? as i64)).collect();
        self.with(name, Arc::new(values))
    }

    #[must_use]
    pub fn flag(self, name: &str, of: impl Fn(&'a T) -> bool) -> Self {
        let values = BooleanArray::from(self.rows.iter().map(of).collect::<Vec<_>>());
        self.with(name, Arc::new(values))
    }

    /// Adds `columns`, each with its values at the place that `of` gives for a row.
    pub fn taken(mut self, columns: &[(String, ArrayRef)], of: impl Fn(&'a T) -> usize) -> Result<Self> {
        let places = UInt32Array::from_iter_values(self.rows.iter().map(|row| of(row) as u32));
        for (name, values) in columns {
            self = self.with(name, take(values, &places, None)?);
        }
        Ok(self)
    }

    pub fn finish(self) -> Result<RecordBatch> {
        RecordBatch::try_from_iter_with_nullable(self.columns).map_err(Error::internal)
    }
}
