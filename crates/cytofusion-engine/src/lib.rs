//! The DataFusion operators, tables and functions of cytofusion, and the incremental plan of a run.
//!
//! [`run`] analyses a screen into a results folder; a [`sql::Session`] queries cells and results.

mod archived;
mod cell_export;
mod class_of;
mod context;
mod control_percentiles;
mod datafusion_setup;
mod design;
mod dialect;
mod error;
mod examples;
mod formulas;
mod functions;
mod inspect;
mod open_screen;
mod operator;
mod outliers;
mod predicate;
pub mod remote;
mod run;
mod segmentation;
pub mod sql;
mod well_columns;
mod well_table;
mod where_predicate;
mod wire;

pub use cell_export::{CellExport, CellExportOptions, export_cells};
pub use context::{PendingResults, RunContext};
pub use error::from_datafusion;
pub use examples::examples_by;
pub use inspect::{Inspection, inspect};
pub use open_screen::OpenScreen;
pub use outliers::OutlierModel;
pub use run::{ScoreSummary, Summary, run, score};
pub use well_table::{open_dose_table, open_well_table};
