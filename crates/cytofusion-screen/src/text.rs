//! Tables saved as text.

mod numbers;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

pub(crate) use self::numbers::{Mark, Spellings, TextType, is_code};
use crate::discover::has_extension;
use crate::{Error, Result};

/// The separators that a table which starts with `opening` may have.
pub(crate) fn separators_in(opening: &str) -> impl Iterator<Item = u8> {
    b"|;\t,"
        .iter()
        .copied()
        .filter(|&separator| separator == b',' || memchr::memchr(separator, opening.as_bytes()).is_some())
}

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
    open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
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

/// The line of `text`, from 1, on which `record` starts.
pub(crate) fn line_of(record: &csv::ByteRecord, text: &[u8]) -> u64 {
    // The reader's place is before any blank lines, and before the second half of a CRLF.
    let Some(start) = record.position() else { return 0 };
    let breaks = text[start.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
    start.line() + breaks.filter(|&&byte| byte == b'\n').count() as u64
}

/// Trimmed, up to the last that is not blank. `None` for a blank row.
pub(crate) fn filled_cells<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let mut cells: Vec<String> = cells.map(|cell| cell.trim().into()).collect();
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
    Some(cells)
}

pub(crate) fn unreadable(path: &Path, cause: &std::io::Error) -> Error {
    Error::cannot_read(path, cause).detail("check that it is a file, and whole; if not, copy or export it again")
}

pub(crate) fn not_utf8(path: &Path) -> Error {
    Error::cannot_read(path, "it is not UTF-8 text").detail("save it as UTF-8; in a spreadsheet, that is \"CSV UTF-8\"")
}
