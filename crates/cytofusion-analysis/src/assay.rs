//! One analysis for cells and wells. Each well's values are measured, the plate model is fitted to them, and hits,
//! readouts and curves are all judged by that one model.

mod blanks;
mod cell_counts;
mod count_reader;
mod curves;
mod divisions;
mod families;
mod fitted;
mod flat;
mod layout;
mod measured;
mod phenotype;
mod plate_profiles;
mod profiles;
mod readout;
mod settings;
mod storage;
mod tested;
mod verdicts;
mod well_table;

pub(crate) use self::count_reader::CountReader;
pub(crate) use self::curves::{CURVES, curve_tables};
pub(crate) use self::divisions::{columns_followed, pooling_reason};
pub(crate) use self::fitted::Assay;
pub(crate) use self::layout::Layout;
pub(crate) use self::measured::Measured;
pub(crate) use self::plate_profiles::{Profiles, add};
pub(crate) use self::readout::{MAX_UNNAMED_READOUTS, Readout};
pub use self::settings::AssaySettings;
pub(crate) use self::storage::{Room, from_storage};
pub(crate) use self::tested::Tested;
pub(crate) use self::verdicts::{Verdict, Verdicts};
pub use self::well_table::{Curves, curves_of_wells};

/// The readouts that every assay has, whose names no other may take.
pub const CELLS: &str = readout::CELLS;
pub const PHENOTYPE: &str = phenotype::PHENOTYPE;
