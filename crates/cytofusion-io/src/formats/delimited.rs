//! Tables saved as text: CSV and its kin. Workbooks and grids are turned into such text.

mod blocks;
mod converted;
mod decimal;
pub(crate) mod find;
mod grids;
mod header_row;
mod plain_rows;
mod sniff;
mod workbook_tables;
