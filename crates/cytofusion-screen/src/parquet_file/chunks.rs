//! Where each column chunk lies: all that is kept of a footer, which decoded takes 25 times the room.

use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use parquet::basic::Compression;
use tempfile::SpooledTempFile;

use crate::{Error, Result};

/// Past this size the indices of all files move to a temporary file, so that memory stays level
/// however many plates there are.
const IN_MEMORY_BYTES: usize = 16 << 20;

const RECORD_BYTES: usize = 17;

#[derive(Clone, Copy, Debug)]
pub(super) struct Chunk {
    pub start: u64,
    pub bytes: u64,
    pub compression: Compression,
}

#[derive(Debug)]
pub(super) struct ChunkStore(Mutex<SpooledTempFile>);

#[derive(Debug)]
pub(super) struct ChunkIndex {
    store: Arc<ChunkStore>,
    offset: u64,
    row_groups: usize,
    codecs: Vec<Compression>,
}

impl Default for ChunkStore {
    fn default() -> Self {
        Self(Mutex::new(SpooledTempFile::new(IN_MEMORY_BYTES)))
    }
}

impl ChunkStore {
    /// `chunks` come by leaf column, then row group.
    pub fn add(self: &Arc<Self>, chunks: &[Chunk], row_groups: usize) -> Result<ChunkIndex> {
        let mut codecs = Vec::new();
        let mut records = Vec::with_capacity(chunks.len() * RECORD_BYTES);
        for chunk in chunks {
            let codec = codecs.iter().position(|codec| *codec == chunk.compression).unwrap_or_else(|| {
                codecs.push(chunk.compression);
                codecs.len() - 1
            });
            records.extend((u128::from(chunk.start) << 64 | u128::from(chunk.bytes)).to_le_bytes());
            records.push(codec as u8);
        }
        let mut file = self.lock();
        let offset = file.seek(SeekFrom::End(0)).map_err(temporary_file_error)?;
        file.write_all(&records).map_err(temporary_file_error)?;
        Ok(ChunkIndex { store: self.clone(), offset, row_groups, codecs })
    }

    fn lock(&self) -> MutexGuard<'_, SpooledTempFile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ChunkIndex {
    /// `row_groups` are ascending.
    pub fn of_leaf(&self, leaf: usize, row_groups: &[usize]) -> Result<Vec<Chunk>> {
        let (Some(first), Some(last)) = (row_groups.first(), row_groups.last()) else { return Ok(Vec::new()) };
        let mut records = vec![[0; RECORD_BYTES]; last - first + 1];
        let mut file = self.store.lock();
        let start = self.offset + ((leaf * self.row_groups + first) * RECORD_BYTES) as u64;
        file.seek(SeekFrom::Start(start)).map_err(temporary_file_error)?;
        file.read_exact(records.as_flattened_mut()).map_err(temporary_file_error)?;

        let chunk = |row_group: &usize| {
            let [range @ .., codec] = records[row_group - first];
            let range = u128::from_le_bytes(range);
            Chunk { start: (range >> 64) as u64, bytes: range as u64, compression: self.codecs[usize::from(codec)] }
        };
        Ok(row_groups.iter().map(chunk).collect())
    }
}

fn temporary_file_error(error: std::io::Error) -> Error {
    Error::cannot_write(&std::env::temp_dir(), error)
}
