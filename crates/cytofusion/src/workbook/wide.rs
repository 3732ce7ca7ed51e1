//! Tables with a column for each readout or measure.

use std::collections::HashMap;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take;
use cytofusion_core::Result;
use cytofusion_store::StoredRows;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

/// A readout's name in a sheet, where `cells` already means the cells that were pooled.
pub(super) fn readout_title(readout: &str) -> &str {
    if readout == "cells" { "cells per field" } else { readout }
}

/// A table that grows wider by the values of others with the same key.
pub(super) struct Wide {
    base: StoredRows,
    key: &'static str,
    more: Vec<(String, ArrayRef)>,
}

impl Wide {
    pub fn of(base: StoredRows, key: &'static str) -> Self {
        Self { base, key, more: Vec::new() }
    }

    /// Adds those of `columns` that `other` has: once, or for each value of its column `by`, which then starts the
    /// name.
    pub fn add(&mut self, other: Option<StoredRows>, by: Option<&str>, columns: &[&str]) -> Result<()> {
        let Some(other) = other else { return Ok(()) };
        let keys = other.texts(self.key)?;
        let own_keys = self.base.texts(self.key)?;
        let parts = by.map(|by| other.texts(by)).transpose()?;
        let part_of = |row: usize| parts.as_ref().map_or("", |parts| parts.value(row));
        let rows: HashMap<(&str, &str), u32> =
            (0..other.batch.num_rows()).map(|row| ((part_of(row), keys.value(row)), row as u32)).collect();
        for part in (0..other.batch.num_rows()).map(part_of).unique() {
            let places: UInt32Array = own_keys.iter().map(|key| rows.get(&(part, key?)).copied()).collect();
            for (name, values) in columns.iter().filter_map(|&name| Some((name, other.batch.column_by_name(name)?))) {
                let part = if by == Some("readout") { readout_title(part) } else { part };
                let name = if name == "value" { part.into() } else { format!("{part} {name}").trim_start().to_owned() };
                self.more.extend(
                    Some((name, take(values, &places, None)?)).filter(|(_, values)| values.null_count() < values.len()),
                );
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<RecordBatch> {
        let own = self
            .base
            .batch
            .schema_ref()
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .zip(self.base.batch.columns().to_vec());
        own.chain(self.more)
            .fold(TableBuilder::<()>::of(&[]), |table, (name, values)| table.with(&name, values))
            .finish()
    }
}
