use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use tempfile::SpooledTempFile;

use crate::{Error, Result};

/// Past this size the bytes move to a file, so that memory stays level however many plates there are.
const IN_MEMORY_BYTES: usize = 16 << 20;

/// Room for what must be kept a while, and may be large. Its file has no name, so nothing is left
/// behind however the program ends.
#[derive(Debug)]
pub struct Spool {
    folder: PathBuf,
    file: Mutex<SpooledTempFile>,
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self { file: Mutex::new(SpooledTempFile::new_in(IN_MEMORY_BYTES, &folder)), folder }
    }

    /// For bytes that are known to be many, so that they do not fill memory first.
    pub fn on_disk(folder: PathBuf) -> Self {
        Self { file: Mutex::new(SpooledTempFile::new_in(0, &folder)), folder }
    }

    /// Returns where the bytes start.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        self.at(SeekFrom::End(0), |file| file.write_all(bytes))
    }

    pub fn read(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        self.at(SeekFrom::Start(start), |file| file.read_exact(bytes)).map(drop)
    }

    fn at(&self, place: SeekFrom, work: impl FnOnce(&mut SpooledTempFile) -> io::Result<()>) -> Result<u64> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(place)
            .and_then(|start| work(&mut file).map(|()| start))
            .map_err(|error| Error::cannot_write(&self.folder.join("(a temporary file)"), error))
    }
}
