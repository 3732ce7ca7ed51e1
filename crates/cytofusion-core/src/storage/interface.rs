//! What cytofusion needs of a disk or a bucket.

use std::collections::HashMap;
use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use object_store::ObjectStore;
use object_store::path::Path as Key;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use crate::error::{Error, Result};

/// A file's size and time, which are compared to tell whether it has changed.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    pub modified: Option<SystemTime>,
    /// A hash of an object's ETag, since a bucket tells the time only to the second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<u64>,
}

impl Stamp {
    /// The stamp of two files together.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, modified: self.modified.max(other.modified), tag: None }
    }
}

/// A lock that lasts until it is dropped, and that a killed process does not leave behind.
pub trait Lock: Debug + Send + Sync {
    /// Whether the lock is still held. It is not if another process has taken it over meanwhile.
    fn is_held(&self) -> Result<bool>;
}

/// A disk or a bucket. Readers see each file that it writes whole or not at all.
pub trait Storage: Debug + Send + Sync {
    /// Whether each read is a request, which makes it worth fetching many ranges together.
    fn is_remote(&self) -> bool;

    /// One name for `path` that holds from any working folder.
    fn canonical(&self, path: &Path) -> Result<PathBuf>;

    /// The URL of this storage's root, and the key of `path` under it, as DataFusion wants them.
    fn locate(&self, path: &Path) -> Result<(String, Key)>;

    /// This storage as an `ObjectStore`, for asynchronous readers.
    fn object_store(&self) -> Arc<dyn ObjectStore>;

    /// The stamp of a file. Fails if there is no such file.
    fn stamp(&self, path: &Path) -> Result<Stamp>;

    /// A file's size in bytes; `None` if there is no such file.
    fn size(&self, path: &Path) -> Result<Option<u64>>;

    /// The size of each entry of a folder, by its name there. A bucket has no folders, so it lists all below.
    fn sizes(&self, folder: &Path) -> Result<HashMap<String, u64>>;

    /// The names of the files and folders that are directly in a folder.
    fn entries(&self, folder: &Path) -> Result<Vec<String>> {
        Ok(self.sizes(folder)?.into_keys().collect())
    }

    /// A file's whole content; `None` if there is no such file.
    fn read(&self, path: &Path) -> Result<Option<Bytes>>;

    /// Reads some ranges of a file. Fails if the file no longer has the `expected` stamp.
    fn read_ranges(&self, path: &Path, ranges: Vec<Range<u64>>, expected: Stamp) -> Result<Vec<Bytes>>;

    /// Moves a finished local file to `path`, in place of any file there.
    fn install(&self, finished: TempPath, path: &Path) -> Result<()>;

    /// Gives the content of `from` a second name. `scratch` is a local folder, on the same disk if the storage is
    /// local.
    fn link(&self, from: &Path, to: &Path, scratch: &Path) -> Result<()>;

    /// Removes a file. Succeeds also if there is no such file.
    fn remove(&self, path: &Path) -> Result<()>;

    /// Takes the lock that `path` stands for. `None` if another process holds it.
    fn lock(&self, path: &Path) -> Result<Option<Box<dyn Lock>>>;

    /// Tells other processes that a file is in use, for as long as the pin lives. A bucket has no pins.
    fn pin(&self, _path: &Path) -> Option<Box<dyn Lock>> {
        None
    }

    /// Removes a file unless it is pinned, and says whether it did.
    fn remove_unless_pinned(&self, path: &Path) -> Result<bool> {
        self.remove(path).map(|()| true)
    }

    /// Makes a folder and its parents, where there are folders.
    fn create_folder(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }

    /// Removes a folder if it is empty, and says whether it did.
    fn remove_empty_folder(&self, _folder: &Path) -> bool {
        false
    }

    /// Makes a folder's names outlast a power cut, where the system can.
    fn sync(&self, _folder: &Path) {}

    /// Installs `bytes` at `path`, by way of the local folder `scratch`.
    fn replace(&self, path: &Path, bytes: &[u8], scratch: &Path) -> Result<()> {
        self.install(temporary_copy(bytes, scratch, path)?, path)
    }
}

/// A temporary file in `scratch` that holds the `bytes` which are meant for `path`.
pub fn temporary_copy(bytes: &[u8], scratch: &Path, path: &Path) -> Result<TempPath> {
    let mut file = temporary_file(scratch).map_err(|error| Error::cannot_write(scratch, error))?;
    file.write_all(bytes).map_err(|error| Error::cannot_write(path, error))?;
    Ok(file.into_temp_path())
}

/// A new, hidden file in `folder`. It is created as any file is, so that the user's umask decides who may read it.
pub fn temporary_file(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().rand_bytes(12).make_in(folder, |path| File::create_new(path))
}
