//! The one place to which numbers are spilled while they wait to be read again.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

use bytemuck::Pod;
use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

use crate::error::{Error, Result};

/// Past this size the values move to a file, so that memory stays level however many plates there are.
const IN_MEMORY_BYTES: usize = 16 << 20;

/// Slices of plain values, appended by any thread and read back by their offset. The spool's file has no name, so
/// nothing is left behind however the program ends.
#[derive(Debug)]
pub struct Spool {
    folder: PathBuf,
    in_memory_bytes: usize,
    content: RwLock<SpoolContent>,
}

#[derive(Debug)]
enum SpoolContent {
    Memory(Vec<u8>),
    File { file: Arc<RandomAccessFile>, bytes: u64 },
}

impl Spool {
    /// A spool that starts in memory, and moves to a file in `folder` when it grows.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, in_memory_bytes: IN_MEMORY_BYTES, content: RwLock::new(SpoolContent::Memory(Vec::new())) }
    }

    /// A spool for values that are known to be many, so that they do not fill memory first.
    pub fn on_disk(folder: PathBuf) -> Self {
        Self { in_memory_bytes: 0, ..Self::new(folder) }
    }

    /// Appends `values`, and returns the byte at which they start.
    pub fn append<T: Pod>(&self, values: &[T]) -> Result<u64> {
        self.append_bytes(bytemuck::cast_slice(values)).map_err(|error| self.failure(error))
    }

    /// A spool of so many zero `bytes`, for [`Self::overwrite`] to fill in any order.
    pub fn zeroed(folder: PathBuf, bytes: u64) -> Result<Self> {
        let mut spool = Self::new(folder);
        let on_disk = || {
            let file = tempfile::tempfile_in(&spool.folder)?;
            file.set_len(bytes)?;
            RandomAccessFile::try_new(file).map(|file| SpoolContent::File { file: Arc::new(file), bytes })
        };
        spool.content = RwLock::new(match bytes <= IN_MEMORY_BYTES as u64 {
            true => SpoolContent::Memory(vec![0; bytes as usize]),
            false => on_disk().map_err(|error| spool.failure(error))?,
        });
        Ok(spool)
    }

    /// Replaces the values from the byte `start` on, which must lie within the spool.
    pub fn overwrite<T: Pod>(&self, start: u64, values: &[T]) -> Result<()> {
        let more: &[u8] = bytemuck::cast_slice(values);
        let file = match &mut *self.content.write().unwrap_or_else(PoisonError::into_inner) {
            SpoolContent::File { file, .. } => file.clone(),
            SpoolContent::Memory(held) => {
                held[start as usize..][..more.len()].copy_from_slice(more);
                return Ok(());
            }
        };
        (&*file).write_all_at(start, more).map_err(|error| self.failure(error))
    }

    /// Fills `values` from the byte `start` on.
    pub fn read<T: Pod>(&self, start: u64, values: &mut [T]) -> Result<()> {
        let buffer = bytemuck::cast_slice_mut(values);
        let outcome = match &*self.content.read().unwrap_or_else(PoisonError::into_inner) {
            SpoolContent::Memory(bytes) => bytes.read_exact_at(start, buffer),
            SpoolContent::File { file, .. } => file.read_exact_at(start, buffer),
        };
        outcome.map_err(|error| self.failure(error))
    }

    /// The size of all that has been appended.
    pub fn bytes(&self) -> u64 {
        match &*self.content.read().unwrap_or_else(PoisonError::into_inner) {
            SpoolContent::Memory(held) => held.len() as u64,
            SpoolContent::File { bytes, .. } => *bytes,
        }
    }

    fn append_bytes(&self, more: &[u8]) -> io::Result<u64> {
        let mut content = self.content.write().unwrap_or_else(PoisonError::into_inner);
        if let SpoolContent::Memory(held) = &*content
            && held.len() + more.len() > self.in_memory_bytes
        {
            let mut file = RandomAccessFile::try_new(tempfile::tempfile_in(&self.folder)?)?;
            file.write_all_at(0, held)?;
            *content = SpoolContent::File { file: Arc::new(file), bytes: held.len() as u64 };
        }
        match &mut *content {
            SpoolContent::Memory(held) => {
                held.extend_from_slice(more);
                Ok((held.len() - more.len()) as u64)
            }
            SpoolContent::File { file, bytes } => {
                // The write itself needs no lock, so threads do not wait for each other's.
                let file = file.clone();
                let start = std::mem::replace(bytes, *bytes + more.len() as u64);
                drop(content);
                (&*file).write_all_at(start, more).map(|()| start)
            }
        }
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::cannot_write(&self.folder.join("(a temporary file)"), error)
    }
}
