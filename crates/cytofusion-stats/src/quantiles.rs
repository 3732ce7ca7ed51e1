//! Exact quantiles by selection, without a full sort.

mod counted_median;
mod replayed;

use self::counted_median::middle_values;
pub use self::replayed::Replay;
use self::replayed::Replayed;
use crate::kernel;
use crate::values::Values;

/// Where a quantile lies in a sorted sample: `fraction` of the way from `index` to the next value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rank {
    index: usize,
    fraction: f64,
}

/// A sample's range is cut into this many equal buckets. Their counts show which few can hold a quantile.
const BUCKETS: usize = 1024;

/// The values to take quantiles of. There is at least one, and none is missing.
pub(crate) enum QuantileSource<'a> {
    InMemory(HeldValues),
    Replayed(Replayed<'a>),
}

pub(crate) struct HeldValues {
    values: Vec<f64>,
}

impl<'a> QuantileSource<'a> {
    pub(crate) fn new(parts: &[Values]) -> Option<Self> {
        HeldValues::new(parts).map(Self::InMemory)
    }

    pub(crate) fn replayed(parts: Replay<'a>) -> Option<Self> {
        Replayed::new(parts).map(Self::Replayed)
    }

    fn len(&self) -> usize {
        match self {
            Self::InMemory(sample) => sample.values.len(),
            Self::Replayed(replayed) => replayed.len,
        }
    }

    /// Hyndman and Fan's type 6 at `part / whole`; the minimum at 0 and the maximum at 1.
    pub(crate) fn type_6(&self, part: usize, whole: usize) -> Rank {
        // Integer ranks: adding 1/B repeatedly drifts past 1 for B = 6, 7, 9, …
        let position = part * (self.len() + 1);
        match position / whole {
            0 => Rank { index: 0, fraction: 0.0 },
            rank if rank >= self.len() => Rank { index: self.len() - 1, fraction: 0.0 },
            rank => Rank { index: rank - 1, fraction: (position % whole) as f64 / whole as f64 },
        }
    }

    /// Hyndman and Fan's type 7 at `part / whole`.
    pub(crate) fn type_7(&self, part: usize, whole: usize) -> Rank {
        let position = part * (self.len() - 1);
        Rank { index: position / whole, fraction: (position % whole) as f64 / whole as f64 }
    }

    pub(crate) fn quantiles(self, ranks: &[Rank]) -> Vec<f64> {
        let next = |rank: &Rank| rank.index + usize::from(rank.fraction > 0.0);
        let mut indices: Vec<usize> = ranks.iter().flat_map(|rank| [rank.index, next(rank)]).collect();
        indices.sort_unstable();
        indices.dedup();
        let values = match self {
            Self::InMemory(sample) => sample.values_at(&indices),
            Self::Replayed(replayed) => replayed.values_at(&indices),
        };
        let value = |index: usize| values[indices.partition_point(|&other| other < index)];
        ranks.iter().map(|rank| interpolate(value(rank.index), value(next(rank)), rank.fraction)).collect()
    }
}

impl HeldValues {
    fn new(parts: &[Values]) -> Option<Self> {
        let mut values = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for part in parts {
            // Adding zero turns −0.0 into 0.0.
            match part {
                _ if part.missing() > 0 => part.for_each_present(|value| values.push(value + 0.0)),
                Values::F32(part) => values.extend(part.iter().map(|&value| f64::from(value) + 0.0)),
                Values::F64(part) => values.extend(part.iter().map(|value| value + 0.0)),
            }
        }
        (!values.is_empty()).then_some(Self { values })
    }

    /// The values at the ascending `indices` of the sorted sample.
    fn values_at(self, indices: &[usize]) -> Vec<f64> {
        let (mut candidates, places) = self.candidates(indices);
        select(&mut candidates, 0, &places);
        places.iter().map(|&place| candidates[place]).collect()
    }

    /// Keeps only the values in the buckets that hold the ascending `indices`, and returns them with the new indices.
    ///
    /// A greater value is never in a lower bucket, so the answer is exact however the values are spread.
    fn candidates(mut self, indices: &[usize]) -> (Vec<f64>, Vec<usize>) {
        // Any range will do, since the outer buckets are open, and that of a subsample is quick to find.
        let subsample = self.values.iter().step_by(self.values.len().div_ceil(BUCKETS));
        let (low, high) = subsample.fold((f64::MAX, f64::MIN), |(low, high), &value| (value.min(low), value.max(high)));
        let buckets = kernel::buckets(&self.values, low, BUCKETS as f64 / (high - low), BUCKETS as u16 - 1);
        // No count or index below can overflow: each lies between 0 and the length of the sample.
        let mut counts = [0_usize; BUCKETS];
        for &bucket in &buckets {
            let count = &mut counts[usize::from(bucket) % BUCKETS];
            *count = count.wrapping_add(1);
        }

        let mut is_wanted = [false; BUCKETS];
        let mut places = Vec::with_capacity(indices.len());
        let mut end = 0_usize;
        let mut skipped = 0_usize;
        for (count, is_wanted) in counts.into_iter().zip(&mut is_wanted) {
            end = end.wrapping_add(count);
            while let Some(index) = indices.get(places.len()).filter(|&&index| index < end) {
                places.push(index - skipped);
                *is_wanted = true;
            }
            skipped = skipped.wrapping_add(if *is_wanted { 0 } else { count });
        }

        let mut kept = 0;
        for (index, &bucket) in (0..buckets.len()).zip(&buckets) {
            self.values[kept] = self.values[index];
            kept = kept.wrapping_add(is_wanted[usize::from(bucket) % BUCKETS].into());
        }
        self.values.truncate(kept);
        (self.values, places)
    }
}

/// The median, or `None` when every value is missing.
pub fn median_of(values: Values) -> Option<f64> {
    /// Fewer values than this are quicker to select among than to count.
    const MIN_COUNTED: usize = 24;
    let counted = match values {
        _ if values.len() < MIN_COUNTED => None,
        Values::F32(values) => middle_values(values).map(|both| both.map(f64::from)),
        Values::F64(values) => middle_values(values),
    };
    let [low, high] = counted.or_else(|| select_middle_values(values))?;
    // Adding zero turns −0.0 into 0.0.
    Some(interpolate(low, high, 0.5) + 0.0)
}

fn select_middle_values(values: Values) -> Option<[f64; 2]> {
    let mut values = HeldValues::new(&[values])?.values;
    let is_even = values.len().is_multiple_of(2);
    let half = values.len() / 2;
    let (below, &mut middle, _) = values.select_nth_unstable_by(half, f64::total_cmp);
    Some([if is_even { below.iter().copied().fold(f64::MIN, f64::max) } else { middle }, middle])
}

/// Like [`median_of`], for values from an iterator.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    median_of(Values::F64(&Vec::from_iter(values)))
}

/// Hyndman and Fan's type 7, for a `share` from 0 to 1. `None` when every value is missing.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
    let position = share * values.len().checked_sub(1)? as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    Some(interpolate(low, above.iter().copied().reduce(f64::min).unwrap_or(low), position.fract()))
}

/// The median, and the median absolute deviation scaled to a normal distribution's standard deviation.
pub(crate) fn median_and_mad(values: &[f64]) -> Option<(f64, f64)> {
    let centre = median_of(Values::F64(values))?;
    Some((centre, 1.4826 * median(values.iter().map(|value| (value - centre).abs()))?))
}

/// Reorders `values` so that the ascending `indices` hold what they would after sorting. `values[0]` has the index
/// `first`.
fn select(values: &mut [f64], first: usize, indices: &[usize]) {
    // Splitting nearest the centre leaves the least to partition again.
    let centre = first + values.len() / 2;
    let Some(split) = (0..indices.len()).min_by_key(|&i| indices[i].abs_diff(centre)) else { return };
    // A run of tied values is already in order.
    if values.iter().all(|&value| value == values[0]) {
        return;
    }
    let (below, _, above) = values.select_nth_unstable_by(indices[split] - first, f64::total_cmp);
    select(below, first, &indices[..split]);
    select(above, indices[split] + 1, &indices[split + 1..]);
}

fn interpolate(low: f64, high: f64, fraction: f64) -> f64 {
    let gap = high - low;
    if gap.is_finite() { low + fraction * gap } else { low * (1.0 - fraction) + high * fraction }
}
