//! Tables saved as text, and text that is safe in a spreadsheet.

mod numbers;

use std::borrow::Cow;
use std::io::Read;

pub(crate) use self::numbers::{Mark, Spellings, TextType, is_code, is_missing, is_number};

/// The extensions of files that hold tables as text.
pub(crate) const TEXT_EXTENSIONS: &[&str] = &["csv", "tsv", "tab", "txt"];

/// The separators that a table which starts with `head` may have.
pub(crate) fn separators_in(head: &str) -> impl Iterator<Item = u8> {
    b"|;\t,"
        .iter()
        .copied()
        .filter(|&separator| separator == b',' || memchr::memchr(separator, head.as_bytes()).is_some())
}

/// The rows of a small table, each with its line, from the first that `is_header`. `None` if it has no header.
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

/// `text`, with a `'` before it if a spreadsheet would run it as a formula.
pub fn as_plain_text(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(FORMULA_STARTS) && text.len() > 1 && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`as_plain_text`].
pub fn from_plain_text(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text)
}

/// A reader of rows of any length, which takes none of them for a header.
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

/// A row's values, trimmed, up to the last that is not blank. `None` for a blank row.
pub(crate) fn filled_cells<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let mut cells: Vec<String> = cells.map(|cell| cell.trim().into()).collect();
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
    Some(cells)
}
