//! Average precision: how well a profile retrieves its like from among others (Kalinin et al. 2025).

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A null distribution has this many random rankings; fewer if each has very many positives.
const NULL_SIZE: usize = 100_000;
const MAX_NULL_RANKS: usize = 20_000_000;

/// How many profiles a query should retrieve, and how many it should not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RetrievalCounts {
    pub positives: usize,
    pub negatives: usize,
}

/// The average precision of one query.
#[derive(Clone, Copy, Debug)]
pub struct Precision {
    pub value: f64,
    pub candidates: RetrievalCounts,
}

impl Precision {
    /// Computes a query's average precision from its similarities to `positives` and `negatives`. `None` unless there
    /// are both.
    ///
    /// ```
    /// use cytofusion_stats::retrieval::Precision;
    ///
    /// // The positives come first and third.
    /// assert_eq!(Precision::of(vec![0.2, 0.9], &[0.5, 0.1]).map(|found| found.value), Some((1.0 + 2.0 / 3.0) / 2.0));
    /// ```
    pub fn of(mut positives: Vec<f32>, negatives: &[f32]) -> Option<Self> {
        // With fewer positives than this, a sweep over the negatives for each is quicker than a search for each
        // negative.
        const FEW: usize = 24;
        let candidates = RetrievalCounts { positives: positives.len(), negatives: negatives.len() };
        positives.sort_unstable_by(|a, b| b.total_cmp(a));
        let before: Vec<usize> = match positives.len() {
            ..FEW => positives.iter().map(|&own| count_above(negatives, own)).collect(),
            _ => {
                let mut between = vec![0; positives.len() + 1];
                negatives.iter().for_each(|&other| between[positives.partition_point(|&own| own >= other)] += 1);
                between[..positives.len()]
                    .iter()
                    .scan(0, |total, count| Some(std::mem::replace(total, *total + count) + count))
                    .collect()
            }
        };
        (!positives.is_empty() && !negatives.is_empty()).then(|| Self { value: from_ranks(&before), candidates })
    }
}

fn count_above(values: &[f32], threshold: f32) -> usize {
    // Cannot overflow: there are fewer than 2³² wells. A checked sum would not be vectorised.
    values.iter().fold(0_u32, |count, &value| count.wrapping_add((value > threshold).into())) as usize
}

/// The average precision when so many negatives come `before` each positive.
fn from_ranks(before: &[usize]) -> f64 {
    before.iter().zip(1..).map(|(before, found): (_, usize)| found as f64 / (found + before) as f64).sum::<f64>()
        / before.len() as f64
}

/// The average precisions of random rankings, in ascending order.
pub struct NullDistribution(Vec<f32>);

impl NullDistribution {
    pub fn new(RetrievalCounts { positives, negatives }: RetrievalCounts, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut ranks = Vec::with_capacity(positives);
        let mut is_taken = vec![false; positives + negatives];
        let mut draw = || {
            // Floyd's way to draw without replacement.
            for last in negatives..negatives + positives {
                let rank = Some(random.random_range(0..=last)).filter(|&rank| !is_taken[rank]).unwrap_or(last);
                is_taken[rank] = true;
                ranks.push(rank);
            }
            ranks.sort_unstable();
            ranks.iter_mut().enumerate().for_each(|(found, rank)| (is_taken[*rank], *rank) = (false, *rank - found));
            let precision = from_ranks(&ranks);
            ranks.clear();
            precision as f32
        };
        let mut values: Vec<f32> = (0..(MAX_NULL_RANKS / positives).clamp(2000, NULL_SIZE)).map(|_| draw()).collect();
        values.sort_unstable_by(f32::total_cmp);
        Self(values)
    }

    /// The chance of a mean average precision as high as `mean`, given each query's distribution. A treatment's
    /// queries share their similarities, so they are taken to rise and fall together, as copairs takes them.
    pub fn p_value(mean: f64, queries: &[&Self]) -> f64 {
        let size = queries.iter().map(|null| null.0.len()).min().unwrap_or(0);
        let at = |place: usize| {
            queries.iter().map(|null| f64::from(null.0[place * null.0.len() / size])).sum::<f64>()
                / queries.len() as f64
        };
        let (mut low, mut high) = (0, size);
        while low < high {
            let middle = low.midpoint(high);
            // A tie counts as reaching the mean, since a perfect ranking of a few is not rare.
            if at(middle) < mean * (1.0 - 1e-6) { low = middle + 1 } else { high = middle }
        }
        (size - low + 1) as f64 / (size + 1) as f64
    }
}
