//! The files that make the tables of one run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cytofusion_core::{Error, Result};
use rayon::prelude::*;

use crate::manifest::{PartRecord, RenamedColumns};
use crate::stored_rows::StoredRows;
use crate::tables::{WELLS, Wells};

/// Where the rows of each table are.
#[derive(Clone, Debug, Default)]
pub struct TableFiles {
    tables: BTreeMap<String, Vec<TableFile>>,
    pub(crate) renamed_columns: Option<RenamedColumns>,
}

/// One file of a table.
#[derive(Clone, Debug)]
pub struct TableFile {
    /// The plate, control group or phenotype whose rows the file holds, or `screen`.
    pub key: String,
    pub path: PathBuf,
}

impl TableFiles {
    /// `place` says where each of the `parts` is. Documents are not tables, and are left out.
    pub(crate) fn new<'a>(
        parts: impl IntoIterator<Item = &'a PartRecord>,
        renamed_columns: Option<RenamedColumns>,
        place: impl Fn(&PartRecord) -> PathBuf,
    ) -> Self {
        let mut tables = BTreeMap::<String, Vec<TableFile>>::new();
        for part in parts.into_iter().filter(|part| part.is_table()) {
            tables.entry(part.table.clone()).or_default().push(TableFile { key: part.key.clone(), path: place(part) });
        }
        Self { tables, renamed_columns }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tables.keys().map(String::as_str)
    }

    /// The files of `table`; empty for a table that the results lack.
    pub fn of(&self, table: &str) -> &[TableFile] {
        self.tables.get(table).map_or(&[], Vec::as_slice)
    }

    /// Reads a whole table into memory, so it is not for the tables with a row for each well and feature.
    pub fn read(&self, table: &str) -> Result<StoredRows> {
        let files: Vec<StoredRows> =
            self.of(table).par_iter().map(|file| StoredRows::read(&file.path)).collect::<Result<_>>()?;
        StoredRows::concat(files).unwrap_or_else(|| {
            Err(Error::failed(format!("the results lack the table {table}"))
                .detail("run the analysis again to replace them"))
        })
    }

    pub fn wells(&self) -> Result<Wells> {
        Wells::new(self.read(WELLS)?, self.renamed_columns.clone())
    }
}
