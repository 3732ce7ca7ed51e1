//! Ranks of binned values.

/// The square root of 12. A uniform rank from 0 to 1, multiplied by it, has a variance of 1.
pub(crate) const RANK_SCALE: f64 = 3.464_101_615_137_754_4;

/// For bins that hold these `shares` of some cells, the rank of the middle of each, from 0 to 1.
pub fn mid_ranks(shares: &[f64]) -> impl Iterator<Item = f64> {
    shares.iter().scan(0.0, |below, share| {
        *below += share;
        Some(*below - share / 2.0)
    })
}
