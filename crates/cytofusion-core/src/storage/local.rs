//! The local file system. It does without `object_store`, which has no locks, links or syncing.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use positioned_io::ReadAt;
use tempfile::TempPath;

use super::interface::{Lock, Stamp, Storage, temporary_file};
use crate::error::{Error, Result};

#[derive(Debug)]
pub(super) struct Local;

/// The system holds a file's lock until the file is closed.
impl Lock for File {
    fn is_held(&self) -> Result<bool> {
        Ok(true)
    }
}

impl Storage for Local {
    fn is_remote(&self) -> bool {
        false
    }

    fn canonical(&self, path: &Path) -> Result<PathBuf> {
        reading(path, path.canonicalize())
    }

    fn locate(&self, path: &Path) -> Result<(String, Key)> {
        let key = Key::from_filesystem_path(path).map_err(|error| Error::cannot_open(path, error))?;
        Ok(("file://".into(), key))
    }

    fn object_store(&self) -> Arc<dyn ObjectStore> {
        Arc::new(LocalFileSystem::new())
    }

    fn stamp(&self, path: &Path) -> Result<Stamp> {
        let file = reading(path, path.metadata())?;
        Ok(Stamp { bytes: file.len(), modified: file.modified().ok(), tag: None })
    }

    fn size(&self, path: &Path) -> Result<Option<u64>> {
        reading(path, if_there(path.symlink_metadata().map(|file| file.len())))
    }

    fn sizes(&self, folder: &Path) -> Result<HashMap<String, u64>> {
        let mut sizes = HashMap::new();
        for entry in reading(folder, if_there(fs::read_dir(folder)))?.into_iter().flatten() {
            let entry = reading(folder, entry)?;
            if let Some(file) = reading(folder, if_there(entry.metadata()))? {
                sizes.insert(entry.file_name().to_string_lossy().into(), file.len());
            }
        }
        Ok(sizes)
    }

    fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        Ok(reading(path, if_there(fs::read(path)))?.map(Bytes::from))
    }

    fn read_ranges(&self, path: &Path, ranges: Vec<Range<u64>>, expected: Stamp) -> Result<Vec<Bytes>> {
        let file = reading(path, File::open(path))?;
        if self.stamp(path)? != expected {
            return Err(Error::changed(path));
        }
        let read = |range: Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            reading(path, file.read_exact_at(range.start, &mut bytes)).map(|()| bytes.into())
        };
        ranges.into_iter().map(read).collect()
    }

    fn install(&self, finished: TempPath, path: &Path) -> Result<()> {
        // A name must not outlive, in a power cut, the data that it names.
        writing(path, open_to_write(&finished).and_then(|file| file.sync_all()))?;
        writing(path, finished.persist(path).map_err(io::Error::from))
    }

    fn link(&self, from: &Path, to: &Path, scratch: &Path) -> Result<()> {
        writing(to, to.parent().map_or(Ok(()), fs::create_dir_all))?;
        match tempfile::Builder::new().rand_bytes(12).make_in(scratch, |link| fs::hard_link(from, link)) {
            // Renaming onto another link to the same file does nothing, and then the drop removes this one.
            Ok(link) => writing(to, fs::rename(link.path(), to)),
            // Some file systems have no hard links.
            Err(_) => {
                let copy = writing(scratch, temporary_file(scratch))?.into_temp_path();
                writing(to, fs::copy(from, &copy))?;
                self.install(copy, to)
            }
        }
    }

    fn remove(&self, path: &Path) -> Result<()> {
        writing(path, if_there(fs::remove_file(path))).map(drop)
    }

    fn lock(&self, path: &Path) -> Result<Option<Box<dyn Lock>>> {
        let file = writing(path, File::options().read(true).append(true).create(true).open(path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::failed(format!("cannot lock {}", path.display()))
                .caused_by(error)
                .detail("use a file system that has locks")),
        }
    }

    fn pin(&self, path: &Path) -> Option<Box<dyn Lock>> {
        let file = File::open(path).ok()?;
        file.lock_shared().is_ok().then(|| Box::new(file) as _)
    }

    fn remove_unless_pinned(&self, path: &Path) -> Result<bool> {
        match open_to_write(path) {
            Ok(file) if file.try_lock().is_ok() => self.remove(path).map(|()| true),
            _ => Ok(false),
        }
    }

    fn create_folder(&self, folder: &Path) -> Result<()> {
        writing(folder, fs::create_dir_all(folder))
    }

    fn remove_empty_folder(&self, folder: &Path) -> bool {
        fs::remove_dir(folder).is_ok()
    }

    fn sync(&self, folder: &Path) {
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
}

/// Opens a file for appending, and for reading too, since Windows cannot lock one that is open only for appending.
fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).open(path)
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn reading<T>(path: &Path, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| Error::cannot_open(path, error))
}

fn writing<T>(path: &Path, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| Error::cannot_write(path, error))
}
