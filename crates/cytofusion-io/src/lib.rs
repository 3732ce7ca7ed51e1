//! Reading users' files: tables with a row for each cell, and plate maps.
//!
//! [`Screen::open`] finds the files and learns which wells they hold. [`Screen::scan`] then streams
//! cells, and a [`WellOrder`] reads one feature at a time with each well's cells side by side.
//! [`import`] writes a screen as Parquet.

mod arrival;
mod catalog;
mod cell_columns;
mod cell_file;
mod columns;
mod discover;
mod feature_choice;
mod fields;
mod file_version;
mod formats;
mod import;
mod import_stats;
mod inputs;
mod key_reader;
mod keys;
mod on_demand;
mod opening;
pub mod parquet_file;
mod path_plates;
mod paths;
mod platemap;
mod runs;
mod screen;
mod sheets;
mod source;
mod text;
mod well_in_name;
mod well_order;

pub use arrival::awaited;
pub use catalog::{Catalog, CatalogColumn, ChannelColumns};
pub use cell_columns::{CellColumns, ColumnSource, is_key, well_keys};
pub use columns::{
    Role, as_numbers, as_text, compile_known_names, find_name, plain_name, stacked, unused_name, with_values,
};
pub use discover::is_among_cells;
pub use feature_choice::{FeatureChoice, pick_known_names, pick_names};
pub use fields::{Field, FieldKey};
pub use import::{Import, import};
pub use import_stats::{ImportStats, ObjectStats};
pub use inputs::{CellChecks, Inputs, Reading};
pub use path_plates::mentions;
pub use paths::{MANIFEST, RESULTS_MARKER, file_stem_for};
pub use runs::{Run, first_run_length};
pub use screen::fetch::CellId;
pub use screen::partial_plates::PartialPlates;
pub use screen::scan::CellBatch;
pub use screen::stored_plates::StoredPlate;
pub use screen::{CellFilter, Faults, Part, Plate, PlateWell, Screen, UnreadableFile, WellColumn};
pub use sheets::workbook::WORKBOOK_AUTHOR;
pub use source::{Held, Source, SourceInfo};
pub use text::{as_plain_text, from_plain_text, read_table};
pub use well_order::{FeatureBuffer, WellOrder};
