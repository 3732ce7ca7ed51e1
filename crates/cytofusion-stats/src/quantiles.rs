//! Exact quantiles by selection, without a full sort.

use crate::Values;

/// Where a quantile lies in a sorted sample: `fraction` of the way from `index` to the next value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rank {
    index: usize,
    fraction: f64,
}

/// The values that are not missing, at least one, as integers that sort in the same order.
pub(crate) struct Sample {
    keys: Vec<i64>,
}

impl Sample {
    pub(crate) fn new(parts: &[Values]) -> Option<Self> {
        let mut keys = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for part in parts {
            // Adding zero turns −0.0 into 0.0.
            part.for_each_present(|value| keys.push(flip_negatives((value + 0.0).to_bits() as i64)));
        }
        (!keys.is_empty()).then_some(Self { keys })
    }

    /// Hyndman and Fan's type 6 at `part / whole`; the minimum at 0 and the maximum at 1.
    pub(crate) fn type_6(&self, part: usize, whole: usize) -> Rank {
        // Integer ranks: adding 1/B repeatedly drifts past 1 for B = 6, 7, 9, …
        let position = part * (self.keys.len() + 1);
        match position / whole {
            0 => Rank { index: 0, fraction: 0.0 },
            rank if rank >= self.keys.len() => Rank { index: self.keys.len() - 1, fraction: 0.0 },
            rank => Rank { index: rank - 1, fraction: (position % whole) as f64 / whole as f64 },
        }
    }

    /// Hyndman and Fan's type 7 at `part / whole`.
    pub(crate) fn type_7(&self, part: usize, whole: usize) -> Rank {
        let position = part * (self.keys.len() - 1);
        Rank { index: position / whole, fraction: (position % whole) as f64 / whole as f64 }
    }

    pub(crate) fn quantiles(&mut self, ranks: &[Rank]) -> Vec<f64> {
        let next = |rank: &Rank| rank.index + usize::from(rank.fraction > 0.0);
        let mut indices: Vec<usize> = ranks.iter().flat_map(|rank| [rank.index, next(rank)]).collect();
        indices.sort_unstable();
        indices.dedup();
        select(&mut self.keys, 0, &indices);

        let value = |index: usize| f64::from_bits(flip_negatives(self.keys[index]) as u64);
        ranks.iter().map(|rank| interpolate(value(rank.index), value(next(rank)), rank.fraction)).collect()
    }
}

/// Maps a float's bits to an integer of the same order, and back.
fn flip_negatives(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Puts into place the keys at the ascending `indices`, of which `first` is the index of `keys[0]`.
fn select(keys: &mut [i64], first: usize, indices: &[usize]) {
    // Splitting nearest the centre leaves the least to partition again.
    let centre = first + keys.len() / 2;
    let Some(split) = (0..indices.len()).min_by_key(|&i| indices[i].abs_diff(centre)) else { return };
    let (below, _, above) = keys.select_nth_unstable(indices[split] - first);
    select(below, first, &indices[..split]);
    select(above, indices[split] + 1, &indices[split + 1..]);
}

fn interpolate(low: f64, high: f64, fraction: f64) -> f64 {
    let gap = high - low;
    if gap.is_finite() { low + fraction * gap } else { low * (1.0 - fraction) + high * fraction }
}
