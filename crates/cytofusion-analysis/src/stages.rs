//! The stages of a run, and the tables that they make.

pub mod assay;
mod pipeline;
pub(crate) mod stage;

pub use self::pipeline::{StageResults, run_stages};
pub use self::stage::{AnyStage, RunScope, Stage, StageInputs, StageOutput};
use crate::quality::plate_patterns::PlatePatternStage;
use crate::quality::plate_qc::PlateQcStage;
use crate::quality::stability::StabilityStage;

/// Every stage, in any order: a stage runs as soon as the tables that it reads are there.
pub const STAGES: &[AnyStage] = &[
    AnyStage::of::<StabilityStage>(),
    AnyStage::of::<assay::AssayStage>(),
    AnyStage::of::<PlatePatternStage>(),
    AnyStage::of::<PlateQcStage>(),
];

/// Every table that a run may write.
pub fn table_names() -> Vec<&'static str> {
    let of_stages = STAGES.iter().flat_map(|stage| stage.writes).copied();
    cytofusion_store::tables::names().chain(of_stages).collect()
}
