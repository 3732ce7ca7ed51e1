//! Removes the effects of position from one block's values.

use ndarray::Array1;

use super::block::{CONTROLS, LIBRARY, WellBlock};
use super::position::PositionFit;
use super::scale::Scale;
use super::values::{StorageError, WellValues};

/// A well may be inactive as a whole and active in one measure. So in a library's fit, a value's residual is capped at
/// this many mean absolute residuals, which is three standard deviations.
const MAX_RESIDUAL: f32 = 3.75;

/// The mean of a block's fitted controls and of its library's inactive wells; NaN in a measure that none of them has.
pub(super) struct Levels {
    pub controls: Array1<f32>,
    pub library: Array1<f32>,
    pub library_variances: Array1<f32>,
    /// What position had added to the distance from the controls to the library.
    pub removed: Array1<f32>,
}

pub(super) fn finite_or_zero(value: f32) -> f32 {
    if value.is_finite() { value } else { 0.0 }
}

/// Puts a block's values on their scales and takes position out of them.
pub(super) fn correct(
    block: &WellBlock,
    fit: &PositionFit,
    scales: Option<&Vec<Scale>>,
    values: &WellValues,
) -> Result<Levels, StorageError> {
    let mut rows = values.read(&block.wells)?;
    for (mut row, scales) in rows.outer_iter_mut().zip(scales.into_iter().cycle()) {
        row.iter_mut().zip(scales).for_each(|(value, scale)| *value = scale.apply((*value).into()) as f32);
    }
    let mut filled = rows.clone();
    let mut is_known = None;
    if !rows.iter().fold(true, |all, value| all & value.is_finite()) {
        let shares = fit.level_means(&rows.mapv(|value| f32::from(value.is_finite())));
        let means = (fit.level_means(&rows.mapv(finite_or_zero)) / &shares).mapv(finite_or_zero);
        for (mut row, &level) in filled.outer_iter_mut().zip(&block.levels) {
            row.zip_mut_with(&means.row(level), |value, &mean| *value = if value.is_finite() { *value } else { mean });
        }
        is_known = Some(shares.mapv(|share| if share > 0.0 { 1.0 } else { f32::NAN }));
    }
    let mut library_variances = Array1::zeros(rows.ncols());
    if block.has_library {
        let mut residuals = fit.residuals(&filled);
        let limits = fit.weights.dot(&residuals.mapv(f32::abs)) * (MAX_RESIDUAL / fit.weights.sum());
        for (row, residuals) in filled.outer_iter_mut().zip(residuals.outer_iter()) {
            ndarray::azip!((value in row, &residual in residuals, &limit in &limits) {
                *value += residual.max(-limit).min(limit) - residual;
            });
        }
        residuals.zip_mut_with(&limits, |residual, limit| *residual = residual.abs().min(*limit).powi(2));
        library_variances.assign(&fit.level_means(&residuals).row(LIBRARY));
    }
    let mut removed = Array1::zeros(rows.ncols());
    if !fit.patterns.is_empty() {
        let position = fit.clear_position_in(&filled, &library_variances);
        let of_levels = fit.level_means(&position);
        removed = &of_levels.row(LIBRARY) - &of_levels.row(CONTROLS);
        rows -= &position;
        filled -= &position;
    }
    if scales.is_some() || !fit.patterns.is_empty() {
        values.write(&block.wells, rows.as_slice().unwrap_or_default())?;
    }
    let mut means = fit.level_means(&filled);
    is_known.inspect(|is_known| means *= is_known);
    Ok(Levels {
        controls: means.row(CONTROLS).to_owned(),
        library: means.row(LIBRARY).to_owned(),
        library_variances,
        removed,
    })
}
