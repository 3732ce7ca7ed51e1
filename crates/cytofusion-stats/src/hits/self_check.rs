//! Checks the false discovery rate by how often mock treatments, made of control wells, are called hits.

use statrs::distribution::{Binomial, DiscreteCDF};

use crate::significance::{FALSE_DISCOVERY_RATE, SIGNIFICANCE_LEVEL};

/// Fewer mock treatments than this could not show even a gross excess of false calls.
const MIN_MOCKS: usize = 8;

/// The mock treatments refute the false discovery rate if chance would give so many calls with a probability below
/// this.
const REFUTING_P: f64 = 0.01;

/// Whether the mock treatments support the nominal false discovery rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SelfCheckVerdict {
    BorneOut,
    Refuted,
    TooFewControls,
}

/// How the mock treatments fared in the hit test.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SelfCheck {
    pub mock_treatments: usize,
    /// The mock treatments whose p-value is below [`SIGNIFICANCE_LEVEL`].
    pub significant: usize,
    /// The p-value below which real treatments were called hits.
    pub threshold: f64,
    /// The mock treatments whose p-value is below `threshold`.
    pub called: usize,
    pub verdict: SelfCheckVerdict,
    /// The nominal rate if that is borne out, or the rate that the mock treatments suggest.
    pub false_discovery_rate: Option<f64>,
}

impl SelfCheck {
    /// Judges the mock treatments' p-values, given that `called` of `tested` real treatments were hits.
    pub fn of(mock_p_values: &[f64], tested: usize, called: usize) -> Self {
        let threshold = FALSE_DISCOVERY_RATE * called.max(1) as f64 / tested.max(1) as f64;
        let mocks = mock_p_values.len();
        let reaching = |level: f64| mock_p_values.iter().filter(|&&p_value| p_value < level).count();
        let is_excess = |level: f64| {
            let count = (reaching(level) as u64).checked_sub(1).zip(Binomial::new(level, mocks as u64).ok());
            count.is_some_and(|(fewer, chance)| chance.sf(fewer) < REFUTING_P)
        };
        let inflation = |level: f64| reaching(level) as f64 / (mocks as f64 * level);
        let excess = [threshold, SIGNIFICANCE_LEVEL]
            .into_iter()
            .filter(|&level| is_excess(level))
            .map(inflation)
            .reduce(f64::max);
        let (verdict, false_discovery_rate) = match excess {
            Some(inflation) => (SelfCheckVerdict::Refuted, Some((FALSE_DISCOVERY_RATE * inflation).min(1.0))),
            None if mocks < MIN_MOCKS => (SelfCheckVerdict::TooFewControls, None),
            None => (SelfCheckVerdict::BorneOut, Some(FALSE_DISCOVERY_RATE)),
        };
        let significant = reaching(SIGNIFICANCE_LEVEL);
        let called = reaching(threshold);
        Self { mock_treatments: mocks, significant, threshold, called, verdict, false_discovery_rate }
    }
}
