//! Where the columns of a joined table come from.

use arrow::datatypes::Fields;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct JoinLayout {
    pub fields: Fields,
    pub origins: Vec<JoinedColumn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum JoinedColumn {
    Constant(usize),
    Column { member: usize, column: usize },
}
