//! A results folder.
//!
//! ```text
//! manifest.json                    names every file of the current results
//! <table>/<part>.parquet           for outside readers: links to the files below
//! .cytofusion/runs/<run>/<table>/  where each run writes, and where our own readers read
//! ```
//!
//! A stored file never changes, and is removed only when no manifest names it and nobody is reading.

mod coded_column;
mod manifest;
mod parquet_writer;
mod publish;
mod snapshot;
mod staging;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use cytofusion_screen::{Error, RESULTS_MARKER, Result};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

pub(crate) use self::manifest::{InputRecord, Manifest, PartRecord, PlateRecord, PlateState};
pub(crate) use self::parquet_writer::{Encoder, PartWriter, RowGroup};
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::staging::Staging;

/// By table: each plate's or control group's name and file.
pub(crate) type Files = HashMap<String, Vec<(String, PathBuf)>>;

/// Where things are in a results folder.
#[derive(Clone, Debug)]
struct Folder(PathBuf);

impl Folder {
    fn manifest(&self) -> PathBuf {
        self.0.join("manifest.json")
    }

    fn private(&self) -> PathBuf {
        self.0.join(RESULTS_MARKER)
    }

    fn runs(&self) -> PathBuf {
        self.private().join("runs")
    }

    /// Held by a run, alone.
    fn writer_lock(&self) -> PathBuf {
        self.private().join("writer.lock")
    }

    /// Shared by readers; taken alone to remove files.
    fn reader_lock(&self) -> PathBuf {
        self.private().join("readers.lock")
    }

    fn stored(&self, part: &PartRecord) -> PathBuf {
        self.runs().join(part.run.to_string()).join(&part.table).join(&part.file)
    }

    fn public(&self, part: &PartRecord) -> PathBuf {
        self.0.join(&part.table).join(&part.file)
    }

    fn files(&self, manifest: &Manifest) -> Files {
        let files = manifest.parts.iter().map(|part| (part.table.clone(), (part.key.clone(), self.readable(part))));
        files.into_group_map()
    }

    /// A copy of the folder may lack its hidden part.
    fn readable(&self, part: &PartRecord) -> PathBuf {
        Some(self.stored(part)).filter(|stored| stored.exists()).unwrap_or_else(|| self.public(part))
    }
}

/// Whether a run has published anything in `folder`.
pub fn has_results(folder: &Path) -> bool {
    Folder(folder.into()).manifest().exists()
}

pub(crate) fn damaged_part(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::cannot_read(path, cause).detail("run the analysis again to replace it")
}

pub(crate) fn open_part(path: &Path) -> Result<ParquetRecordBatchReader> {
    let file = File::open(path).map_err(|error| damaged_part(path, error))?;
    ParquetRecordBatchReaderBuilder::try_new(file)
        .and_then(|builder| builder.build())
        .map_err(|error| damaged_part(path, error))
}

pub(crate) fn read_part(path: &Path) -> Result<Vec<RecordBatch>> {
    open_part(path)?.collect::<Result<_, _>>().map_err(|error| damaged_part(path, error))
}
