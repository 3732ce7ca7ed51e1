//! Reading users' files: tables with a row for each cell, and plate maps.
//!
//! [`Screen::open`] finds the files and learns which wells they hold. [`Screen::scan`] then streams
//! cells, and a [`WellOrder`] reads one feature at a time with each well's cells side by side.
//! [`import`] writes a screen as Parquet.
//!
//! | Module | Its subject |
//! |---|---|
//! | `files` | Finding the files that a user names, and telling whether each has arrived or has changed |
//! | `formats` | Each format of cells: Parquet, Arrow, text, SQLite and CellProfiler's exports |
//! | `source` | One table of cells, whatever its format |
//! | `keys` | Which plate, time point and well each row is of |
//! | `columns` | What a column's name and type say of it |
//! | `catalog` | The columns of all a screen's files together, and the choice of features among them |
//! | `platemap` | What is in each well |
//! | `screen` | The plates and wells of all the files: opening them, checking them, and reading their cells |
//! | `import` | Writing a screen as Parquet |
//! | `inputs` | The settings with which a screen is opened |
//! | `parquet_file`, `sheets`, `text` | What the formats share: Parquet, tables laid out by hand, and numbers as text |

mod catalog;
mod columns;
mod files;
mod formats;
mod import;
mod inputs;
mod keys;
pub mod parquet_file;
mod platemap;
mod screen;
mod sheets;
mod source;
mod text;

pub use catalog::cell_columns::{CellColumns, ColumnSource, is_key, well_keys};
pub use catalog::feature_choice::{FeatureChoice, pick_known_names, pick_names};
pub use catalog::{Catalog, CatalogColumn, ChannelColumns};
pub use columns::{
    Role, as_numbers, as_text, compile_known_names, find_name, plain_name, stacked, unused_name, with_values,
};
pub use files::arrival::awaited;
pub use files::discover::is_among_cells;
pub use files::paths::{MANIFEST, RESULTS_MARKER, file_stem_for};
pub use import::{Import, import};
pub use inputs::{CellChecks, Inputs, Reading};
pub use keys::plate_in_path::mentions;
pub use screen::checks::partial_plates::PartialPlates;
pub use screen::reading::fetch::CellId;
pub use screen::reading::fields::{Field, FieldKey};
pub use screen::reading::scan::CellBatch;
pub use screen::reading::well_order::{FeatureBuffer, WellOrder};
pub use screen::stored_plates::StoredPlate;
pub use screen::{CellFilter, Faults, Part, Plate, PlateWell, Screen, UnreadableFile, WellColumn};
pub use sheets::workbook::WORKBOOK_AUTHOR;
pub use source::runs::{Run, first_run_length};
pub use source::stats::{ImportStats, ObjectStats};
pub use source::{Held, Source, SourceInfo};
pub use text::{as_plain_text, from_plain_text, read_table};
