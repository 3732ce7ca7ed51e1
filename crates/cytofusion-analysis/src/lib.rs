//! What is made of a screen's stored tables and of its cells: stability, hits, plate quality, profiles and phenotypes.
//!
//! This crate knows nothing of SQL, and so builds without DataFusion.

pub mod assay;
mod clusters;
mod column_names;
mod confusion;
mod doses;
pub mod evaluation;
pub mod phenotypes;
mod pipeline;
pub mod profiles;
mod quantity;
mod stage;
pub mod stages;
mod treatments;

pub use column_names::names_dose;
pub use doses::Doses;
pub use pipeline::{StageResults, run_stages};
pub use quantity::dose_in_micromolar;
pub use stage::{AnyStage, RunScope, Stage, StageInputs, StageOutput};
pub use treatments::{Treatments, joined_name};
