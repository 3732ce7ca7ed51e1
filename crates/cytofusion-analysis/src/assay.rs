//! An assay in the biologist's own terms: one number for each well, against its controls and its dose.

mod curves;
mod phenotype;
mod readout;
mod shifts;
mod well_table;
mod wells;

pub(crate) use self::curves::curve_tables;
pub(crate) use self::readout::{Readout, Tested};
pub(crate) use self::shifts::{Shifts, add};
pub use self::well_table::{Curves, curves_of_wells};
pub(crate) use self::wells::{Assay, AssaySettings, WELL_STATUS, WellStatus};

/// The readouts that every assay has, whose names no other may take.
pub const CELLS: &str = readout::CELLS;
pub const PHENOTYPE: &str = curves::PHENOTYPE;
