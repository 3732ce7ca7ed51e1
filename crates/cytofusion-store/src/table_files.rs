//! The files that make the tables of one run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cytofusion_core::{Error, Result, storage};
use rayon::prelude::*;

use crate::checksum::is_intact;
use crate::originals::RenamedColumns;
use crate::part::PartRecord;
use crate::stored_rows::{StoredRows, unreadable};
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
    path: PathBuf,
    /// The file's size and checksum, as the manifest has them; zero and `None` for a file that is not committed yet.
    pub bytes: u64,
    crc32: Option<u32>,
    /// Set once the file has been found to be whole.
    checked: Arc<OnceLock<()>>,
}

impl TableFile {
    /// The file's path, to read it by. Fails if its bits have changed; one that another program has saved again has
    /// another size, and is taken as it is.
    pub fn path(&self) -> Result<&Path> {
        if self.checked.get().is_none() && self.crc32.is_some() {
            if self.size()? == self.bytes && !is_intact(&self.path, self.crc32)? {
                let error =
                    Error::cannot_read(&self.path, "it is damaged: its checksum is not the one it was written with");
                return Err(error.detail("run the analysis again, which makes it anew"));
            }
            self.checked.get_or_init(|| ());
        }
        Ok(&self.path)
    }

    /// The file's size in bytes. In a bucket it is taken from the manifest, since asking would be a request for each
    /// file.
    pub fn size(&self) -> Result<u64> {
        match storage::of(&self.path)? {
            storage if storage.is_remote() && self.bytes > 0 => Ok(self.bytes),
            storage => Ok(storage.stamp(&self.path).map_err(|error| unreadable(&self.path, error))?.bytes),
        }
    }
}

impl TableFiles {
    /// Groups `parts` by table. `place` gives each part's path. Documents are not tables, and are left out.
    pub(crate) fn new<'a>(
        parts: impl IntoIterator<Item = &'a PartRecord>,
        renamed_columns: Option<RenamedColumns>,
        place: impl Fn(&PartRecord) -> PathBuf,
    ) -> Self {
        let mut tables = BTreeMap::<String, Vec<TableFile>>::new();
        for part in parts.into_iter().filter(|part| part.is_table()) {
            let key = part.key.clone();
            let path = place(part);
            let checked = Arc::default();
            let file = TableFile { key, path, bytes: part.bytes, crc32: part.crc32, checked };
            tables.entry(part.table.clone()).or_default().push(file);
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
            self.of(table).par_iter().map(|file| StoredRows::read(file.path()?)).collect::<Result<_>>()?;
        StoredRows::concat(files).unwrap_or_else(|| {
            Err(Error::failed(format!("the results lack the table {table}"))
                .detail("run the analysis again to replace them"))
        })
    }

    pub fn wells(&self) -> Result<Wells> {
        Wells::new(self.read(WELLS)?, self.renamed_columns.clone())
    }
}
