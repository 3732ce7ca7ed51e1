//! The tables and grids of a file, as they were written.

use cytofusion_core::Well;

use crate::text::Mark;

/// One table or grid as it was written.
#[derive(Clone)]
pub(crate) struct SheetEntries {
    /// What follows a line's number in a message: nothing, or such as ` of sheet Doses`.
    pub origin: String,
    pub names: Vec<String>,
    pub rows: Vec<Entry>,
    /// The decimal mark, which settles how `1,250` is read.
    pub mark: Option<Mark>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub plate: Option<String>,
    pub well: Well,
    pub line: usize,
    /// A value for each of the table's names, empty where the file is blank.
    pub values: Vec<String>,
}
