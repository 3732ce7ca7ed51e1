//! Intervals of doses by profile likelihood.

use super::least_squares::CurveSearch;
use super::series::{DoseLevel, FittedSeries, Sigmoid};

/// The search for an interval ends when a step lowers the sum of squares by less than this share.
const ROUGH_TOLERANCE: f64 = 1e-3;

/// A curve as steep as a step has no gradient to follow. So a search starts from a slope that, times the smallest gap
/// between two log doses, is at most this.
const MAX_START_STEP: f64 = 4.0;

/// The point that a curve must pass through counts as a dose with this many times the weight of all wells. More would
/// make the search stiffer. Even this weight slows it, so it has a finer tolerance than the midpoint's search.
const ANCHOR_WEIGHT: f64 = 100.0;
const ANCHORED_TOLERANCE: f64 = 1e-6;

/// The ends of the midpoint's interval: where the least sum of squares has grown by `allowance`. `None` if it never
/// does.
pub(super) fn midpoint_interval(series: &FittedSeries, fitted: &Sigmoid, allowance: f64) -> [Option<f64>; 2] {
    let mut search = CurveSearch::new(series, &series.levels);
    let slope = fitted.slope.min(MAX_START_STEP / search.min_gap);
    let profile = Profile::new(&search, fitted, allowance);
    profile.ends(fitted.midpoint, |midpoint| {
        search.least_squares(series, Sigmoid { midpoint, slope, ..*fitted }, false, ROUGH_TOLERANCE)
    })
}

/// The ends of the interval of the log dose at which the curve has the value that `fitted` has at `log_dose`. An end is
/// `None` if the least sum of squares never grows by `allowance` on that side.
pub(super) fn crossing_interval(
    series: &FittedSeries,
    fitted: &Sigmoid,
    allowance: f64,
    log_dose: f64,
) -> [Option<f64>; 2] {
    let search = CurveSearch::new(series, &series.levels);
    let slope = fitted.slope.min(MAX_START_STEP / search.min_gap);
    let weight = ANCHOR_WEIGHT * series.weight();
    let mean = fitted.at(log_dose);
    Profile::new(&search, fitted, allowance).ends(log_dose, |crossing| {
        let levels = [&series.levels[..], &[DoseLevel { log_dose: crossing, weight, mean }]].concat();
        let midpoint = crossing + (fitted.midpoint - log_dose) * fitted.slope / slope;
        let start = Sigmoid { midpoint, slope, ..*fitted };
        CurveSearch::new(series, &levels).least_squares(series, start, true, ANCHORED_TOLERANCE)
    })
}

/// A search for the ends of an interval of log doses, by profile likelihood.
struct Profile {
    least: f64,
    allowance: f64,
    first_step: f64,
    limits: [f64; 2],
}

impl Profile {
    fn new(search: &CurveSearch, fitted: &Sigmoid, allowance: f64) -> Self {
        let square = |level: &DoseLevel| level.weight * (level.mean - fitted.at(level.log_dose)).powi(2);
        let least = search.levels.iter().map(square).sum();
        Self { least, allowance, first_step: search.span / 32.0, limits: search.midpoints }
    }

    /// `squares` gives the least sum of squares at a log dose, and is lowest at `best`.
    fn ends(&self, best: f64, mut squares: impl FnMut(f64) -> f64) -> [Option<f64>; 2] {
        [-1.0, 1.0].map(|side| if self.allowance > 0.0 { self.end(best, side, &mut squares) } else { Some(best) })
    }

    fn end(&self, best: f64, side: f64, squares: &mut impl FnMut(f64) -> f64) -> Option<f64> {
        // The root of the growth is nearly a straight line, so interpolation finds the end in a few steps.
        let mut excess =
            |distance: f64| ((squares(best + side * distance) - self.least).max(0.0) / self.allowance).sqrt() - 1.0;
        let mut far = self.first_step;
        let mut near = 0.0;
        let mut near_excess = -1.0;
        let mut far_excess = excess(far);
        while far_excess < 0.0 {
            if !(self.limits[0]..=self.limits[1]).contains(&(best + side * far)) {
                return None;
            }
            near = far;
            near_excess = far_excess;
            far *= 2.0;
            far_excess = excess(far);
        }
        let mut between = far;
        for _ in 0..12 {
            between = near + (far - near) * (near_excess / (near_excess - far_excess)).clamp(0.02, 0.9);
            match excess(between) {
                close if close.abs() < 0.01 => break,
                inside if inside < 0.0 => (near, near_excess) = (between, inside),
                outside => (far, far_excess) = (between, outside),
            }
        }
        Some(best + side * between)
    }
}
