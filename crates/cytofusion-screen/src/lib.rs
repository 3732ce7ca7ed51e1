//! What an image-based screen is: plates, wells, plate maps, and tables with a row for each cell.
//!
//! [`Screen::open`] finds the files and learns which wells they hold. [`Screen::scan`] then streams
//! cells, and a [`WellOrder`] reads one feature at a time with each well's cells side by side.
//! [`import`] writes a screen as Parquet.

mod arrival;
pub mod bucket;
mod cell_file;
mod columns;
mod discover;
mod error;
mod fields;
mod import;
mod keys;
mod memo;
mod parquet_file;
mod path_plates;
mod plate;
mod platemap;
mod screen;
mod source;
mod spool;
mod text;
mod well;
mod well_order;

pub use arrival::Arrival;
pub use columns::{
    Catalog, Column, FeatureChoice, Role, as_numbers, as_text, find_name, plain_name, unused_name, with_values,
};
pub use discover::RESULTS_MARKER;
pub use error::{Error, ErrorKind, Result, counted, first_few, is_decoding};
pub use fields::{Field, FieldKey};
pub use import::{Import, import};
pub use keys::KeyChoice;
pub use memo::{Memo, fingerprint};
pub use parquet_file::Prefetched;
pub use path_plates::{PlateFrom, file_stem_for, mentions};
pub use plate::PlateId;
pub use screen::{CellBatch, CellFilter, CellId, Inputs, Part, Plate, PlateWell, Screen, UnreadableFile, WellColumn};
pub use source::{Account, ObjectAccount, Source, Stamp};
pub use spool::Spool;
pub use text::{as_plain_text, from_plain_text, read_table, read_text, replace_file};
pub use well::{Well, WellError};
pub use well_order::{FeatureBuffer, WellOrder};
