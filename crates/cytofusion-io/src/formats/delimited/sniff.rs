//! Finding the separator and the header of a table of cells.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use cytofusion_core::{Error, Result, TextEncoding, is_gzipped, not_utf8, open_text, read_text_in, unreadable_text};
use itertools::Itertools;

use super::blocks::{HEAD_BYTES, MAX_ROW_BYTES, TextLayout, UNNAMED};
use super::converted::{ConvertedText, TextWriter};
use super::grids::{self, measured_grids};
use super::header_row::HeaderRow;
use super::workbook_tables;
use crate::files::paths::{has_extension, stem_without};
use crate::formats::context::FormatContext;
use crate::formats::header::Header;
use crate::formats::spooled::saved::SavedTable;
use crate::formats::unread::refuse_unread_format;
use crate::sheets::sheet::{Sheet, SheetRow, TITLE_ROWS};
use crate::sheets::workbook::is_workbook;
use crate::text::{self, TEXT_EXTENSIONS};

/// The lines of a Harmony preamble that become columns. The others identify the instrument.
const FACTS: [&str; 4] = ["Plate Name", "Measurement", "Evaluation", "Population"];

/// The first rows that are not blank, as they come out when a text is split at one possible separator.
struct SeparatorTrial {
    separator: u8,
    sheet: Sheet,
    /// The byte at which each row ends.
    ends: Vec<u64>,
}

pub(crate) fn sniff(path: &Path, context: &FormatContext) -> Result<SavedTable> {
    if is_workbook(path) {
        return converted_table(path, &workbook_tables::as_text(path, context)?, context);
    } else if !has_extension(path, TEXT_EXTENSIONS) {
        refuse_unread_format(path)?;
    }
    let encoding = context.inputs.config.encoding;
    let keys = &context.inputs.keys;
    let head = head(path, open_text(path, encoding)?)?;
    let readings = text::separators_in(&head).map(|separator| SeparatorTrial::of(&head, separator)).collect_vec();
    if readings.iter().any(|reading| measured_grids(&reading.sheet, keys).is_some()) {
        let sheets = Sheet::readings(path, &read_text_in(path, encoding)?)?;
        let grids = sheets.iter().filter_map(|sheet| measured_grids(sheet, keys)).max_by_key(Vec::len);
        return converted_table(path, &grids::as_text(path, grids.as_slice(), context)?, context);
    }
    let layout = TextLayout { encoding, mark_bytes: mark_bytes(path, encoding, &head), ..TextLayout::default() };
    table(path, &readings, layout, context)
}

fn converted_table(path: &Path, text: &[u8], context: &FormatContext) -> Result<SavedTable> {
    let reading = SeparatorTrial::of(&head(path, text)?, TextWriter::SEPARATOR);
    let converted = Some(ConvertedText::new(text, &context.spool)?);
    table(path, &[reading], TextLayout { converted, ..TextLayout::default() }, context)
}

/// The table under the likeliest header of any of the `readings`, which completes its `layout`.
fn table(path: &Path, readings: &[SeparatorTrial], layout: TextLayout, context: &FormatContext) -> Result<SavedTable> {
    let table = |names, facts, rows| SavedTable {
        path: path.into(),
        name: stem_without(path, TEXT_EXTENSIONS),
        label: path.display().to_string(),
        header: context.headers.intern(Header::new(names)),
        facts,
        rows,
        combines_objects: false,
    };
    if readings.iter().any(|reading| reading.ends.is_empty()) {
        return Ok(table(Vec::new(), Vec::new(), None));
    }

    let keys = &context.inputs.keys;
    let found = readings.iter().filter_map(|reading| Some((HeaderRow::find(&reading.sheet.rows, keys)?, reading)));
    let Some((header, reading)) = found.max_by_key(|(header, _)| *header) else {
        return Err(
            Error::cannot_read(path, "it has no header").detail("add a row above the values that names the columns")
        );
    };
    let rows = &reading.sheet.rows;
    let header_bytes = reading.ends[header.last_place(rows, keys)];
    let layout = TextLayout { separator: reading.separator, header_bytes, ..layout };
    let above = &rows[..header.place()];
    let header = &rows[header.place()];
    let has_preamble = above.iter().any(|row| row.cell(0).eq_ignore_ascii_case("[Data]"));
    let facts = if has_preamble { facts(above) } else { Vec::new() };
    let objects = object_row(above.last(), header);
    let combines_objects = objects
        .is_some_and(|objects| objects.cells().filter(|name| !name.eq_ignore_ascii_case("Image")).unique().count() > 1);
    Ok(SavedTable { combines_objects, ..table(names(objects, header), facts, Some(Arc::new(layout))) })
}

/// The length of the file's byte-order mark, if what follows is its text byte for byte and so can be read from
/// anywhere.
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
fn head(path: &Path, text: impl Read) -> Result<String> {
    let mut file = BufReader::new(text.take(MAX_ROW_BYTES as u64));
    let mut bytes = Vec::new();
    let mut more_lines = 4;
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
    refuse_unread_format(path).err().unwrap_or_else(|| {
        Error::cannot_read(path, "it is not Parquet, SQLite, Arrow, a workbook or a table in UTF-8 text")
            .detail("if it is gzipped, add .gz to its name, and unpack any other archive;")
            .detail("if it is text in another encoding, name that, as in --encoding utf-16le")
    })
}

impl SeparatorTrial {
    fn of(head: &str, separator: u8) -> Self {
        let mut reader = text::rows(head.as_bytes(), separator);
        let mut record = csv::StringRecord::new();
        let mut reading = Self { separator, sheet: Sheet::default(), ends: Vec::new() };
        while reading.ends.len() < TITLE_ROWS && reader.read_record(&mut record).unwrap_or(false) {
            if let Some(row) = SheetRow::new(reader.position().record() as usize, record.iter()) {
                reading.sheet.rows.push(row);
                reading.ends.push(reader.position().byte());
            }
        }
        reading
    }
}

fn facts(preamble: &[SheetRow]) -> Vec<(String, String)> {
    let fact = |name: &&str| {
        let row = preamble.iter().find(|row| row.cell(0).eq_ignore_ascii_case(name))?;
        Some((name.to_string(), row.cells().nth(1)?.to_owned()))
    };
    FACTS.iter().filter_map(fact).collect()
}

/// CellProfiler heads a table of several objects with two rows: the object, then the measurement.
fn object_row<'a>(above: Option<&'a SheetRow>, header: &SheetRow) -> Option<&'a SheetRow> {
    above.filter(|objects| {
        objects.cells().len() == header.cells().len() && !objects.cells().all_unique() && header.cells().any(is_key)
    })
}

fn is_key(name: &str) -> bool {
    ["ImageNumber", "ObjectNumber"].iter().any(|key| name.eq_ignore_ascii_case(key))
}

/// The columns' names, each after that of its object if the table has a row of `objects`.
fn names(objects: Option<&SheetRow>, header: &SheetRow) -> Vec<String> {
    let mut has_object_number = false;
    let name = |(column, name): (usize, &str)| match objects.map(|objects| objects.cell(column)) {
        _ if name.is_empty() => format!("{UNNAMED}{column}"),
        Some(object) if object.eq_ignore_ascii_case("Image") && (is_key(name) || name.starts_with("Metadata_")) => {
            name.into()
        }
        Some(_) if name.eq_ignore_ascii_case("ObjectNumber") && !std::mem::replace(&mut has_object_number, true) => {
            name.into()
        }
        Some(object) => format!("{object}_{name}"),
        None => name.into(),
    };
    header.cells().enumerate().map(name).collect()
}
