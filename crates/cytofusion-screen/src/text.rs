//! Tables saved as text.

mod numbers;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

pub(crate) use self::numbers::typed_column;
use crate::discover::has_extension;
use crate::{Error, Result};

pub(crate) const SEPARATORS: [u8; 4] = *b"\t;,|";

/// The text of a file that is UTF-8, or has a byte-order mark.
pub(crate) fn open(path: &Path) -> Result<impl Read + Send + use<>> {
    let file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
    let bytes: Box<dyn Read + Send> =
        if has_extension(path, &["gz"]) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes))
}

/// The whole of a plate map, a configuration or a query.
pub fn read_text(path: &Path) -> Result<String> {
    // A map of a million wells with a dozen columns is under half of this.
    const MAX_BYTES: u64 = 256 << 20;
    let mut bytes = Vec::new();
    open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| Error::cannot_open(path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::cannot_read(
            path,
            format!("it is over {} MB, the limit for a file that is read whole", MAX_BYTES >> 20),
        )
        .detail("check that it is the right file, and not a table of cells"));
    }
    String::from_utf8(bytes).map_err(|_| not_utf8(path))
}

/// Rows of any length, with no header.
pub(crate) fn rows<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

pub(crate) fn not_utf8(path: &Path) -> Error {
    Error::cannot_read(path, "it is not UTF-8 text").detail("save it as UTF-8; in a spreadsheet, that is \"CSV UTF-8\"")
}
