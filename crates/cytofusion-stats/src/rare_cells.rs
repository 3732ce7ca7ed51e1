//! Whether a well has more unusual cells than the reference wells have.

use crate::outliers::TailCount;

/// A cell gains each of [`WEIGHTS`] if its outlier score is in the matching top share of the reference cells. The
/// furthest cells weigh most, since hardly any control cell gets so far.
const TAILS: [f64; 3] = [0.005, 0.001, 0.0002];
const WEIGHTS: [f64; 3] = [1.0, 2.0, 4.0];

/// The fewest reference cells from which tails as thin as [`TAILS`] can be estimated.
const MIN_REFERENCE_CELLS: f64 = 1000.0;

/// The upper tails of the reference cells' outlier scores.
pub struct RareCells {
    /// The first bin of each tail.
    starts: [usize; 3],
    /// The share of the reference cells in each tail.
    shares: [f64; 3],
}

fn cells_from(counts: &[u32], start: usize) -> f64 {
    counts.iter().skip(start).map(|&count| f64::from(count)).sum()
}

impl RareCells {
    /// Fits the tails to each reference well's histogram of outlier scores. Returns `None` if the wells have too few
    /// cells.
    pub fn fit(mut wells: Vec<&[u32]>) -> Option<Self> {
        let mut fit = Self::pooled(&wells)?;
        // One failed well would fill the tails by itself, so they are refitted without the wells that overfill them.
        for _ in 0..3 {
            let count =
                |counts: &[u32]| TailCount { cells: cells_from(counts, 0), in_tail: cells_from(counts, fit.starts[0]) };
            wells.retain(|counts| !count(counts).is_gross(fit.shares[0]));
            fit = Self::pooled(&wells)?;
        }
        Some(fit)
    }

    fn pooled(wells: &[&[u32]]) -> Option<Self> {
        let bins = wells.iter().map(|counts| counts.len()).max()?;
        let mut from = vec![0.0; bins + 1];
        for bin in (0..bins).rev() {
            let in_bin: f64 = wells.iter().filter_map(|counts| counts.get(bin)).map(|&count| f64::from(count)).sum();
            from[bin] = from[bin + 1] + in_bin;
        }
        let cells = Some(from[0]).filter(|&cells| cells >= MIN_REFERENCE_CELLS)?;
        let starts = TAILS.map(|tail| from.partition_point(|&beyond| beyond > tail * cells));
        Some(Self { starts, shares: starts.map(|start| (from[start] + 0.5) / cells) })
    }

    /// The share of a well's cells that lie in the widest tail, or `None` if it has no cells.
    pub fn share(&self, counts: &[u32]) -> Option<f64> {
        Some(cells_from(counts, self.starts[0]) / cells_from(counts, 0)).filter(|share| share.is_finite())
    }

    /// The excess of unusual cells, on a scale on which a well of n cells has a variance of about 1/n.
    pub fn excess(&self, counts: &[u32]) -> f64 {
        let mut seen = 0.0;
        let mut mean = 0.0;
        let mut square = 0.0;
        let mut weight = 0.0;
        for ((start, share), gain) in self.starts.into_iter().zip(self.shares).zip(WEIGHTS) {
            seen += gain * cells_from(counts, start);
            mean += gain * share;
            square += gain * (2.0 * weight + gain) * share;
            weight += gain;
        }
        // Weights add more to the variance than to the mean, so the count is scaled until the two are equal.
        let cells = cells_from(counts, 0);
        let seen = seen * mean / square;
        let expected = cells * mean * mean / square;
        // Anscombe's root of a Poisson count, less its mean.
        let centre = (expected + 0.125 + 0.25 * (-expected * 1.5).exp()).sqrt();
        2.0 * ((seen + 0.375).sqrt() - centre) / cells.max(1.0).sqrt()
    }
}
