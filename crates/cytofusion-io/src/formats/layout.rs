//! Where the columns of a joined table come from.

use arrow::datatypes::Fields;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub fields: Fields,
    pub origins: Vec<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Constant(usize),
    Column { member: usize, column: usize },
}
