//! Tables that are saved row by row, and so are parsed once into columns. The columns are kept in the spool, a
//! temporary file that any thread can append to and read.

pub(super) mod chunks;
pub(super) mod plain;
pub(super) mod saved;
pub(super) mod table;
mod types;
pub(super) mod view;
