//! Finding the separator and the header of a table of cells.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use cytofusion_core::{Error, Result, TextEncoding, is_gzipped, not_utf8, open_text, unreadable_text};
use itertools::Itertools;

use super::blocks::{HEAD_BYTES, MAX_ROW_BYTES, TextLayout, UNNAMED};
use crate::columns::KNOWN;
use crate::formats::header::Header;
use crate::formats::opener::Opener;
use crate::formats::spooled::saved::SavedTable;
use crate::keys::{WellColumns, find_chosen};
use crate::paths::stem_without;
use crate::text::{self, Mark, TEXT_EXTENSIONS};

/// How far down a header is looked for.
const TITLE_ROWS: usize = 100;

/// The lines of a Harmony preamble that become columns. The others identify the instrument.
const FACTS: [&str; 4] = ["Plate Name", "Measurement", "Evaluation", "Population"];

struct Row {
    /// The values, up to the last that is not blank.
    cells: Vec<String>,
    end: usize,
}

pub(crate) fn sniff(path: &Path, opener: &Opener) -> Result<SavedTable> {
    let encoding = opener.inputs.config.encoding;
    let head = head(path, encoding)?;
    let table = |names, facts, rows| SavedTable {
        path: path.into(),
        name: stem_without(path, TEXT_EXTENSIONS),
        label: path.display().to_string(),
        header: opener.headers.intern(Header::new(names)),
        facts,
        rows,
        combines_objects: false,
    };
    let readings = text::separators_in(&head).map(|separator| (separator, rows(&head, separator))).collect_vec();
    if readings.iter().any(|(_, rows)| rows.is_empty()) {
        return Ok(table(Vec::new(), Vec::new(), None));
    }

    let chosen_well = opener.inputs.keys.well.as_deref();
    let found =
        readings.iter().filter_map(|(separator, rows)| Some((find_header(rows, chosen_well)?, separator, rows)));
    let Some(((_, Reverse(index)), &separator, rows)) = found.max_by_key(|(rank, ..)| *rank) else {
        return Err(
            Error::cannot_read(path, "it has no header").detail("add a row above the values that names the columns")
        );
    };
    let above = &rows[..index];
    let end = rows[index].end;
    let layout =
        TextLayout { separator, encoding, mark_bytes: mark_bytes(path, encoding, &head), header_bytes: end as u64 };
    let has_preamble = above.iter().any(|row| row.cells[0].eq_ignore_ascii_case("[Data]"));
    let facts = if has_preamble { facts(above) } else { Vec::new() };
    let objects = object_row(above.last(), &rows[index]);
    let combines_objects = objects
        .is_some_and(|objects| objects.iter().filter(|name| !name.eq_ignore_ascii_case("Image")).unique().count() > 1);
    Ok(SavedTable { combines_objects, ..table(names(objects, &rows[index]), facts, Some(Arc::new(layout))) })
}

/// The length of the file's byte-order mark, if what follows is its text byte for byte and so can be read from anywhere.
fn mark_bytes(path: &Path, encoding: Option<TextEncoding>, head: &str) -> Option<u64> {
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).ok()?;
    match start.as_slice() {
        _ if is_gzipped(path) => None,
        [0xEF, 0xBB, 0xBF, ..] => Some(3),
        start => (encoding.is_none() && head.as_bytes().starts_with(start)).then_some(0),
    }
}

/// The start of the file in whole lines: enough to hold a header of any width and a few rows.
fn head(path: &Path, encoding: Option<TextEncoding>) -> Result<String> {
    let mut file = BufReader::new(open_text(path, encoding)?.take(MAX_ROW_BYTES as u64));
    let (mut bytes, mut more_lines) = (Vec::new(), 4);
    while more_lines > 0 && file.read_until(b'\n', &mut bytes).map_err(|error| unreadable_text(path, &error))? > 0 {
        more_lines -= usize::from(bytes.len() > HEAD_BYTES / 4);
    }
    if bytes.len() == MAX_ROW_BYTES {
        bytes.truncate(memchr::memrchr2(b'\n', b'\r', &bytes).ok_or_else(|| not_a_table(path))?);
    }
    if bytes.contains(&0) {
        return Err(not_a_table(path));
    }
    String::from_utf8(bytes).map_err(|error| not_utf8(path, error.as_bytes(), 0))
}

fn not_a_table(path: &Path) -> Error {
    Error::cannot_read(path, "it is not Parquet, SQLite or a table in UTF-8 text")
        .detail("if it is gzipped, add .gz to its name, and unpack any other archive;")
        .detail("if it is text in another encoding, name that, as in --encoding utf-16le")
}

/// The first rows that are not blank.
fn rows(head: &str, separator: u8) -> Vec<Row> {
    let mut reader = text::rows(head.as_bytes(), separator);
    let (mut record, mut rows) = (csv::StringRecord::new(), Vec::new());
    while rows.len() < TITLE_ROWS && reader.read_record(&mut record).unwrap_or(false) {
        let end = reader.position().byte() as usize;
        rows.extend(text::filled_cells(record.iter()).map(|cells| Row { cells, end }));
    }
    rows
}

/// The rank and index of the likeliest header. A row that names a key wins, then the fullest, then the first.
fn find_header(rows: &[Row], chosen_well: Option<&str>) -> Option<((bool, usize), Reverse<usize>)> {
    let filled = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
    let fullest = rows.iter().map(filled).max()?;
    let rank = |(index, row): (usize, &Row)| {
        let cells = || row.cells.iter().map(String::as_str);
        let words = cells().filter(|cell| !cell.is_empty() && Mark::Comma.parse(cell).is_none());
        let names_key = words.clone().any(|cell| cell.eq_ignore_ascii_case("ImageNumber"))
            || chosen_well.is_some_and(|name| find_chosen(words.clone(), name).is_ok())
            || WellColumns::usual(words.clone(), &KNOWN.keys, None).is_some();
        let could_be = (names_key || words.count() == filled(row)) && 2 * filled(row) > fullest;
        could_be.then(|| ((names_key, filled(row)), Reverse(index)))
    };
    rows.iter().enumerate().filter_map(rank).max()
}

fn facts(preamble: &[Row]) -> Vec<(String, String)> {
    let fact = |name: &&str| {
        let row = preamble.iter().find(|row| row.cells[0].eq_ignore_ascii_case(name))?;
        Some((name.to_string(), row.cells.get(1)?.clone()))
    };
    FACTS.iter().filter_map(fact).collect()
}

/// CellProfiler heads a table of several objects with two rows: the object, then the measurement.
fn object_row<'a>(above: Option<&'a Row>, header: &Row) -> Option<&'a Vec<String>> {
    above.map(|row| &row.cells).filter(|objects| {
        objects.len() == header.cells.len()
            && !objects.iter().all_unique()
            && header.cells.iter().any(|name| is_key(name))
    })
}

fn is_key(name: &str) -> bool {
    ["ImageNumber", "ObjectNumber"].iter().any(|key| name.eq_ignore_ascii_case(key))
}

/// The columns' names, each after that of its object if the table has a row of `objects`.
fn names(objects: Option<&Vec<String>>, header: &Row) -> Vec<String> {
    let mut has_object_number = false;
    let name = |(column, name): (usize, &String)| match objects.map(|objects| &objects[column]) {
        _ if name.is_empty() => format!("{UNNAMED}{column}"),
        Some(object) if object.eq_ignore_ascii_case("Image") && (is_key(name) || name.starts_with("Metadata_")) => {
            name.clone()
        }
        Some(_) if name.eq_ignore_ascii_case("ObjectNumber") && !std::mem::replace(&mut has_object_number, true) => {
            name.clone()
        }
        Some(object) => format!("{object}_{name}"),
        None => name.clone(),
    };
    header.cells.iter().enumerate().map(name).collect()
}
