//! Whether a sample has more cells of a class than samples usually do, as in Jones et al. 2009.
//!
//! ```
//! use cytofusion_stats::enrichment::Prior;
//!
//! let samples = [[1, 99], [3, 97], [0, 100], [2, 98], [40, 60]].map(Vec::from);
//! let prior = Prior::fit(&samples).expect("there are several samples").of_class(0).expect("the class occurs");
//! assert!(prior.score(40, 100) > 1.0 && prior.score(0, 100) < 0.0);
//! ```

use std::collections::BTreeMap;
use std::f64::consts::LN_10;

use statrs::function::beta::ln_beta;
use statrs::function::gamma::digamma;

/// The lower bound of a prior's precision, Σα.
const MIN_PRECISION: f64 = 1e-3;
/// The upper bound of a prior's precision, Σα. Beyond it, the likelihood's slope is lost in rounding.
pub const MAX_PRECISION: f64 = 1e7;

/// A Dirichlet distribution of the classes' shares.
#[derive(Clone, Debug, PartialEq)]
pub struct Prior {
    pub alpha: Vec<f64>,
    /// Whether Σα is at one of its bounds because the likelihood has no maximum. That happens when the samples differ
    /// no more than by chance, or each holds a single class.
    pub is_bounded: bool,
}

/// The beta distribution of one class's share, against all other classes together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassPrior {
    pub alpha: f64,
    pub beta: f64,
}

/// How many samples have each count above zero.
#[derive(Default)]
struct CountFrequencies(BTreeMap<u64, f64>);

impl CountFrequencies {
    fn of(counts: impl Iterator<Item = u64>) -> Self {
        let mut all = Self::default();
        counts.filter(|&count| count > 0).for_each(|count| *all.0.entry(count).or_default() += 1.0);
        all
    }

    fn total(&self) -> f64 {
        self.0.iter().map(|(&count, samples)| count as f64 * samples).sum()
    }

    /// The derivative by α of Σ ln(Γ(n + α) / Γ(α)), summed over the samples' counts n.
    fn slope(&self, alpha: f64) -> f64 {
        let base = digamma(alpha);
        self.0.iter().map(|(&count, samples)| samples * (digamma(count as f64 + alpha) - base)).sum()
    }
}

impl Prior {
    /// The maximum-likelihood fit to each sample's count of each class. `None` unless two samples have cells.
    pub fn fit(samples: &[Vec<u64>]) -> Option<Self> {
        let cells = CountFrequencies::of(samples.iter().map(|counts| counts.iter().sum()));
        let count: f64 = cells.0.values().sum();
        if count < 2.0 {
            return None;
        }
        let classes: Vec<CountFrequencies> = (0..samples[0].len())
            .map(|class| CountFrequencies::of(samples.iter().map(|counts| counts[class])))
            .collect();
        let mut shares: Vec<f64> = classes.iter().map(|class| class.total() / cells.total()).collect();
        // At a given Σα, Minka's fixed point finds the shares, and then the likelihood's slope says which way to go.
        let mut rises_at = |precision: f64| {
            let mut slope = 0.0;
            for _ in 0..500 {
                let gradients = classes
                    .iter()
                    .zip(&shares)
                    .map(|(class, &share)| if share > 0.0 { share * class.slope(share * precision) } else { 0.0 });
                let gradients: Vec<f64> = gradients.collect();
                slope = gradients.iter().sum();
                let moved = shares
                    .iter_mut()
                    .zip(gradients)
                    .map(|(share, gradient)| (std::mem::replace(share, gradient / slope) / *share - 1.0).abs());
                if moved.fold(0.0, f64::max) < 1e-12 {
                    break;
                }
            }
            slope > cells.slope(precision)
        };

        // The data cannot support a precision much above the number of cells in a hundred samples.
        let bounds = (MIN_PRECISION, (cells.total() * (100.0 / count).min(1.0)).clamp(1e3, MAX_PRECISION));
        let (mut low, mut high) = bounds;
        while high / low > 1.0 + 1e-11 {
            let middle = (low * high).sqrt();
            if rises_at(middle) { low = middle } else { high = middle }
        }
        Some(Self {
            alpha: shares.iter().map(|share| share * high).collect(),
            is_bounded: low == bounds.0 || high == bounds.1,
        })
    }

    /// Each class's score for a sample with these `counts`.
    pub fn scores(&self, counts: &[u64]) -> Vec<Option<f64>> {
        let score = |class: usize| Some(self.of_class(class)?.score(counts[class], counts.iter().sum()));
        if counts.len() == 2 {
            let first = score(0);
            return vec![first, first.map(|score| 0.0 - score)];
        }
        (0..counts.len()).map(score).collect()
    }

    /// The prior of one class, or `None` if the class never occurs or is the only one that does.
    pub fn of_class(&self, class: usize) -> Option<ClassPrior> {
        let beta = self.alpha.iter().enumerate().filter(|(other, _)| *other != class).map(|(_, alpha)| alpha).sum();
        ClassPrior::new(self.alpha[class], beta)
    }
}

impl ClassPrior {
    /// Returns `None` unless `alpha` and `beta` are both above zero and not far above [`MAX_PRECISION`].
    pub fn new(alpha: f64, beta: f64) -> Option<Self> {
        [alpha, beta]
            .iter()
            .all(|value| (1e-100..=100.0 * MAX_PRECISION).contains(value))
            .then_some(Self { alpha, beta })
    }

    /// The log₁₀ odds that the sample's true share is above one drawn from the prior. Always finite.
    pub fn score(self, count: u64, cells: u64) -> f64 {
        let prior = (self.alpha, self.beta);
        let posterior = (self.alpha + count as f64, self.beta + (cells - count) as f64);
        let mean = |(a, b): (f64, f64)| a / (a + b);
        match cells {
            0 => 0.0,
            _ if mean(posterior) < mean(prior) => -log_odds_above(posterior, prior),
            _ => log_odds_above(prior, posterior),
        }
    }
}

/// Converts a score, which is log₁₀ odds, into a probability.
pub fn probability(score: f64) -> f64 {
    1.0 / (1.0 + 10_f64.powf(-score))
}

/// The log₁₀ odds that Beta(c, d) exceeds Beta(a, b), whose mean is lower. The series sums the small chance that it
/// does not, so nothing cancels however strong the hit.
fn log_odds_above((a, mut b): (f64, f64), (mut c, d): (f64, f64)) -> f64 {
    let scale = ln_beta(a + c, b + d) - ln_beta(a, b) - ln_beta(c, d);
    let mut term = 1.0;
    let mut sum = 0.0;
    loop {
        let mut step = term / c;
        term *= (a + c) * (c + d) / ((a + b + c + d) * c);
        c += 1.0;
        step += term / b;
        term *= (b + d) * (a + b) / ((a + b + c + d) * b);
        b += 1.0;
        sum += step;
        if step <= 1e-17 * sum || !sum.is_finite() {
            break;
        }
    }
    let ln_chance = (scale + sum.ln()).min(-1e-15);
    ((-ln_chance.exp_m1()).ln() - ln_chance) / LN_10
}
