//! Decides after each round of fitting which wells are quiet, that is, explained by the fit.

use itertools::Itertools;

use super::plate::Plate;
use crate::hits::method::MIN_INACTIVE_SHARE;
use crate::hits::sketch::{Scatter, Sketch};
use crate::hits::well::WellRole;
use crate::quantiles::{median, quantile};

/// The scatter is at least this, so that it can be divided by even when all wells are the same.
const MIN_SCATTER: f64 = 0.03;

/// The wells' residuals after a round of fitting, and which wells are quiet.
pub(super) struct Round {
    pub residuals: Vec<Sketch>,
    pub scatter: Scatter,
    pub control_scatter: Scatter,
    pub is_quiet: Vec<bool>,
}

impl Round {
    pub fn new(plate: &Plate, residuals: Vec<Sketch>, was_fitted: Option<&[bool]>) -> Self {
        let distances =
            residuals.iter().zip(&plate.precisions).map(|(one, weight)| one.square() * weight).collect_vec();
        let fitted = (0..residuals.len()).filter(|&well| was_fitted.is_some_and(|was_fitted| was_fitted[well]));
        let sets = [plate.pick(&residuals, plate.reference_role), fitted.map(|well| residuals[well]).collect()];
        let df = sets.iter().filter_map(|set| Sketch::degrees_of_freedom(set)).reduce(f64::max).unwrap_or(3.0);

        // A control is part of the centre that it is measured from, which understates its distance when controls are
        // few.
        let controls = plate.pick(&distances, WellRole::Control);
        let count = controls.len() as f64;
        let spare = (count - 1.0) / count;
        let of_controls = median(controls).filter(|_| spare > 0.0).map(|median| median / spare);
        let share = if of_controls.is_some() { MIN_INACTIVE_SHARE } else { 0.4 };
        let of_samples = quantile(plate.pick(&distances, WellRole::Sample), share);
        let of_samples = of_samples.filter(|_| plate.has_library || of_controls.is_none());
        let median = of_controls.into_iter().chain(of_samples).fold(MIN_SCATTER, f64::max);
        let scatter = Scatter { median, df };
        let at_most = of_controls.map_or(median, |own| own.max(MIN_SCATTER) * (1.0 + 3.0 / count.sqrt()));
        let control_scatter = Scatter { median: median.min(at_most), df };

        let is_quiet = |(well, &distance): (usize, &f64)| match plate.wells[well].role {
            WellRole::Control => distance < 2.0 * control_scatter.limit(),
            WellRole::Sample => {
                distance < scatter.limit() && (plate.has_library || plate.reference_role == WellRole::Sample)
            }
            WellRole::Bystander => false,
        };
        Self { is_quiet: distances.iter().enumerate().map(is_quiet).collect(), residuals, scatter, control_scatter }
    }
}
