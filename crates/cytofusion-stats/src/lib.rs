//! The mathematics of cytofusion, on plain slices.
//!
//! NaN and ±∞ are missing values everywhere: they are left out and never spoil a result.
//!
//! ```
//! use cytofusion_stats::{BinCount, Comparer, Reference, Values};
//!
//! let controls = [Values::F64(&[1.0, 2.0, 3.0, 4.0]), Values::F64(&[1.5, 2.5, 3.5, 4.5])];
//! let reference = Reference::fit(&controls, BinCount::try_from(2)?).expect("there are control cells");
//! let mut comparer = Comparer::default();
//! let well = comparer.compare(Values::F64(&[4.0, 9.0, f64::NAN]), Some(&reference)).expect("the well has values");
//! assert_eq!(well.bins.iter().map(|bin| bin.count).collect::<Vec<_>>(), [0, 2]);
//! # Ok::<(), cytofusion_stats::BinCountError>(())
//! ```

mod bin_count;
pub mod boosting;
mod chi_square;
mod comparison;
mod cutoffs;
mod edges;
pub mod enrichment;
pub mod fields;
pub mod hits;
mod kernel;
mod logistic;
pub mod multiple_testing;
mod neighbours;
mod normalisation;
pub mod outliers;
pub mod quality;
mod quantiles;
mod ranks;
mod reference;
mod significance;
mod spread;
mod stability;
mod subsample;
mod values;

pub use bin_count::{BinCount, BinCountError};
pub use chi_square::ChiSquare;
pub use comparison::{Comparer, Comparison, WellBin};
pub use cutoffs::{Bin, BinCounter, Cutoffs, CutoffsError};
pub use logistic::L1Logistic;
pub use neighbours::Directions;
pub use normalisation::Normalisation;
pub use quantiles::{median, median_of};
pub use ranks::mid_ranks;
pub use reference::{ControlBin, Reference};
pub use significance::SIGNIFICANCE_LEVEL;
pub use stability::Stability;
pub use subsample::evenly;
pub use values::Values;
