//! Where a layout cannot tell an active treatment from the position of its wells.

use cytofusion_core::{Config, Resources, Result, Warning, counted};
use cytofusion_stats::plate_model::PositionDoubt;

use super::matrix::Matrix;
use super::source::ProfileSource;
use crate::assay::{Assay, AssaySettings, Measured, Room};
use crate::design::treatments::Treatments;

/// For each of the `treatments` that `is_active`, why that may be due to position.
pub(super) fn position_doubts(
    source: &ProfileSource,
    matrix: &Matrix,
    treatments: &Treatments,
    is_active: &[bool],
    columns: &[String],
    resources: &Resources,
) -> Result<Vec<Option<PositionDoubt>>> {
    // The ranking corrects nothing and has only the controls to go by, so the model must see the wells as it does.
    let config = Config { treatment: source.treatment_or(columns).to_vec(), no_corrections: true, ..Config::default() };
    let settings = AssaySettings::of(&config);
    let room = Room { scratch: std::env::temp_dir(), resources };
    let measured = Measured::of_matrix(source.wells(), matrix, &source.cell_counts, &settings, &room)?;
    let model = Assay::fit(source.wells(), &settings, measured)?.0.model;
    Ok(treatments.wells.iter().zip(is_active).map(|(wells, &is)| model.position_doubt(wells, is)).collect())
}

pub(super) fn position_warning(doubts: &[Option<PositionDoubt>], is_active: &[bool]) -> Option<Warning> {
    let first = doubts.iter().flatten().next()?;
    let doubted = doubts.iter().flatten().count();
    let active = is_active.iter().filter(|&&is| is).count();
    let headline =
        format!("position cannot be told from treatment in {doubted} of {}", counted(active, "active treatment"));
    let remedy = "the column remark says why of each; confirm them at other positions, with controls beside them";
    Some(Warning::new(headline).detail(first.describe()).detail(remedy))
}
