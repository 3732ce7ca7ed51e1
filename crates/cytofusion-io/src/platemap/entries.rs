//! The tables and grids of a plate map, as they were written.

use cytofusion_core::Well;

use crate::text::Mark;

/// One table or grid as it was written.
#[derive(Clone)]
pub(super) struct Entries {
    /// For messages: empty, or such as ` of sheet Doses`.
    pub origin: String,
    pub names: Vec<String>,
    pub rows: Vec<Entry>,
    /// Settles how `1,250` is read.
    pub mark: Option<Mark>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub plate: Option<String>,
    pub well: Well,
    pub line: usize,
    /// One for each name; empty when blank.
    pub values: Vec<String>,
}
