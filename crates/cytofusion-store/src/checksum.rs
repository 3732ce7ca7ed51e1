//! Telling that a stored file is still as it was written.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use cytofusion_core::{Error, Result, storage};

/// The CRC-32 of a file, as `zlib.crc32` gives it. `None` in a bucket, whose server checks its own objects.
pub(crate) fn checksum(path: &Path) -> Result<Option<u32>> {
    if storage::of(path)?.is_remote() {
        return Ok(None);
    }
    let read = || {
        let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
        let mut sum = crc32fast::Hasher::new();
        while let bytes @ [_, ..] = file.fill_buf()? {
            sum.update(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        Ok(Some(sum.finalize()))
    };
    read().map_err(|error: std::io::Error| Error::cannot_open(path, error))
}

/// Whether a file has the `expected` checksum, if there is one.
pub(crate) fn is_intact(path: &Path, expected: Option<u32>) -> Result<bool> {
    Ok(expected.is_none() || checksum(path)?.is_none_or(|found| Some(found) == expected))
}
