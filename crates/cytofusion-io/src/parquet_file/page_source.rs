//! A file from which the Parquet reader takes a page with one system call. A plain `File` takes it six or more.

use std::fs::File;
use std::io::{BufReader, Result as IoResult};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};
use positioned_io::{Cursor, ReadAt};

/// Enough for a page's header, unless its statistics hold long texts.
const HEADER_BYTES: usize = 256;

#[derive(Clone)]
pub(super) struct PageSource {
    file: Arc<File>,
    bytes: u64,
}

impl PageSource {
    pub fn new(file: File, bytes: u64) -> Self {
        Self { file: Arc::new(file), bytes }
    }
}

impl Length for PageSource {
    fn len(&self) -> u64 {
        self.bytes
    }
}

impl ReadAt for PageSource {
    fn read_at(&self, start: u64, buffer: &mut [u8]) -> IoResult<usize> {
        self.file.read_at(start, buffer)
    }
}

impl ChunkReader for PageSource {
    type T = BufReader<Cursor<Self>>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Cursor::new_pos(self.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.bytes {
            return Err(ParquetError::EOF("a page ends early".into()));
        }
        let mut page = vec![0; length];
        self.read_exact_at(start, &mut page)?;
        Ok(page.into())
    }
}
