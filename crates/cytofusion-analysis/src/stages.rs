//! The stages of a run, and the tables that they make.

pub mod assay;
mod control_flags;
pub mod flags;
pub mod hits;
mod measures;
mod plate_patterns;
pub mod plate_qc;
mod positive_controls;
mod readouts;
mod replicate_flags;
mod rescue;
mod signal_flags;
pub mod stability;

use crate::stage::AnyStage;

/// Every stage, in any order: a stage runs as soon as the tables that it reads are there.
pub const STAGES: &[AnyStage] = &[
    AnyStage::of::<stability::StabilityStage>(),
    AnyStage::of::<assay::AssayStage>(),
    AnyStage::of::<plate_patterns::PlatePatternStage>(),
    AnyStage::of::<plate_qc::PlateQcStage>(),
];

/// Every table that a run may write.
pub fn table_names() -> Vec<&'static str> {
    let of_stages = STAGES.iter().flat_map(|stage| stage.writes).copied();
    cytofusion_store::tables::names().chain(of_stages).collect()
}
