//! Four-parameter log-logistic curves: y = bottom + (top − bottom) / (1 + (EC50 / dose)^slope).
//!
//! ```
//! use cytofusion_stats::dose_response::{Curve, Plateaus, Point};
//!
//! let point = |dose: f64| Point { dose, value: 100.0 * dose / (dose + 2.0), weight: 1.0 };
//! let curve = Curve::fit(&[0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0].map(point), Plateaus::default()).expect("enough doses");
//! assert!((curve.ec50.expect("it lies among the doses") - 2.0).abs() < 1e-6);
//! ```

mod bad_wells;
mod intervals;
mod least_squares;
mod observed;
mod series;

use statrs::distribution::{ContinuousCDF, FisherSnedecor};

pub use self::observed::Observed;
use self::series::{FittedSeries, Sigmoid, WellVariance};
pub use self::series::{Plateaus, Point};
use crate::significance::SIGNIFICANCE_LEVEL;
use crate::student::half_width;

/// The benchmark dose is where a curve is this many of the controls' standard deviations from them, as in tcplfit2.
const BENCHMARK_RESPONSE: f64 = 1.349;

/// A curve has a plateau if its highest dose gives this share of the fitted change.
const PLATEAU: f64 = 0.75;

/// The IC50's interval is open at the top if it reaches ten times the highest dose. This is the logarithm of ten.
const MAX_EXTRAPOLATION: f64 = std::f64::consts::LN_10;

/// Why a curve's numbers must be read with care.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caveat {
    TooFewDoses,
    NoResponse,
    BellShaped,
    NoPlateau,
    BelowLowestDose,
    TooSteep,
    BenchmarkBelowLowestDose,
}

impl Caveat {
    /// Some caveats in words, as results show them; `None` if there are none.
    pub fn describe(caveats: &[Self]) -> Option<String> {
        (!caveats.is_empty()).then(|| caveats.iter().map(|caveat| caveat.text()).collect::<Vec<_>>().join("; "))
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::TooFewDoses => "too few doses: a curve needs four, of which one may be 0",
            Self::NoResponse => "no response to the dose",
            Self::BellShaped => "bell-shaped, or the top dose's wells failed: fitted up to the peak",
            Self::NoPlateau => "no plateau: the EC50 is above ec50_low",
            Self::BelowLowestDose => "the lowest dose gives over half the response: the EC50 is below ec50_high",
            Self::TooSteep => "the response jumps between two doses, so the slope is unknown",
            Self::BenchmarkBelowLowestDose => "the benchmark dose is below the lowest dose",
        }
    }
}

/// A fitted curve. A number that the doses do not determine is `None`, and a caveat says why.
#[derive(Clone, Debug, Default)]
pub struct Curve {
    pub ec50: Option<f64>,
    /// The ends of the EC50's 95% interval, by profile likelihood. An open end is `None`.
    pub ec50_low: Option<f64>,
    pub ec50_high: Option<f64>,
    /// The dose at which the curve falls through half the controls' level, and its interval. If that is below the
    /// lowest dose, only `ic50_high` is given.
    pub ic50: Option<f64>,
    pub ic50_low: Option<f64>,
    pub ic50_high: Option<f64>,
    /// Hill's slope, which is below 0 for a falling curve.
    pub slope: Option<f64>,
    pub bottom: Option<f64>,
    pub top: Option<f64>,
    pub benchmark_dose: Option<f64>,
    /// The p-value of the F-test against a flat line, which takes the wells to be independent.
    pub p_value: Option<f64>,
    /// The weighted sum of squared residuals, over the wells that were fitted.
    pub residual: f64,
    /// The wells that were left out, as far off the curve or beyond the peak of a bell.
    pub left_out: Vec<Point>,
    pub caveats: Vec<Caveat>,
    sigmoid: Sigmoid,
    plateaus: Plateaus,
    max_log_dose: f64,
}

impl Curve {
    /// Fits `points`, in any order. Those with a missing number or a negative dose are left out.
    pub fn fit(points: &[Point], plateaus: Plateaus) -> Result<Self, Caveat> {
        Self::fit_with_ic50(points, plateaus, None)
    }

    /// Like [`Self::fit`], and finds where the curve falls through `half`, which is half the controls' level.
    pub fn fit_with_ic50(points: &[Point], plateaus: Plateaus, half: Option<f64>) -> Result<Self, Caveat> {
        let all = FittedSeries::new(points, plateaus).ok_or(Caveat::TooFewDoses)?;
        let rising = bad_wells::up_to_peak(&all);
        let (series, sigmoid) = bad_wells::fit_without(rising.as_ref().unwrap_or(&all));
        let mut curve = Self {
            residual: series.residual(&sigmoid),
            left_out: all.missing_from(&series),
            sigmoid,
            plateaus,
            max_log_dose: series.log_doses().1,
            ..Self::default()
        };
        let noise = series.noise(&sigmoid);
        curve.p_value = noise.and_then(|noise| flat_p(&series, &sigmoid, noise));
        if sigmoid.change == 0.0 || curve.p_value.is_some_and(|p_value| p_value >= SIGNIFICANCE_LEVEL) {
            curve.caveats.push(Caveat::NoResponse);
            return Ok(curve);
        }
        if curve.max_log_dose < all.log_doses().1 {
            curve.caveats.push(Caveat::BellShaped);
        }
        let noises = noise.into_iter().chain(series.responding_noise(&sigmoid));
        let allowance =
            noises.filter_map(|noise| Some(half_width(noise.df)?.powi(2) * noise.variance)).reduce(f64::max);
        curve.describe_potency(&series, allowance);
        half.into_iter().for_each(|half| curve.describe_ic50(&series, allowance, half));
        curve.describe_benchmark(&series, noise);
        Ok(curve)
    }

    /// Whether the values depend on the dose.
    pub fn responds(&self) -> bool {
        !self.caveats.contains(&Caveat::NoResponse)
    }

    /// The fitted value at a dose.
    pub fn at(&self, dose: f64) -> f64 {
        self.plateaus.limited(self.sigmoid.at(dose.ln()))
    }

    /// The dose at which the curve has moved by `change` from its value at 0, if the fitted doses reach it.
    fn dose_for(&self, change: f64) -> Option<f64> {
        let share = change / self.sigmoid.change;
        let log_dose = self.sigmoid.midpoint + (share / (1.0 - share)).ln() / self.sigmoid.slope;
        (self.responds() && log_dose <= self.max_log_dose).then(|| log_dose.exp())
    }

    /// Fills in the plateaus, the EC50 and the slope, or the caveats that say why they are unknown. `allowance` is how
    /// far the sum of squares may grow within a 95% interval.
    fn describe_potency(&mut self, series: &FittedSeries, allowance: Option<f64>) {
        let sigmoid = self.sigmoid;
        let (lowest, highest) = series.log_doses();
        let interval = allowance.map(|allowance| intervals::midpoint_interval(series, &sigmoid, allowance));
        let [low, high] = interval.unwrap_or_default();
        let has_plateau = series.fixes_top() || sigmoid.share(highest) >= PLATEAU;
        let known =
            |plateau: Option<f64>, dose: f64| plateau.filter(|value| value.is_finite()).unwrap_or(self.at(dose));
        let end = known(self.plateaus.at_infinity, f64::INFINITY);
        let ends = [Some(known(self.plateaus.at_zero, 0.0)), has_plateau.then_some(end)];
        [self.bottom, self.top] = if sigmoid.change > 0.0 { ends } else { [ends[1], ends[0]] };

        if !has_plateau || sigmoid.midpoint > highest {
            self.caveats.push(Caveat::NoPlateau);
            // The true change is at least that of the top dose, so half of that one bounds the EC50.
            let half = self.dose_for(sigmoid.change * sigmoid.share(highest) / 2.0);
            self.ec50_low = low.map(|low| low.min(highest).exp()).or(half);
        } else if sigmoid.midpoint < lowest {
            self.caveats.push(Caveat::BelowLowestDose);
            self.ec50_high = Some(high.unwrap_or(lowest).max(lowest).exp());
        } else {
            (self.ec50, self.ec50_low, self.ec50_high) =
                (Some(sigmoid.midpoint.exp()), low.map(f64::exp), high.map(f64::exp));
            let is_on_the_slope = |log_dose: f64| (0.01..0.99).contains(&sigmoid.share(log_dose));
            match series.dosed_levels().filter(|level| is_on_the_slope(level.log_dose)).count() {
                0 | 1 => self.caveats.push(Caveat::TooSteep),
                _ => self.slope = Some(sigmoid.slope.copysign(sigmoid.change)),
            }
        }
    }

    fn describe_ic50(&mut self, series: &FittedSeries, allowance: Option<f64>, half: f64) {
        let Some(dose) = self.dose_for(half - self.sigmoid.at_zero).filter(|_| self.sigmoid.change < 0.0) else {
            return;
        };
        let interval =
            allowance.map(|allowance| intervals::crossing_interval(series, &self.sigmoid, allowance, dose.ln()));
        let [low, high] = interval.unwrap_or_default().map(|end| end.map(f64::exp));
        let lowest = series.split().1[0].dose;
        if dose < lowest {
            self.ic50_high = Some(high.unwrap_or(lowest).max(lowest));
        } else {
            (self.ic50, self.ic50_low, self.ic50_high) =
                (Some(dose), low, high.filter(|high| high.ln() < self.max_log_dose + MAX_EXTRAPOLATION));
        }
    }

    fn describe_benchmark(&mut self, series: &FittedSeries, noise: Option<WellVariance>) {
        let Some(noise) = series.control_noise().or(noise) else { return };
        let dose = self.dose_for((BENCHMARK_RESPONSE * noise.variance.sqrt()).copysign(self.sigmoid.change));
        match dose {
            Some(dose) if dose.ln() < series.log_doses().0 => self.caveats.push(Caveat::BenchmarkBelowLowestDose),
            dose => self.benchmark_dose = dose,
        }
    }
}

fn flat_p(series: &FittedSeries, sigmoid: &Sigmoid, noise: WellVariance) -> Option<f64> {
    let explained = (series.flat_residual() - series.residual(sigmoid)).max(0.0);
    match explained / 3.0 / noise.variance {
        ratio if ratio.is_nan() => Some(1.0),
        ratio => Some(FisherSnedecor::new(3.0, noise.df).ok()?.sf(ratio)),
    }
}
