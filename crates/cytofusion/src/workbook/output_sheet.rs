//! A table on its way to a sheet, and how large one may be.

use arrow::array::RecordBatch;

/// The most rows beneath its header, and the most columns, that a sheet holds.
pub(super) const MAX_ROWS: usize = 1_048_575;
pub(super) const MAX_COLUMNS: usize = 16_384;

pub(crate) struct OutputSheet {
    pub name: String,
    pub rows: RecordBatch,
    /// How the numbers of each column are shown, as Excel writes it. Empty to leave that to the spreadsheet.
    pub number_formats: Vec<&'static str>,
}

impl OutputSheet {
    pub fn new(name: &str, rows: RecordBatch) -> Self {
        Self { name: name.into(), rows, number_formats: Vec::new() }
    }
}
