//! A small table as rows of text, before anything is known of its shape.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use crate::discover::{FileKind, has_extension, stem};
use crate::parquet_file::Footers;
use crate::spool::Spool;
use crate::text::{self, Mark};
use crate::{Error, Result, Source, as_text};

/// How far down a header is looked for.
pub(super) const TITLE_ROWS: usize = 100;

/// A million wells with twenty columns.
pub(super) const MAX_VALUES: usize = 20_000_000;

pub(super) struct Sheet {
    /// Without the blank ones.
    pub rows: Vec<Row>,
    /// The file's name without its extension.
    pub file: String,
    /// Its name, if it is in a workbook.
    pub tab: Option<String>,
    /// Semicolons separate where commas are decimal.
    pub mark: Option<Mark>,
}

pub(super) struct Row {
    pub line: usize,
    cells: Vec<String>,
}

impl Sheet {
    /// To follow a line's number.
    pub fn origin(&self) -> String {
        self.tab.as_ref().map_or(String::new(), |tab| format!(" of sheet {tab}"))
    }

    /// To start a message.
    pub fn prefix(&self) -> String {
        self.tab.as_ref().map_or(String::new(), |tab| format!("sheet {tab}: "))
    }
}

impl Row {
    pub fn new<'a>(line: usize, cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        Some(Self { line, cells: text::filled_cells(cells)? })
    }

    /// Up to the last one that is not blank.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.cells.iter().map(String::as_str)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The sheets of a workbook; or one for each separator that a text file may have.
pub(super) fn read(path: &Path) -> Result<Vec<Sheet>> {
    let sheet = |rows, tab, mark| Sheet { rows, file: stem(path), tab, mark };
    if has_extension(path, &["xlsx", "xlsm"]) {
        return Ok(super::workbook::read(path)?.into_iter().map(|(tab, rows)| sheet(rows, Some(tab), None)).collect());
    } else if has_extension(path, &["xls", "xlsb", "ods", "numbers"]) {
        return Err(
            Error::cannot_read(path, "this kind of workbook is not read").detail("save it as .xlsx or as CSV UTF-8")
        );
    } else if FileKind::of(path) == FileKind::Parquet {
        return Ok(vec![sheet(parquet_rows(path)?, None, None)]);
    }
    let content = text::read_text(path)?;
    let reading = |separator: u8| {
        let mut rows = Vec::new();
        for record in text::rows(content.as_bytes(), separator).into_records() {
            let record = record.map_err(|error| Error::cannot_read(path, error))?;
            rows.extend(Row::new(text::line_of(record.as_byte_record(), content.as_bytes()) as usize, record.iter()));
        }
        Ok(sheet(rows, None, (separator == b';').then_some(Mark::Comma)))
    };
    text::separators_in(&content).map(reading).collect()
}

pub(super) fn too_large(path: &Path) -> Error {
    Error::cannot_read(path, format!("it has over {MAX_VALUES} values, the limit for a plate map"))
        .detail("check that it is the right file, and not a table of cells")
}

fn parquet_rows(path: &Path) -> Result<Vec<Row>> {
    let file = Source::of_parquet(Footers::new(Arc::new(Spool::new(std::env::temp_dir())), None).open(path)?);
    if file.row_group_rows.iter().sum::<usize>().saturating_mul(file.fields.len()) > MAX_VALUES {
        return Err(too_large(path));
    }
    let columns = file.fields.iter().positions(|field| !field.name().starts_with("__index_level_")).collect_vec();
    let mut rows = Vec::from_iter(Row::new(1, columns.iter().map(|&column| file.fields[column].name().as_str())));
    for batch in file.read(&columns, &[], &(0..file.row_group_rows.len()).collect_vec())? {
        let (count, arrays) = batch?;
        let texts: Vec<_> =
            arrays.iter().map(|array| as_text(array)).try_collect().map_err(|error| Error::cannot_read(path, error))?;
        let mut values = texts.iter().map(|text| text.iter()).collect_vec();
        for _ in 0..count {
            rows.extend(Row::new(
                rows.len() + 1,
                values.iter_mut().map(|column| column.next().flatten().unwrap_or("")),
            ));
        }
    }
    Ok(rows)
}
