//! Dose–response curves, of each readout and of the whole phenotype.

mod all_series;
mod fit;
mod phenotype;
mod series;
mod tables;
mod without_run;

pub(crate) use self::all_series::{CURVES, curve_tables};
pub use self::phenotype::PHENOTYPE;
pub use self::without_run::{Curves, curves_of_wells};
