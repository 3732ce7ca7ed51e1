//! Files on a disk or in a bucket, behind one interface. [`of`] is the one place that tells them apart.

mod bucket;
mod connection;
mod interface;
mod lease;
mod local;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::bucket::Bucket;
pub use self::interface::{Lock, Stamp, Storage, temporary_file};
use self::local::Local;
use crate::error::{Error, Result};

/// The storage that holds `path`: a bucket for an `s3://` URL, and otherwise the local file system.
pub fn of(path: &Path) -> Result<Arc<dyn Storage>> {
    if is_url(path) && !path.exists() { Ok(Arc::new(Bucket::of(path)?)) } else { Ok(Arc::new(Local)) }
}

/// Whether `path` is written as a URL, and so is never relative.
pub fn is_url(path: &Path) -> bool {
    path.to_string_lossy().contains("://")
}

/// `path` within `folder`, unless it is absolute or a URL.
pub fn anchored(folder: &Path, path: &Path) -> PathBuf {
    if is_url(path) { path.into() } else { folder.join(path) }
}

/// The stamp of a file that must be there.
pub fn stamp(path: &Path) -> Result<Stamp> {
    of(path)?.stamp(path)
}

/// Puts what `write` makes in the place of the local file `path`, in one step.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = temporary_file(folder).map_err(|error| Error::cannot_write(path, error))?;
    write(file.as_file_mut())?;
    Local.install(file.into_temp_path(), path)
}
