//! Opening files of text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::{Error, Result};

/// The text of a file that is UTF-8, or has a byte-order mark.
pub fn open_text(path: &Path) -> Result<impl Read + Send + use<>> {
    let file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
    let bytes: Box<dyn Read + Send> = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
    {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    Ok(DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes))
}

/// The whole of a plate map, a configuration or a query.
pub fn read_text(path: &Path) -> Result<String> {
    // A map of a million wells with a dozen columns is under half of this.
    const MAX_BYTES: u64 = 256 << 20;
    let mut bytes = Vec::new();
    open_text(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable_text(path, &error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::cannot_read(
            path,
            format!("it is over {} MB, the limit for a file that is read whole", MAX_BYTES >> 20),
        )
        .detail("check that it is the right file, and not a table of cells"));
    }
    String::from_utf8(bytes).map_err(|_| not_utf8(path))
}

/// The error for text that fails part-way.
pub fn unreadable_text(path: &Path, cause: &std::io::Error) -> Error {
    Error::cannot_read(path, cause).detail("check that it is a file, and whole; if not, copy or export it again")
}

/// The error for text in another encoding.
pub fn not_utf8(path: &Path) -> Error {
    Error::cannot_read(path, "it is not UTF-8 text").detail("save it as UTF-8; in a spreadsheet, that is \"CSV UTF-8\"")
}
