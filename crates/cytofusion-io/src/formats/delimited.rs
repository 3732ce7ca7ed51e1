//! Tables saved as text: CSV and its kin.

mod blocks;
mod decimal;
pub(crate) mod find;
mod plain_rows;
mod sniff;
