//! A small table as rows of text, before anything is known of its shape.

use std::path::Path;

use cytofusion_core::Error;

use crate::text::{self, Mark};

/// How far down a header is looked for.
pub(super) const TITLE_ROWS: usize = 100;

/// The limit on a plate map: a million wells with twenty columns.
pub(super) const MAX_VALUES: usize = 20_000_000;

pub(super) struct Sheet {
    /// The rows that are not blank.
    pub rows: Vec<Row>,
    /// The file's name without its extension.
    pub file: String,
    /// The sheet's name, if it is in a workbook.
    pub tab: Option<String>,
    /// The decimal mark that the separator implies: semicolons separate where commas are decimal.
    pub mark: Option<Mark>,
}

pub(super) struct Row {
    pub line: usize,
    cells: Vec<String>,
}

impl Sheet {
    /// The words that name the sheet after a line's number in a message.
    pub fn origin(&self) -> String {
        self.tab.as_ref().map_or(String::new(), |tab| format!(" of sheet {tab}"))
    }

    /// The words that name the sheet at the start of a message.
    pub fn prefix(&self) -> String {
        self.tab.as_ref().map_or(String::new(), |tab| format!("sheet {tab}: "))
    }
}

impl Row {
    pub fn new<'a>(line: usize, cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        Some(Self { line, cells: text::filled_cells(cells)? })
    }

    /// The values, up to the last that is not blank.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.cells.iter().map(String::as_str)
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

pub(super) fn too_large(path: &Path) -> Error {
    Error::cannot_read(path, format!("it has over {MAX_VALUES} values, the limit for a plate map"))
        .detail("check that it is the right file, and not a table of cells")
}
