//! Syncing finished files to the disk in the background, so that the work need not wait for it.
//!
//! A file gets its name before its data are sure to be on the disk. It is marked until they are, and a file that is
//! found marked after a power cut is made again. File systems with a journal keep the mark and the name in that order.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Mutex, PoisonError};

use cytofusion_core::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tempfile::TempPath;

use crate::checksum::checksum;

/// The number of files that are synced at once. A disk takes about as long to sync a few together as to sync one.
const THREADS: usize = 4;

/// A file's name and checksum.
type Synced = (String, Option<u32>);

#[derive(Debug)]
pub(crate) struct Syncer {
    /// The folder that has an empty file for each stored file that is not synced yet.
    marks: PathBuf,
    pool: ThreadPool,
    pending: Mutex<Vec<Receiver<Result<Synced>>>>,
}

impl Syncer {
    /// Starts by removing the files of `store` that an earlier run left marked, unless they are `published`.
    pub fn start(marks: PathBuf, store: &Path, published: impl Fn(&str) -> bool) -> Result<Self> {
        let clear = || {
            fs::create_dir_all(&marks)?;
            for mark in fs::read_dir(&marks)? {
                let mark = mark?;
                let file = store.join(mark.file_name());
                if !published(&mark.file_name().to_string_lossy()) && file.exists() {
                    fs::remove_file(file)?;
                }
                fs::remove_file(mark.path())?;
            }
            Ok::<_, std::io::Error>(())
        };
        clear().map_err(|error| Error::cannot_write(&marks, error))?;
        let pool = ThreadPoolBuilder::new().num_threads(THREADS).build().map_err(Error::internal)?;
        Ok(Self { marks, pool, pending: Mutex::default() })
    }

    /// Gives a `finished` file its `path` at once.
    pub fn install(&self, finished: TempPath, path: &Path) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mark = self.marks.join(&name);
        File::create(&mark).map_err(|error| Error::cannot_write(&mark, error))?;
        finished.persist(path).map_err(|error| Error::cannot_write(path, error.error))?;
        let (sender, receiver) = channel();
        let path = path.to_owned();
        self.pool.spawn_fifo(move || _ = sender.send(sync(&path, &mark).map(|sum| (name, sum))));
        self.pending.lock().unwrap_or_else(PoisonError::into_inner).push(receiver);
        Ok(())
    }

    /// Waits until all files are on the disk, and gives their checksums by name.
    pub fn wait(&self) -> Result<HashMap<String, Option<u32>>> {
        let pending = std::mem::take(&mut *self.pending.lock().unwrap_or_else(PoisonError::into_inner));
        let outcomes: Vec<_> = pending.iter().map(|synced| synced.recv().map_err(Error::internal)?).collect();
        outcomes.into_iter().collect()
    }
}

fn sync(path: &Path, mark: &Path) -> Result<Option<u32>> {
    let sum = match File::options().read(true).append(true).open(path) {
        // The file has been collected as garbage meanwhile.
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        file => {
            // The checksum is taken while the file is still in the processor's or the system's cache.
            let sum = checksum(path).unwrap_or_default();
            file.and_then(|file| file.sync_all()).map_err(|error| Error::cannot_write(path, error))?;
            sum
        }
    };
    // If the mark cannot be removed, the only cost is that the file may be made again.
    let _ = fs::remove_file(mark);
    Ok(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_may_not_have_reached_the_disk_is_removed_unless_it_is_published() {
        let folder = tempfile::tempdir().unwrap();
        let store = folder.path();
        let marks = folder.path().join("marks");
        let syncer = Syncer::start(marks.clone(), store, |_| false).unwrap();
        for name in ["synced", "cut", "published"] {
            let file = tempfile::NamedTempFile::new_in(store).unwrap();
            fs::write(&file, "123456789").unwrap();
            syncer.install(file.into_temp_path(), &store.join(name)).unwrap();
        }
        // The check value of CRC-32.
        assert_eq!(syncer.wait().unwrap()["synced"], Some(0xCBF4_3926));

        ["cut", "published"].iter().for_each(|name| fs::write(marks.join(name), "").unwrap());
        Syncer::start(marks.clone(), store, |name| name == "published").unwrap();
        assert_eq!(["synced", "cut", "published"].map(|name| store.join(name).exists()), [true, false, true]);
        assert_eq!(fs::read_dir(marks).unwrap().count(), 0);
    }
}
