//! A feature's shift, spread and skew in a well. Each is the mean of a score over the well's cells, and so grows in
//! proportion to the share of cells that respond. The skew is not tested: it tells one tail from two.

use statrs::distribution::{ContinuousCDF, Normal};

use crate::ranks::{RANK_SCALE, mid_ranks};

/// A squared normal score has about this standard deviation in the default bins.
const SPREAD_SCALE: f64 = 1.14;

/// The lower limits of the variances of the shift and spread scores. Without them, two stray cells in a feature that is
/// nearly constant would outweigh a phenotype.
const MIN_VARIANCES: [f64; 2] = [0.025, 0.15];

/// With fewer reference cells than this, a value that none of them has may still be common, so [`MIN_VARIANCES`] are
/// raised in proportion.
const FLOOR_CELLS: f64 = 400.0;

/// Fewer reference cells than this say too little of a feature's distribution.
const MIN_REFERENCE_CELLS: u64 = 20;

/// Unlike other cells, a reference cell cannot lie beyond the reference's extremes. So that this does not pass for a
/// wider spread, this many ranks at either end, and at least this share, get the same spread score.
const END_CELLS: f64 = 4.0;
const MIN_END_SHARE: f64 = 0.01;

/// A shift of all cells moves some into a tail, which in the default bins adds this times its square to the spread.
const SPREAD_OF_SHIFT: f32 = 0.57;

/// The tails are the bins whose middle rank is this near to either end: those beyond the 3rd and 97th percentiles.
const TAIL: f64 = 0.025;

/// A shift of all cells moves cells from the lower tail to the upper. That is no skew, so this multiple of the shift is
/// subtracted from the skew score.
const TAILS_OF_SHIFT: f64 = 0.14;

/// One feature's counts in each well of a plate.
pub struct FeatureCounts {
    bins: usize,
    counts: Vec<u32>,
}

impl FeatureCounts {
    /// Makes zeroed counts. `bins` is the largest number of bins that any of the wells has.
    pub fn new(wells: usize, bins: usize) -> Self {
        Self { bins: bins.max(1), counts: vec![0; wells * bins.max(1)] }
    }

    /// One well's counts, to be filled in. Wells are numbered from the plate's first.
    #[inline]
    pub fn of_mut(&mut self, well: usize) -> &mut [u32] {
        &mut self.counts[well * self.bins..][..self.bins]
    }

    /// One well's counts. Wells are numbered from the plate's first.
    pub fn of(&self, well: usize) -> &[u32] {
        &self.counts[well * self.bins..][..self.bins]
    }

    /// Adds the counts of `wells` to `totals`, which grows if it has too few bins.
    pub fn add_up(&self, wells: impl Iterator<Item = usize>, totals: &mut Vec<u64>) {
        totals.resize(totals.len().max(self.bins), 0);
        for well in wells {
            // Cannot overflow: a total is at most the number of cells in the screen.
            totals.iter_mut().zip(self.of(well)).for_each(|(total, &count)| *total = total.wrapping_add(count.into()));
        }
    }
}

/// The scores of one feature's bins. Each has a mean of 0 among the reference cells.
pub struct BinScores {
    /// For each bin, the shift, the spread and the skew.
    scores: Vec<[f64; 3]>,
    /// The variances of one reference cell's shift and spread.
    pub variances: [f64; 2],
}

impl BinScores {
    /// Derives the scores from the reference's count in each bin. Returns `None` if it has too few cells.
    pub fn new(reference: &[u64]) -> Option<Self> {
        let cells = Some(reference.iter().sum::<u64>()).filter(|&cells| cells >= MIN_REFERENCE_CELLS)? as f64;
        let shares: Vec<f64> = reference.iter().map(|&count| count as f64 / cells).collect();
        let mut scores: Vec<[f64; 3]> = mid_ranks(&shares).map(|rank| raw_scores(rank, cells)).collect();
        let mean = |scores: &[[f64; 3]], of: &dyn Fn(&[f64; 3]) -> f64| {
            scores.iter().zip(&shares).map(|(score, share)| share * of(score)).sum::<f64>()
        };
        for kind in 0..3 {
            let centre = mean(&scores, &|score| score[kind]);
            scores.iter_mut().for_each(|score| score[kind] -= centre);
        }
        // Ties correlate the spread with the shift, so the shift is regressed out of it.
        let floor = MIN_VARIANCES.map(|floor| floor * (FLOOR_CELLS / cells).max(1.0)).map(|floor| floor.min(1.0));
        let shift_variance = mean(&scores, &|score| score[0].powi(2)).max(floor[0]);
        let slope = mean(&scores, &|score| score[0] * score[1]) / shift_variance;
        scores.iter_mut().for_each(|score| score[1] -= slope * score[0]);
        Some(Self { variances: [shift_variance, mean(&scores, &|score| score[1].powi(2)).max(floor[1])], scores })
    }

    /// The three scores of a well that has these `counts` of its `cells`; NaN if under two have a value.
    pub fn measure(&self, counts: &[u32], cells: f64) -> [f32; 3] {
        let mut present = 0.0;
        let mut sums = [0.0; 3];
        for (&count, score) in counts.iter().zip(&self.scores) {
            present += f64::from(count);
            sums = [0, 1, 2].map(|kind| sums[kind] + f64::from(count) * score[kind]);
        }
        // A mean over some of the cells is shrunk until it is no noisier than a mean over all.
        let divisor = (present * cells.max(present)).sqrt();
        sums.map(|sum| if present < 2.0 { f32::NAN } else { (sum / divisor) as f32 })
    }
}

/// The uncentred scores of a rank among so many reference `cells`.
fn raw_scores(rank: f64, cells: f64) -> [f64; 3] {
    let end = (END_CELLS / cells).max(MIN_END_SHARE);
    let normal = Normal::standard().inverse_cdf(rank.clamp(end, 1.0 - end));
    let shift = rank * RANK_SCALE;
    let tail = f64::from(rank > 1.0 - TAIL) - f64::from(rank < TAIL);
    [shift, normal * normal / SPREAD_SCALE, tail - TAILS_OF_SHIFT * shift]
}

/// The part of a `spread` that a `shift` of all cells does not explain.
pub(crate) fn widening(shift: f32, spread: f32) -> f32 {
    spread - (SPREAD_OF_SHIFT * shift * shift).min(spread.max(0.0))
}
