//! Student's t distribution, as the tests of readouts and curves use it.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::quality::mean_and_sd;

/// The chance of a value at least as far from zero as `t`. `None` without degrees of freedom.
pub(crate) fn two_sided_p(t: f64, df: f64) -> Option<f64> {
    let distribution = StudentsT::new(0.0, 1.0, df).ok().filter(|_| !t.is_nan())?;
    Some(2.0 * distribution.cdf(-t.abs()))
}

/// The half-width of a 95% interval, in standard errors.
pub(crate) fn half_width(df: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, df).ok()?.inverse_cdf(0.975))
}

/// The p-value of Welch's test that two samples have the same mean. `None` unless each has two values.
///
/// ```
/// let p_value = cytofusion_stats::welch_p(&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0]).expect("each has three values");
/// assert!((p_value - 0.0213116).abs() < 1e-6);
/// ```
pub fn welch_p(one: &[f64], other: &[f64]) -> Option<f64> {
    let summary = |values: &[f64]| {
        let count = values.iter().filter(|value| value.is_finite()).count() as f64;
        mean_and_sd(values).map(|(mean, sd)| (mean, sd * sd / count, count - 1.0))
    };
    let (mean, variance, df) = summary(one)?;
    let (other_mean, other_variance, other_df) = summary(other)?;
    let both = variance + other_variance;
    two_sided_p(
        (mean - other_mean) / both.sqrt(),
        both.powi(2) / (variance.powi(2) / df + other_variance.powi(2) / other_df),
    )
}
