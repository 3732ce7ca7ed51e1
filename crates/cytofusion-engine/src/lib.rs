//! The binning operator, the SQL functions and the results store of cytofusion.
//!
//! [`run`] analyses a screen into a results folder; [`sql::session`] queries cells and results.
//! Both are called within a Tokio runtime, and do their arithmetic on Rayon's global pool.

mod analysis;
mod cell_columns;
mod conclusion;
mod design;
mod error;
pub mod evaluation;
pub mod functions;
mod hits;
mod inspect;
mod operator;
mod outliers;
pub mod phenotypes;
mod predicate;
pub mod profiles;
mod progress;
mod quality;
mod run;
pub mod sql;
mod store;
mod stored;
mod tables;
mod treatments;
mod well_columns;
mod workers;

pub use analysis::{Analysis, ReferenceWells};
pub use conclusion::{Draft, Means};
pub use cytofusion_screen::{Error, ErrorKind, Result};
pub use cytofusion_stats::hits::{FALSE_DISCOVERY_RATE, SelfCheck, Verdict};
pub use cytofusion_stats::{BinCount, Normalisation};
pub use error::from_datafusion;
pub use hits::HitSummary;
pub use inspect::{Inspection, inspect};
pub use operator::remote;
pub use outliers::OutlierModel;
pub use progress::Progress;
pub use run::{Summary, run};
pub use store::has_results;
