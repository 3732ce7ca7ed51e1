//! A small table as rows of text, before anything is known of its shape.

use std::borrow::Cow;
use std::path::Path;

use cytofusion_core::{Error, Result, counted};

use crate::files::paths::stem_without;
use crate::text::{self, Mark, TEXT_EXTENSIONS};

/// How far down a header is looked for.
pub(crate) const TITLE_ROWS: usize = 100;

/// The limit on a plate map or a workbook: a million rows with twenty columns.
pub(crate) const MAX_VALUES: usize = 20_000_000;

#[derive(Default)]
pub(crate) struct Sheet {
    /// The rows that are not blank.
    pub rows: Vec<SheetRow>,
    /// The file's name without its extension.
    pub file: String,
    /// The sheet's name, if it is in a workbook.
    pub tab: Option<String>,
    /// The decimal mark that the separator implies: semicolons separate where commas are decimal.
    pub mark: Option<Mark>,
    /// How many of its formulas were saved without their results.
    pub formulas_without_values: usize,
}

pub(crate) struct SheetRow {
    pub line: usize,
    /// The values end to end, which takes a quarter of the memory that a string for each would.
    text: String,
    ends: Vec<usize>,
}

impl Sheet {
    /// A sheet for each separator that `content`, the text of the file at `path`, may have.
    pub fn readings(path: &Path, content: &str) -> Result<Vec<Self>> {
        // Lines are counted by their line feeds, which old Macs do not write.
        let content = &*if content.contains('\n') { Cow::from(content) } else { content.replace('\r', "\n").into() };
        let reading = |separator: u8| {
            let mut rows = Vec::new();
            for record in text::rows(content.as_bytes(), separator).into_records() {
                let record = record.map_err(|error| Error::cannot_read(path, error))?;
                let line = text::line_of(record.as_byte_record(), content.as_bytes());
                rows.extend(SheetRow::new(line as usize, record.iter()));
            }
            let mark = (separator == b';').then_some(Mark::Comma);
            Ok(Self { rows, file: stem_without(path, TEXT_EXTENSIONS), mark, ..Self::default() })
        };
        text::separators_in(content).map(reading).collect()
    }

    /// The words that name the sheet after a line's number in a message.
    pub fn origin(&self) -> String {
        self.tab.as_ref().map_or(String::new(), |tab| format!(" of sheet {tab}"))
    }

    /// The error for a fault of this sheet, in the file at `path`.
    pub fn fault(&self, path: &Path, cause: impl std::fmt::Display) -> Error {
        let prefix = self.tab.as_ref().map_or(String::new(), |tab| format!("sheet {tab}: "));
        Error::cannot_read(path, format!("{prefix}{cause}"))
    }

    /// Refuses a sheet of which only a part could be read.
    pub fn check_formulas(&self, path: &Path) -> Result<()> {
        if self.formulas_without_values == 0 {
            return Ok(());
        }
        let formulas = counted(self.formulas_without_values, "formula");
        Err(self
            .fault(path, format!("it has {formulas} without values, as when a script has saved it"))
            .detail("open the workbook in Excel and save it, or write values in place of the formulas"))
    }
}

impl SheetRow {
    /// A row of `cells` at `line`; `None` if all the values are blank.
    pub fn new<'a>(line: usize, cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut row = Self { line, text: String::new(), ends: Vec::new() };
        for cell in cells {
            row.text.push_str(cell.trim());
            row.ends.push(row.text.len());
        }
        row.ends.truncate(row.ends.partition_point(|&end| end < row.text.len()) + 1);
        Some(row).filter(|row| !row.text.is_empty())
    }

    /// The values, up to the last that is not blank.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.ends.len()).map(|column| self.cell(column))
    }

    pub fn cell(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        &self.text[column.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    /// The number of values that are not blank.
    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }
}

pub(crate) fn too_large(path: &Path) -> Error {
    Error::cannot_read(path, format!("it has over {MAX_VALUES} values, the limit for a plate map or a workbook"))
        .detail("check that it is the right file; save a table of so many cells as CSV or Parquet")
}
