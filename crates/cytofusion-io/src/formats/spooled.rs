//! Tables that are saved row by row, and so are parsed once into columns in the spool.

pub(super) mod chunks;
pub(super) mod plain;
pub(super) mod saved;
pub(super) mod table;
mod types;
pub(super) mod view;
