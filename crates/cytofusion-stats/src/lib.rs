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
//!
//! | Module | Its subject |
//! |---|---|
//! | `kernel`, `values`, `quantiles`, `moments` | The loops that every value passes through |
//! | `bin_count`, `cutoffs`, `edges`, `reference`, `comparison` | Percentile bins of the controls, and a well's cells in them |
//! | `chi_square`, `stability`, `bin_scores`, `rare_cells` | What a well's counts say of it |
//! | `outliers`, `fields` | Unusual cells, and bad fields of view |
//! | `plate_model` | Baselines, position, failed wells and noise |
//! | `hits`, `unlike_parts`, `multiple_testing`, `significance` | Testing wells, treatments and genes |
//! | `quality`, `control_effects` | Whether a plate and its controls worked |
//! | `dose_response`, `time_course` | Curves through doses and through time |
//! | `normalisation`, `redundancy`, `sphering`, `logistic` | Making profiles comparable, and choosing their columns |
//! | `neighbours`, `retrieval`, `clustering` | Comparing profiles |
//! | `boosting`, `enrichment` | Rules for a phenotype, and the wells that are enriched for it |
//! | `codes`, `ranks`, `rounding`, `spread`, `student`, `subsample` | Small tools |

mod bin_count;
mod bin_scores;
pub mod boosting;
mod chi_square;
pub mod clustering;
pub mod codes;
mod comparison;
pub mod control_effects;
mod cutoffs;
pub mod dose_response;
mod edges;
pub mod enrichment;
pub mod fields;
pub mod hits;
mod kernel;
mod logistic;
mod moments;
pub mod multiple_testing;
mod neighbours;
mod normalisation;
pub mod outliers;
pub mod plate_model;
pub mod quality;
mod quantiles;
mod ranks;
mod rare_cells;
pub mod redundancy;
mod reference;
pub mod retrieval;
pub mod rounding;
mod significance;
mod sphering;
mod spread;
mod stability;
mod student;
mod subsample;
mod time_course;
pub mod unlike_parts;
mod values;

pub use bin_count::{BinCount, BinCountError};
pub use bin_scores::{BinScores, FeatureCounts};
pub use chi_square::ChiSquare;
pub use comparison::{Comparer, Comparison, WellBin};
pub use cutoffs::{Bin, BinCounter, Cutoffs, CutoffsError};
pub use cytofusion_algebra::dot_products_f32;
pub use logistic::L1Logistic;
pub use moments::Moments;
pub use neighbours::{Directions, dot};
pub use normalisation::Normalisation;
pub use quantiles::{median, median_of, quantile};
pub use ranks::mid_ranks;
pub use rare_cells::RareCells;
pub use reference::{ControlBin, Reference};
pub use significance::{FALSE_DISCOVERY_RATE, SIGNIFICANCE_LEVEL};
pub use sphering::Sphere;
pub use stability::Stability;
pub use student::welch_p;
pub use subsample::{evenly, places_at_random};
pub use time_course::slope_and_area;
pub use values::Values;
