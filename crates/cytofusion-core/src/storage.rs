//! Files on a disk or in a bucket, behind one interface. [`of`] is the one place that tells them apart.

mod bucket;
mod connection;
mod interface;
mod lease;
mod listing;
mod local;

use std::fs::{File, Metadata};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::bucket::Bucket;
pub use self::interface::{Lock, Stamp, Storage, temporary_copy, temporary_file};
use self::local::Local;
use crate::cache::fingerprint;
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

/// A stamp that also shows a file that was replaced by one of the same size and time, as `rsync -t` and `cp -p` do.
/// The system keeps a second time, of the last change to the file or its permissions, which no program can set.
pub fn strict_stamp(path: &Path) -> Result<Stamp> {
    #[cfg(unix)]
    let changed = |file: Metadata| fingerprint((MetadataExt::ctime(&file), MetadataExt::ctime_nsec(&file)));
    #[cfg(not(unix))]
    let changed = |file: Metadata| fingerprint(file.created().ok());
    let stamp = stamp(path)?;
    Ok(Stamp { tag: stamp.tag.or_else(|| path.metadata().ok().map(changed)), ..stamp })
}

/// Puts what `write` makes in the place of the local file `path`, in one step.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = temporary_file(folder).map_err(|error| Error::cannot_write(path, error))?;
    write(file.as_file_mut())?;
    Local.install(file.into_temp_path(), path)
}
