//! Small files, and tables saved as text.

mod numbers;

use std::borrow::Cow;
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

/// The rows of a small table, each with its line, from the first that `is_header`. `None` if none is.
pub fn read_table(content: &str, is_header: impl Fn(&[String]) -> bool) -> Option<Vec<(u64, Vec<String>)>> {
    let reading = |separator: u8| {
        let records = rows(content.as_bytes(), separator).into_records().map_while(Result::ok);
        let rows = records.filter_map(|record| {
            Some((line_of(record.as_byte_record(), content.as_bytes()), filled_cells(record.iter())?))
        });
        rows.skip_while(|(_, cells)| !is_header(cells)).collect::<Vec<_>>()
    };
    separators_in(content).map(reading).filter(|rows| !rows.is_empty()).max_by_key(|rows| rows[0].1.len())
}

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// With a `'` before what a spreadsheet would run as a formula.
pub fn as_plain_text(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(FORMULA_STARTS) && text.len() > 1 && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

pub fn from_plain_text(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text)
}

/// Puts what `write` makes in the place of `path` in one step.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let cannot_write = |error: std::io::Error| Error::cannot_write(path, error);
    // Created as any file is, so that the user's umask decides who may read it.
    let temporary =
        tempfile::Builder::new().make_in(path.parent().unwrap_or(Path::new(".")), |path| File::create_new(path));
    let mut temporary = temporary.map_err(cannot_write)?;
    write(temporary.as_file_mut())?;
    temporary.as_file().sync_all().map_err(cannot_write)?;
    temporary.persist(path).map(drop).map_err(|error| cannot_write(error.error))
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
