//! The one model of a screen's plates: position, baselines, failed wells and noise.
//!
//! It starts from [`WellValues`], and knows nothing of cells but their number.
//!
//! 1. [`PlateModel::fit`] looks at all measures together. It finds the inactive wells, the patterns of position that
//!    they show, and the wells that failed.
//! 2. [`Corrected::new`] applies that to any measures, whether a whole profile or one readout. It takes position out
//!    of them, and estimates their baselines and their noise.
//!
//! The model's modules share these words:
//!
//! - A *measure* is one column of the well values, such as a feature's shift or a readout.
//! - A *block* is the wells of one control group on one plate.
//! - A *family* is all doses of a compound, or all reagents of a gene.
//! - A *library* is the samples of a block that has so many families that some are presumed inactive.
//! - A *level* is a set of a block's wells that are fitted with one mean, such as its controls.
//! - A *sketch* is a well's profile folded into at most 32 numbers.
//!
//! `docs/methods.md` has the mathematics.

mod baselines;
mod block;
mod corrected;
mod correction;
mod doubts;
mod failed_wells;
mod fitting;
mod inactive;
mod method;
mod model;
mod noise;
mod position;
mod scale;
mod sketch;
mod survey;
mod values;
mod well;

pub use self::corrected::{Corrected, Deviation, LibraryShift};
pub use self::doubts::PositionDoubt;
pub use self::method::{Baselines, MIN_LIBRARY_FAMILIES, ModelOptions, PositionCorrection};
pub use self::model::PlateModel;
pub use self::position::{Pattern, Sides};
pub use self::sketch::Sketch;
pub use self::values::{Measure, StorageError, ValueStorage, WellValues};
pub use self::well::{Failure, ModelWell, WellRole};
