//! Tail probabilities of weighted sums of chi-squares.

use statrs::distribution::{ContinuousCDF, Normal};

/// A sum of independent terms: chi-squares times weights, and one normal term.
pub(super) struct QuadraticForm {
    pub mean: f64,
    pub terms: Vec<ChiSquares>,
    pub normal_variance: f64,
}

/// A chi-square variable with `df` degrees of freedom, multiplied by `weight`.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChiSquares {
    pub weight: f64,
    pub df: f64,
}

impl QuadraticForm {
    /// The cumulant generating function about the mean.
    fn cumulant(&self, s: f64) -> f64 {
        let of_term = |term: &ChiSquares| -term.df / 2.0 * ((-2.0 * term.weight * s).ln_1p() + 2.0 * term.weight * s);
        self.normal_variance * s * s / 2.0 + self.terms.iter().map(of_term).sum::<f64>()
    }

    /// The first two derivatives of the cumulant generating function.
    fn derivatives(&self, s: f64) -> (f64, f64) {
        let (mut slope, mut curvature) = (self.normal_variance * s, self.normal_variance);
        for &ChiSquares { weight, df } in &self.terms {
            let stretched = weight / (1.0 - 2.0 * weight * s);
            slope += df * (stretched - weight);
            curvature += 2.0 * df * stretched * stretched;
        }
        (slope, curvature)
    }

    /// The normal deviate with the same upper tail as `value`, by Barndorff-Nielsen's saddlepoint formula.
    pub fn z(&self, value: f64) -> f64 {
        let sd = self.derivatives(0.0).1.sqrt();
        // The formula is 0/0 at the mean.
        let excess = Some(value - self.mean).filter(|excess| excess.abs() > 1e-3 * sd).unwrap_or(1e-3 * sd);
        let pole = |sign: f64| {
            let heaviest = self.terms.iter().map(|term| sign * term.weight).fold(0.0, f64::max);
            sign * (0.5 / heaviest).min(1e3 / sd)
        };
        let (mut low, mut high) = if excess > 0.0 { (0.0, pole(1.0)) } else { (pole(-1.0), 0.0) };
        // Newton's steps, or bisection where one would leave the bracket.
        let mut s = 0.0;
        for _ in 0..100 {
            let (slope, curvature) = self.derivatives(s);
            if (slope - excess).abs() < 1e-9 * excess.abs() {
                break;
            }
            if slope < excess {
                low = s
            } else {
                high = s
            }
            s = Some(s + (excess - slope) / curvature)
                .filter(|next| low < *next && *next < high)
                .unwrap_or(low.midpoint(high));
        }
        let (curvature, root) = (self.derivatives(s).1, (2.0 * (s * excess - self.cumulant(s))).sqrt().copysign(s));
        root + (s * curvature.sqrt() / root).ln() / root
    }
}

/// Wilson and Hilferty's normal deviate for a chi-square that is `ratio` times its mean.
pub(super) fn chi_square_z(ratio: f64, df: f64) -> f64 {
    let variance = 2.0 / (9.0 * df);
    (ratio.cbrt() - 1.0 + variance) / variance.sqrt()
}

/// The inverse of [`chi_square_z`].
pub(super) fn chi_square_ratio(z: f64, df: f64) -> f64 {
    let variance = 2.0 / (9.0 * df);
    (1.0 - variance + z * variance.sqrt()).powi(3)
}

/// The upper tail of the standard normal distribution.
pub(super) fn normal_tail(z: f64) -> f64 {
    Normal::standard().sf(z)
}

/// The inverse of [`normal_tail`], clamped to stay finite.
pub(super) fn normal_deviate(p: f64) -> f64 {
    -Normal::standard().inverse_cdf(p.clamp(1e-300, 1.0 - 1e-15))
}

/// Šidák's correction: the chance that the smallest of `tests` independent p-values is as low as `p`.
pub(super) fn sidak(p: f64, tests: f64) -> f64 {
    -(tests * (-p).ln_1p()).exp_m1()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chi_square_has_its_tabulated_tails() {
        for (df, critical, p) in [(1.0, 3.841, 0.05), (1.0, 10.828, 0.001), (10.0, 23.209, 0.01), (10.0, 3.940, 0.95)] {
            let form = QuadraticForm { mean: df, terms: vec![ChiSquares { weight: 1.0, df }], normal_variance: 0.0 };
            assert!((normal_tail(form.z(critical)) / p - 1.0).abs() < 0.08, "{df} {critical}");
        }
    }

    #[test]
    fn a_difference_of_chi_squares_has_the_tail_of_a_laplace_distribution() {
        let terms = [0.5, -0.5].map(|weight| ChiSquares { weight, df: 2.0 }).to_vec();
        let form = QuadraticForm { mean: 0.0, terms, normal_variance: 0.0 };
        for value in [0.0, 1.0, 5.0, 20.0] {
            assert!((normal_tail(form.z(value)) / (0.5 * f64::exp(-value)) - 1.0).abs() < 0.1, "{value}");
        }
    }
}
