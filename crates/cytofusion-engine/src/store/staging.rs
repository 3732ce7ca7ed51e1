//! One run's hold on a results folder, and the place where it writes.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use cytofusion_screen::{Error, Result, file_stem_for};

use super::{Encoder, Files, Folder, Manifest, PartRecord};
use crate::tables;

/// What has not been published is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct Staging {
    pub run: u64,
    pub previous: Option<Manifest>,
    pub(super) folder: Folder,
    _lock: File,
}

impl Staging {
    pub fn begin(results: &Path) -> Result<Self> {
        let folder = Folder(results.into());
        if !folder.private().exists() && Manifest::read(&folder.manifest())?.is_none() {
            refuse_others_files(results)?;
        }
        fs::create_dir_all(folder.runs()).map_err(|error| Error::cannot_write(results, error))?;
        let create = |path: PathBuf| {
            File::options().create(true).append(true).open(&path).map_err(|error| Error::cannot_write(&path, error))
        };
        create(folder.reader_lock())?;
        let lock = create(folder.writer_lock())?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::failed(format!("another run is writing to {}", results.display()))
                .detail("wait for it to end, or use another --out"),
            TryLockError::Error(error) => Error::failed(format!("cannot lock {}", results.display()))
                .detail(error)
                .detail("put the results on a file system that has locks"),
        })?;

        let previous = Manifest::read(&folder.manifest())?;
        let runs = fs::read_dir(folder.runs()).map_err(|error| Error::cannot_open(&folder.runs(), error))?;
        let runs = runs.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let run = runs.chain(previous.as_ref().map(|manifest| manifest.run)).max().unwrap_or(0_u64).saturating_add(1);
        let staging = Self { run, previous, folder, _lock: lock };
        for table in tables::names().map(|table| staging.scratch().join(table)) {
            fs::create_dir_all(&table).map_err(|error| Error::cannot_write(&table, error))?;
        }
        Ok(staging)
    }

    /// This run's own folder, on the results' disk.
    pub fn scratch(&self) -> PathBuf {
        self.folder.runs().join(self.run.to_string())
    }

    /// This run's file of `table` for a plate or a control group.
    pub fn part(&self, table: &str, key: &str) -> PartRecord {
        PartRecord {
            table: table.into(),
            key: key.into(),
            file: format!("{}.parquet", file_stem_for(key)),
            run: self.run,
        }
    }

    pub fn path(&self, table: &str, key: &str) -> PathBuf {
        self.folder.stored(&self.part(table, key))
    }

    pub fn write(&self, table: &str, key: &str, rows: &RecordBatch) -> Result<()> {
        let encoder = Encoder::new(rows.schema())?;
        let mut writer = encoder.create(self.path(table, key))?;
        writer.append(encoder.encode(rows)?)?;
        writer.finish()
    }

    /// A file of this run or of the previous results.
    pub fn read(&self, part: &PartRecord) -> Result<Vec<RecordBatch>> {
        super::read_part(&self.folder.readable(part))
    }

    pub fn files(&self, manifest: &Manifest) -> Files {
        self.folder.files(manifest)
    }

    pub fn still_has(&self, part: &PartRecord) -> bool {
        self.folder.readable(part).exists()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.remove_unused_files();
    }
}

fn refuse_others_files(results: &Path) -> Result<()> {
    let is_in_use =
        |path: &PathBuf| path.is_file() || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some());
    let Some(path) = tables::names().map(|table| results.join(table)).find(is_in_use) else { return Ok(()) };
    Err(Error::usage(format!("{} is where a result table would go, and holds other files", path.display()))
        .detail("give --out a new or an empty folder"))
}
