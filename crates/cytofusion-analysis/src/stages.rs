//! The stages of a run, one to a file.

mod curves;
pub mod hits;
mod measures;
mod plate_patterns;
mod plate_qc;
mod readouts;
mod rescue;
pub mod stability;

use crate::stage::AnyStage;

/// Every stage, in any order: a stage runs as soon as the tables that it reads are there.
pub const STAGES: &[AnyStage] = &[
    AnyStage::of::<stability::StabilityStage>(),
    AnyStage::of::<hits::HitStage>(),
    AnyStage::of::<plate_patterns::PlatePatternStage>(),
    AnyStage::of::<plate_qc::PlateQcStage>(),
    AnyStage::of::<readouts::ReadoutStage>(),
    AnyStage::of::<curves::CurveStage>(),
    AnyStage::of::<rescue::RescueStage>(),
];

/// Every table that a run may write.
pub fn table_names() -> Vec<&'static str> {
    let of_stages = STAGES.iter().flat_map(|stage| stage.writes).copied();
    cytofusion_store::tables::names().chain(of_stages).collect()
}
