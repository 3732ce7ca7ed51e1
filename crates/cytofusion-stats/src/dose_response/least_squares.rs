//! The least-squares sigmoid, by variable projection: given a midpoint and a slope, the plateaus are a straight-line
//! fit, so only those two are searched.

use itertools::Itertools;

use super::series::{DoseLevel, FittedSeries, Sigmoid};
use crate::subsample::evenly;

/// The slopes from which the search starts, times the range of the log doses: gentle ones, and steep ones.
const START_SLOPES: [&[f64]; 2] = [&[3.0, 9.0], &[24.0, 80.0]];

/// The starting midpoints are at the doses and between them. Gentle slopes try every second one, and steep slopes all.
const START_STRIDES: [usize; 2] = [2, 1];
const MAX_START_MIDPOINTS: usize = 24;
const MAX_STEPS: usize = 100;

/// The search ends when a step lowers the sum of squares by less than this share. The starts are compared sooner.
const TOLERANCE: f64 = 1e-10;
const TOLERANCE_OF_STARTS: f64 = 1e-5;

/// A sigmoid with its sum of squares about the levels' means.
#[derive(Clone, Copy)]
struct Trial {
    sigmoid: Sigmoid,
    squares: f64,
}

pub(super) struct CurveSearch<'a> {
    pub levels: &'a [DoseLevel],
    /// The shares of the change at each level, under the last trial.
    shares: Vec<f64>,
    weight: f64,
    mean: f64,
    /// The range of the log doses, and the smallest step between two.
    pub span: f64,
    pub min_gap: f64,
    pub midpoints: [f64; 2],
}

/// The best sigmoid that ends within the series' limits.
pub(super) fn fit(series: &FittedSeries) -> Sigmoid {
    let free = fit_levels(series, &series.levels);
    series.limit_passed_by(&free).map_or(free, |limit| fit_levels(series, &[&series.levels[..], &[limit]].concat()))
}

/// The best sigmoid through `levels`. A single start may end in a local optimum, so the search starts from the best
/// points of a grid.
fn fit_levels(series: &FittedSeries, levels: &[DoseLevel]) -> Sigmoid {
    let mut search = CurveSearch::new(series, levels);
    let doses = series.dosed_levels().map(|level| level.log_dose);
    let among = doses.tuple_windows().flat_map(|(low, high)| [low, low.midpoint(high)]).collect_vec();
    let (lowest, highest) = series.log_doses();
    let among = evenly(&among, MAX_START_MIDPOINTS);

    let by_squares = |a: &Trial, b: &Trial| a.squares.total_cmp(&b.squares);
    let ends = START_SLOPES.iter().zip(START_STRIDES).filter_map(|(slopes, stride)| {
        let mut midpoints = among.iter().copied().step_by(stride).collect_vec();
        midpoints.extend([lowest - search.span / 4.0, highest, highest + search.span / 4.0]);
        let start =
            slopes.iter().filter_map(|slope| search.best_of(&midpoints, slope / search.span)).min_by(by_squares)?;
        Some(search.descend(start.sigmoid, true, TOLERANCE_OF_STARTS))
    });
    let best = ends.min_by(by_squares);
    best.map(|best| search.descend(best.sigmoid, true, TOLERANCE).sigmoid).unwrap_or_default()
}

impl<'a> CurveSearch<'a> {
    /// Prepares a search over `levels`: the dose levels of the `series`, and any points that the curve must pass
    /// through.
    pub fn new(series: &FittedSeries, levels: &'a [DoseLevel]) -> Self {
        let (lowest, highest) = series.log_doses();
        let gaps = series.dosed_levels().tuple_windows().map(|(low, high)| high.log_dose - low.log_dose);
        let span = highest - lowest;
        let weight = levels.iter().map(|level| level.weight).sum();
        let excess = levels.iter().map(|level| level.weight * (level.mean - levels[0].mean)).sum::<f64>();
        Self {
            levels,
            shares: vec![0.0; levels.len()],
            weight,
            mean: levels[0].mean + excess / weight,
            span,
            min_gap: gaps.fold(span, f64::min),
            midpoints: [lowest - 4.0 * span, highest + 4.0 * span],
        }
    }

    /// The least sum of squares that a descent from `start` finds among the curves that end within the limits.
    pub fn least_squares(
        &mut self,
        series: &FittedSeries,
        start: Sigmoid,
        moves_midpoint: bool,
        tolerance: f64,
    ) -> f64 {
        let free = self.descend(start, moves_midpoint, tolerance);
        let Some(limit) = series.limit_passed_by(&free.sigmoid) else { return free.squares };
        CurveSearch::new(series, &[self.levels, &[limit]].concat()).descend(start, moves_midpoint, tolerance).squares
    }

    /// The best sigmoid with this slope and one of `midpoints`.
    fn best_of(&mut self, midpoints: &[f64], slope: f64) -> Option<Trial> {
        // The exponential is a factor of the midpoint times one of the dose, so a grid needs few of them.
        let origin = *midpoints.first()?;
        let of_doses = self.levels.iter().map(|level| (slope * (origin - level.log_dose)).exp()).collect_vec();
        let trial = |&midpoint: &f64| {
            let of_midpoint = (slope * (midpoint - origin)).exp();
            self.shares
                .iter_mut()
                .zip(&of_doses)
                .for_each(|(share, of_dose)| *share = 1.0 / (1.0 + of_midpoint * of_dose));
            self.fit_plateaus(midpoint, slope)
        };
        midpoints.iter().map(trial).min_by(|a, b| a.squares.total_cmp(&b.squares))
    }

    /// The best sigmoid with this midpoint and slope.
    fn trial(&mut self, midpoint: f64, slope: f64) -> Trial {
        let shape = Sigmoid { midpoint, slope, ..Sigmoid::default() };
        self.shares.iter_mut().zip(self.levels).for_each(|(share, level)| *share = shape.share(level.log_dose));
        self.fit_plateaus(midpoint, slope)
    }

    /// The best sigmoid with this midpoint and slope, for which `self.shares` must be filled in already.
    #[inline]
    fn fit_plateaus(&self, midpoint: f64, slope: f64) -> Trial {
        let mut sigmoid = Sigmoid { midpoint, slope, at_zero: self.mean, change: 0.0 };
        let mean_share =
            self.shares.iter().zip(self.levels).map(|(share, level)| level.weight * share).sum::<f64>() / self.weight;
        let mut spread = 0.0;
        let mut product = 0.0;
        for (share, level) in self.shares.iter().zip(self.levels) {
            spread += level.weight * (share - mean_share).powi(2);
            product += level.weight * (share - mean_share) * (level.mean - self.mean);
        }
        // Shares that differ only by rounding would fit the noise of that rounding.
        if spread > 1e-24 * self.weight * mean_share.powi(2) && spread > 1e-200 {
            sigmoid.change = product / spread;
            sigmoid.at_zero -= sigmoid.change * mean_share;
        }
        let square = |(share, level): (&f64, &DoseLevel)| {
            level.weight * (level.mean - sigmoid.at_zero - sigmoid.change * share).powi(2)
        };
        Trial { sigmoid, squares: self.shares.iter().zip(self.levels).map(square).sum() }
    }

    /// Levenberg and Marquardt's steps in the midpoint, unless it stays, and in the logarithm of the slope.
    fn descend(&mut self, start: Sigmoid, moves_midpoint: bool, tolerance: f64) -> Trial {
        let mut best = self.trial(start.midpoint, start.slope);
        let mut equations = self.normal_equations(&best.sigmoid);
        let mut damping = 1e-3;
        for _ in 0..MAX_STEPS {
            let [along, across] = equations.step(damping, moves_midpoint);
            let midpoint = (best.sigmoid.midpoint + along).clamp(self.midpoints[0], self.midpoints[1]);
            let slope =
                (best.sigmoid.slope * across.clamp(-1.5, 1.5).exp()).clamp(0.01 / self.span, 80.0 / self.min_gap);
            let next = self.trial(midpoint, slope);
            let is_settled = (next.squares - best.squares).abs() <= tolerance * best.squares;
            if next.squares < best.squares {
                (best, equations, damping) = (next, self.normal_equations(&next.sigmoid), damping / 8.0);
            } else {
                damping = (damping * 8.0).max(1e-4);
            }
            if is_settled || damping > 1e6 {
                break;
            }
        }
        best
    }

    /// The equations of a step from `sigmoid`, which must be that of the last trial.
    fn normal_equations(&self, sigmoid: &Sigmoid) -> NormalEquations {
        // The columns are the share, the derivatives by the midpoint and by the log slope, and the residual.
        let columns = |(&share, level): (&f64, &DoseLevel)| {
            let rise = sigmoid.change * sigmoid.slope * share * (1.0 - share);
            let offset = if level.log_dose.is_finite() { level.log_dose - sigmoid.midpoint } else { 0.0 };
            (level.weight, [share, -rise, rise * offset, level.mean - sigmoid.at_zero - sigmoid.change * share])
        };
        let rows = || self.shares.iter().zip(self.levels).map(columns);
        let mut means = [0.0; 4];
        let mut products = [[0.0; 4]; 3];
        for (weight, row) in rows() {
            (0..4).for_each(|column| means[column] += weight * row[column]);
        }
        means = means.map(|sum| sum / self.weight);
        for (weight, row) in rows() {
            let centred: [f64; 4] = std::array::from_fn(|column| row[column] - means[column]);
            for (products, first) in products.iter_mut().zip(centred) {
                (0..4).for_each(|column| products[column] += weight * first * centred[column]);
            }
        }
        // What the plateaus can absorb is no part of the step.
        let beyond = |a: usize, b: usize| products[a][b] - products[0][a] * products[0][b] / products[0][0];
        NormalEquations {
            diagonal: [beyond(1, 1), beyond(2, 2)],
            between: beyond(1, 2),
            gradient: [products[1][3], products[2][3]],
        }
    }
}

struct NormalEquations {
    diagonal: [f64; 2],
    between: f64,
    gradient: [f64; 2],
}

impl NormalEquations {
    /// The changes of the midpoint and of the log slope; none where the equations are singular.
    fn step(&self, damping: f64, moves_midpoint: bool) -> [f64; 2] {
        let [first, second] = self.diagonal.map(|entry| entry * (1.0 + damping));
        let [along, across] = self.gradient;
        let determinant = first * second - self.between.powi(2);
        let step = match moves_midpoint {
            true => [second * along - self.between * across, first * across - self.between * along]
                .map(|part| part / determinant),
            false => [0.0, across / second],
        };
        step.map(|change| if change.is_finite() { change } else { 0.0 })
    }
}
