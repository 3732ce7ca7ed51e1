//! Measures of a plate's quality, on one value for each well.

use crate::chi_square::ChiSquare;
use crate::spread::Spread;

/// How far apart positive and negative controls are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Separation {
    /// The Z′-factor.
    pub z_prime: f64,
    /// The strictly standardised mean difference.
    pub ssmd: f64,
}

/// The mean and the sample standard deviation of the values that are not missing, if there are two.
pub fn mean_and_sd(values: &[f64]) -> Option<(f64, f64)> {
    let present: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    let constant = present.get(1).map(|&value| (value, 0.0));
    Spread::of_measurements(&present).map(|spread| (spread.mean, spread.sd)).or(constant)
}

impl Separation {
    /// Returns `None` unless there are two wells of each kind, some spread, and a difference between the means.
    pub fn of(positive: &[f64], negative: &[f64]) -> Option<Self> {
        let (positive, positive_sd) = mean_and_sd(positive)?;
        let (negative, negative_sd) = mean_and_sd(negative)?;
        let z_prime = 1.0 - 3.0 * (positive_sd + negative_sd) / (positive - negative).abs();
        let ssmd = (positive - negative) / positive_sd.hypot(negative_sd);
        (z_prime.is_finite() && ssmd.is_finite()).then_some(Self { z_prime, ssmd })
    }
}

/// The sample standard deviation of the values that are not missing, or `None` if there are fewer than two.
pub fn standard_deviation(values: &[f64]) -> Option<f64> {
    mean_and_sd(values).map(|(_, sd)| sd)
}

/// The sample standard deviation over the absolute mean, or `None` where that is undefined.
pub fn coefficient_of_variation(values: &[f64]) -> Option<f64> {
    mean_and_sd(values).map(|(mean, sd)| sd / mean.abs()).filter(|ratio| ratio.is_finite())
}

/// Values replaced by their ranks, so that a few strong hits do not pass for a pattern.
pub struct Ranks {
    /// Each value's place among those given, and its rank less the mean rank.
    centred: Vec<(usize, f64)>,
    variance: f64,
}

impl Ranks {
    /// Ranks the values that are not missing. Tied values share their mean rank.
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut centred: Vec<(usize, f64)> = values.enumerate().filter(|(_, value)| value.is_finite()).collect();
        centred.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        let count = centred.len() as f64;
        let mut below = 0.0;
        for tied in centred.chunk_by_mut(|a, b| a.1 == b.1) {
            let size = tied.len() as f64;
            tied.iter_mut().for_each(|(_, rank)| *rank = below + (size - count) / 2.0);
            below += size;
        }
        Self { variance: centred.iter().map(|(_, rank)| rank * rank).sum::<f64>() / (count - 1.0), centred }
    }

    /// Kruskal and Wallis's test of whether the values depend on their `classes`.
    pub fn test(&self, classes: &[u8]) -> Option<ChiSquare> {
        let mut totals = [(0.0, 0.0); 256];
        for &(place, rank) in &self.centred {
            let (count, sum) = &mut totals[usize::from(classes[place])];
            *count += 1.0;
            *sum += rank;
        }
        let used = totals.iter().filter(|(count, _)| *count > 0.0);
        let df = used.clone().count().saturating_sub(1) as u64;
        let statistic = used.map(|(count, sum)| sum * sum / count).sum::<f64>() / self.variance;
        (df > 0 && statistic.is_finite()).then(|| ChiSquare::from_statistic(statistic, df))
    }
}
