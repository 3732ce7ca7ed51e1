//! Ranks of binned values.

use statrs::distribution::{ContinuousCDF, Normal};

/// The square root of 12. A uniform rank from 0 to 1, multiplied by it, has a variance of 1.
pub(crate) const RANK_SCALE: f64 = 3.464_101_615_137_754_4;

/// For bins that hold these `shares` of some cells, the rank of the middle of each, from 0 to 1.
pub fn mid_ranks(shares: &[f64]) -> impl Iterator<Item = f64> {
    shares.iter().scan(0.0, |below, share| {
        *below += share;
        Some(*below - share / 2.0)
    })
}

/// For bins that hold these `counts` of cells, the normal deviate of the middle of each.
pub fn normal_scores(counts: &[u64]) -> Vec<f64> {
    let cells = counts.iter().sum::<u64>().max(1) as f64;
    let shares: Vec<f64> = counts.iter().map(|&count| count as f64 / cells).collect();
    // An empty outer bin has a rank of 0 or 1.
    mid_ranks(&shares).map(|rank| Normal::standard().inverse_cdf(rank.clamp(0.005, 0.995))).collect()
}
