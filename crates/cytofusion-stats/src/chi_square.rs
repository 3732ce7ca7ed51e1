//! Pearson's chi-square test, with p-values that stay usable far into the tail.

use std::f64::consts::LN_10;

use statrs::function::gamma::{gamma_ur, ln_gamma};

/// Pearson's test of counts against expected shares.
///
/// ```
/// use cytofusion_stats::ChiSquare;
///
/// let test = ChiSquare::test([(30.0, 1.0), (10.0, 1.0)].into_iter()).expect("two bins");
/// assert_eq!((test.statistic, test.df), (10.0, 1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChiSquare {
    pub statistic: f64,
    pub df: u64,
    pub p_value: f64,
    /// The logarithm of the p-value, which stays finite where `p_value` has underflowed to 0.
    pub log10_p: f64,
}

impl ChiSquare {
    /// Tests `(observed, expected)` pairs, with `expected` scaled to the observed total.
    ///
    /// Bins that expect nothing are left out, and so are their counts. Returns `None` if fewer than two
    /// bins remain, or if nothing was observed in them.
    pub fn test(bins: impl Iterator<Item = (f64, f64)> + Clone) -> Option<Self> {
        let total = bins.clone().filter(expects_something).map(|(observed, _)| observed).sum();
        Self::test_with_total(bins, total)
    }

    /// Like [`Self::test`], but scales `expected` to `total`, which may include the counts of bins that are left out.
    pub(crate) fn test_with_total(bins: impl Iterator<Item = (f64, f64)> + Clone, total: f64) -> Option<Self> {
        let used = bins.filter(expects_something);
        let scale = total / used.clone().map(|(_, expected)| expected).sum::<f64>();
        let df = (used.clone().count() as u64).saturating_sub(1);
        let statistic: f64 =
            used.map(|(observed, expected)| (observed - expected * scale).powi(2) / (expected * scale)).sum();
        (df > 0 && total > 0.0 && statistic.is_finite()).then(|| Self::from_statistic(statistic, df))
    }

    /// The upper tail of the chi-square distribution; `df` is at least 1.
    pub(crate) fn from_statistic(statistic: f64, df: u64) -> Self {
        let shape = df as f64 / 2.0;
        let x = statistic / 2.0;
        if let Some(ln_p) = ln_tail_for_even_df(df, x) {
            return Self { statistic, df, p_value: ln_p.exp(), log10_p: ln_p / LN_10 };
        }
        let p_value = if x > 0.0 { gamma_ur(shape, x) } else { 1.0 };
        let log10_p = if p_value > 1e-290 { p_value.log10() } else { ln_far_tail(shape, x) / LN_10 };
        Self { statistic, df, p_value, log10_p }
    }
}

fn expects_something(&(_, expected): &(f64, f64)) -> bool {
    expected > 0.0
}

/// ln Q(df/2, x), where Q is the regularised upper gamma function. For an even `df`, as with the default five bins, it
/// is a short Poisson sum that is several times quicker than the general algorithm.
fn ln_tail_for_even_df(df: u64, x: f64) -> Option<f64> {
    if !df.is_multiple_of(2) || df > 100 {
        return None;
    }
    let sum = (1..df / 2).rev().fold(1.0, |sum, k| 1.0 + sum * x / k as f64);
    sum.is_finite().then(|| (sum.ln() - x).min(0.0))
}

/// ln Q(shape, x) by its asymptotic series, for use where Q underflows. There x is well above `shape`, so the terms
/// fall fast.
fn ln_far_tail(shape: f64, x: f64) -> f64 {
    let mut term = 1.0_f64;
    let mut sum = 1.0;
    let mut factor = shape - 1.0;
    while term.abs() > f64::EPSILON * sum {
        term *= factor / x;
        sum += term;
        factor -= 1.0;
    }
    (shape - 1.0) * x.ln() - x - ln_gamma(shape) + sum.ln()
}
