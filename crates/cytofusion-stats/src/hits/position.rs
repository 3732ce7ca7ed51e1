//! Finds the patterns of position that a plate shows, and subtracts them.
//!
//! Active wells would bend the fit, so it takes turns: patterns are fitted to the quiet wells, and the
//! quiet wells are those that the fit explains. The search works on sketches, and only the last fit on profiles.

mod basis;
mod pattern;
mod plate;
mod regions;
mod selection;

use itertools::Itertools;
use ndarray::{Array2, Axis};

use self::basis::Basis;
use self::pattern::Shapes;
pub use self::pattern::{Pattern, Sides};
pub(super) use self::plate::Plate;
use self::selection::Selection;
use super::profile::Profiles;
use super::sketch::{Scatter, Sketch};
use super::{PositionCorrection, Role};
use crate::median;
use crate::quantiles::quantile;

const MAX_ROUNDS: usize = 10;

/// At least this share of a library is taken to be inactive.
pub(super) const MIN_INACTIVE_SHARE: f64 = 0.15;

/// Wells that are all the same still have this scatter, so that it can be divided by.
const MIN_SCATTER: f64 = 0.03;

/// In the last fit, a value counts as at most this many standard deviations from the fit before.
const MAX_RESIDUAL: f32 = 3.0;

pub(super) struct Corrected {
    pub sketches: Vec<Sketch>,
    /// Of the controls' sketches, or of the quiet samples' if there are no controls.
    pub centre: Sketch,
    /// Of the inactive wells, and of the controls alone.
    pub scatter: Scatter,
    pub control_scatter: Scatter,
    pub patterns: Vec<Pattern>,
    /// For each well, a local pattern that covers it and that no control confirms.
    pub unconfirmed: Vec<Option<Pattern>>,
}

/// How the wells stand after a round of fitting.
struct Round {
    residuals: Vec<Sketch>,
    scatter: Scatter,
    control_scatter: Scatter,
    is_quiet: Vec<bool>,
}

pub(super) fn correct(plate: &Plate, profiles: &mut Profiles, correction: PositionCorrection) -> Corrected {
    let mut sketches = Sketch::of_columns(&profiles.values, &plate.scales);
    let searched = plate.values_to_search(&sketches, profiles);
    let shapes = Shapes::new(if correction == PositionCorrection::Never { &[] } else { plate.wells });
    let insists = correction == PositionCorrection::Always;

    let start = Sketch::median(&plate.pick(&sketches, plate.anchor)).unwrap_or_default();
    let mut round = Round::new(plate, sketches.iter().map(|&sketch| sketch - start).collect(), None);
    let (mut is_barred, mut last_fitted) = (vec![false; sketches.len()], Vec::new());
    let mut selection = Selection::none(plate);
    for _ in 0..MAX_ROUNDS {
        let mut is_fitted = round.is_quiet.clone();
        if plate.has_library {
            regions::adopt(plate, &shapes, &round, insists, &mut is_fitted);
        }
        is_fitted.iter_mut().zip(&is_barred).for_each(|(is_fitted, is_barred)| *is_fitted &= !is_barred);
        let changes = is_fitted.iter().zip(&last_fitted).filter(|(now, before)| now != before).count();
        if !last_fitted.is_empty() && changes <= sketches.len() / 100 && selection.contradicted.is_empty() {
            break;
        }
        selection = Selection::fit(plate, profiles, &shapes, &searched, &is_fitted, insists);
        selection.contradicted.iter().for_each(|&well| is_barred[well] = true);
        let residuals = &searched - &selection.basis.fitted(&searched);
        round = Round::new(plate, to_sketches(&residuals), Some(&is_fitted));
        last_fitted = is_fitted;
    }

    if !selection.patterns.is_empty() {
        subtract(&selection.basis, plate, profiles);
        sketches = Sketch::of_columns(&profiles.values, &plate.scales);
    }
    let anchors = plate.in_role(plate.anchor).filter(|&well| round.is_quiet[well]);
    Corrected {
        centre: Sketch::mean(anchors.map(|well| (sketches[well], plate.precisions[well]))).unwrap_or(start),
        unconfirmed: selection.unconfirmed(plate, &shapes, &searched, round.control_scatter),
        patterns: selection.patterns.iter().map(|&shape| shapes.patterns[shape]).collect(),
        scatter: round.scatter,
        control_scatter: round.control_scatter,
        sketches,
    }
}

/// The first rows of `values` are sketches.
fn to_sketches(values: &Array2<f32>) -> Vec<Sketch> {
    (0..values.ncols()).map(|well| Sketch(std::array::from_fn(|row| values[[row, well]]))).collect()
}

fn subtract(basis: &Basis, plate: &Plate, profiles: &mut Profiles) {
    const ROWS_AT_ONCE: usize = 128;
    for (chunk, mut values) in profiles.values.axis_chunks_iter_mut(Axis(0), ROWS_AT_ONCE).enumerate() {
        // A well that is active in one feature looks quiet, and must not pull that feature's fit.
        let mut tamed = basis.fitted(&values.to_owned());
        for (row, (mut fit, values)) in tamed.rows_mut().into_iter().zip(values.rows()).enumerate() {
            let limit = plate.scales.get(chunk * ROWS_AT_ONCE + row).map_or(f32::MAX, |scale| MAX_RESIDUAL * scale);
            fit.zip_mut_with(&values, |fit, value| *fit += (value - *fit).clamp(-limit, limit));
        }
        values -= &basis.patterns_in(&tamed);
    }
    profiles.clear_unmeasured();
}

impl Round {
    fn new(plate: &Plate, residuals: Vec<Sketch>, was_fitted: Option<&[bool]>) -> Self {
        let distances =
            residuals.iter().zip(&plate.precisions).map(|(one, weight)| one.square() * weight).collect_vec();
        let fitted = (0..residuals.len()).filter(|&well| was_fitted.is_some_and(|was_fitted| was_fitted[well]));
        let sets = [plate.pick(&residuals, plate.anchor), fitted.map(|well| residuals[well]).collect()];
        let df = sets.iter().filter_map(|set| Sketch::degrees_of_freedom(set)).reduce(f64::max).unwrap_or(3.0);

        // A well's own part in the centre brings it nearer, which matters when the controls are few.
        let controls = plate.pick(&distances, Role::Control);
        let count = controls.len() as f64;
        let spare = (count - 1.0) / count;
        let of_controls = median(controls).filter(|_| spare > 0.0).map(|median| median / spare);
        let share = if of_controls.is_some() { MIN_INACTIVE_SHARE } else { 0.4 };
        let of_samples = quantile(plate.pick(&distances, Role::Sample), share);
        let of_samples = of_samples.filter(|_| plate.has_library || of_controls.is_none());
        let median = of_controls.into_iter().chain(of_samples).fold(MIN_SCATTER, f64::max);
        let scatter = Scatter { median, df };
        let at_most = of_controls.map_or(median, |own| own.max(MIN_SCATTER) * (1.0 + 3.0 / count.sqrt()));
        let control_scatter = Scatter { median: median.min(at_most), df };

        let is_quiet = |(well, &distance): (usize, &f64)| match plate.wells[well].role {
            Role::Control => distance < 2.0 * control_scatter.limit(),
            Role::Sample => distance < scatter.limit() && (plate.has_library || plate.anchor == Role::Sample),
            Role::Bystander => false,
        };
        Self { is_quiet: distances.iter().enumerate().map(is_quiet).collect(), residuals, scatter, control_scatter }
    }
}
