//! A results folder, on a disk or in a bucket.
//!
//! ```text
//! manifest.json                    names every file of the current results
//! <table>/<part>.parquet           for outside readers: links to the files below
//! .cytofusion/files/               the shelf, where runs write and our own readers read
//! .cytofusion/manifests/<run>      those that are being published, or still being read
//! .cytofusion/memo-<command>       what has been learned of the inputs
//! ```
//!
//! A file on the shelf is whole and never changes. It is named after what it was made from, so a
//! run finds there whatever an earlier one finished, even one that was killed.

mod coded_column;
mod lock;
mod manifest;
mod parquet_writer;
mod publish;
mod shelf;
mod snapshot;
mod staging;
mod sweep;
mod volume;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use cytofusion_screen::{Error, Memo, RESULTS_MARKER, Result, Stamp, bucket};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

pub(crate) use self::manifest::{Command, InputRecord, Manifest, PartRecord, PlateRecord, PlateState, RunRecord};
pub(crate) use self::parquet_writer::{Encoder, PartWriter, RowGroup};
pub(crate) use self::shelf::Shelf;
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::staging::Staging;
pub(crate) use self::volume::LocalFile;

/// By table: each plate's or control group's name and file.
pub(crate) type Files = HashMap<String, Vec<(String, PathBuf)>>;

/// Where things are in a results folder.
#[derive(Clone, Debug)]
struct Folder(PathBuf);

impl Folder {
    fn is_local(&self) -> bool {
        !bucket::is_url(&self.0)
    }

    fn manifest(&self) -> PathBuf {
        self.0.join("manifest.json")
    }

    fn private(&self) -> PathBuf {
        self.0.join(RESULTS_MARKER)
    }

    fn shelf(&self) -> PathBuf {
        self.private().join("files")
    }

    fn scratch(&self) -> PathBuf {
        self.private().join("scratch")
    }

    fn manifests(&self) -> PathBuf {
        self.private().join("manifests")
    }

    /// A reader holds a shared lock on it.
    fn manifest_of(&self, run: u64) -> PathBuf {
        self.manifests().join(run.to_string())
    }

    fn runs(&self) -> Result<Vec<u64>> {
        Ok(volume::sizes(&self.manifests())?.keys().filter_map(|name| name.parse().ok()).sorted().collect())
    }

    fn memo(&self, command: Command) -> PathBuf {
        self.private().join(format!("memo-{}", command.name()))
    }

    fn stored(&self, part: &PartRecord) -> PathBuf {
        self.shelf().join(&part.stored)
    }

    fn public(&self, part: &PartRecord) -> PathBuf {
        self.0.join(&part.path)
    }
}

fn files(manifest: &Manifest, place: impl Fn(&PartRecord) -> PathBuf) -> Files {
    let tables = manifest.parts.iter().filter(|part| part.is_table());
    tables.map(|part| (part.table.clone(), (part.key.clone(), place(part)))).into_group_map()
}

/// Whether a run has published anything in `folder`.
pub fn has_results(folder: &Path) -> bool {
    Stamp::of(&Folder(folder.into()).manifest()).is_ok()
}

/// What the runs on `results` have learned of their inputs. It only saves time, so a damaged one is empty.
pub(crate) fn read_memo(results: &Path) -> Memo {
    let read = |command| {
        let bytes = volume::read(&Folder(results.into()).memo(command)).ok()??;
        let mut json = Vec::new();
        std::io::copy(&mut snap::read::FrameDecoder::new(&bytes[..]), &mut json).ok().map(|_| json)
    };
    Memo::from_saved([Command::Run, Command::Score].into_iter().filter_map(read))
}

pub(crate) fn damaged_part(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::cannot_read(path, cause)
        .detail("remove that file and its other name in the table's folder, and run the analysis again")
}

pub(crate) fn open_part(path: &Path) -> Result<ParquetRecordBatchReader> {
    let file = File::open(LocalFile::of(path)?.path()).map_err(|error| damaged_part(path, error))?;
    ParquetRecordBatchReaderBuilder::try_new(file)
        .and_then(|builder| builder.build())
        .map_err(|error| damaged_part(path, error))
}

pub(crate) fn read_part(path: &Path) -> Result<Vec<RecordBatch>> {
    open_part(path)?.collect::<Result<_, _>>().map_err(|error| damaged_part(path, error))
}
