//! A small table as rows of text, before anything is known of its shape.

use std::path::Path;

use crate::{Error, Result, text};

/// Enough to get past a title and to show the separator.
const OPENING_LINES: usize = 200;

pub(super) struct Sheet {
    /// Without the blank ones.
    pub rows: Vec<Row>,
    /// Semicolons separate where commas are decimal.
    pub expect_decimal_comma: bool,
}

pub(super) struct Row {
    pub line: usize,
    cells: Vec<String>,
}

impl Row {
    fn new<'a>(line: usize, cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut cells: Vec<String> = cells.map(|cell| cell.trim().into()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some(Self { line, cells })
    }

    /// Up to the last one that is not blank.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.cells.iter().map(String::as_str)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The ways to read a file: one for each separator that it may have.
pub(super) fn readings(path: &Path) -> Result<Vec<Sheet>> {
    let content = text::read_text(path)?;
    let occurs = |separator: &u8| content.lines().take(OPENING_LINES).any(|line| line.as_bytes().contains(separator));
    let sheet = |separator: u8| {
        let mut rows = Vec::new();
        for record in text::rows(content.as_bytes(), separator).into_records() {
            let record = record.map_err(|error| Error::cannot_read(path, error))?;
            rows.extend(Row::new(record.position().map_or(0, |at| at.line() as usize), record.iter()));
        }
        Ok(Sheet { rows, expect_decimal_comma: separator == b';' })
    };
    text::SEPARATORS.into_iter().filter(|separator| *separator == b',' || occurs(separator)).map(sheet).collect()
}
