//! Percentile cutoffs, and counting values into the bins between them.

use std::ops::Range;

use crate::bin_count::BinCount;
use crate::edges::Edges;
use crate::quantiles::{QuantileSource, Rank, Replay};
use crate::values::Values;

/// The bounds q₀…q_B of B bins, in ascending order. Ties make some of them equal.
///
/// ```
/// use cytofusion_stats::{Cutoffs, Values};
///
/// let cutoffs = Cutoffs::try_from(vec![0.0, 0.0, 2.0, 5.0])?;
/// let counts = cutoffs.counter().count(Values::F64(&[-1.0, 0.0, 2.0, 9.0, 9.0]));
/// assert_eq!(counts, [None, Some(2), Some(3)]);
/// # Ok::<(), cytofusion_stats::CutoffsError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Cutoffs(Vec<f64>);

/// Why a list of numbers cannot serve as [`Cutoffs`].
#[derive(Debug, thiserror::Error)]
pub enum CutoffsError {
    #[error("cutoffs must be a list of 2 to 101 numbers, not {0}")]
    Length(usize),
    #[error("cutoffs must be numbers in ascending order")]
    Order,
}

/// A bin that exists: one whose cutoffs differ.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Bin {
    /// The bin's number, counted from 1. A bin keeps its number when ties remove others.
    pub number: u8,
    pub lower: f64,
    pub upper: f64,
}

impl Cutoffs {
    /// Takes the minimum, the type 6 quantiles and the maximum of `values`. Returns `None` when every value is missing.
    pub fn of(values: &[Values], bins: BinCount) -> Option<Self> {
        Some(Self::with_quantiles(QuantileSource::new(values)?, bins, []).0)
    }

    /// Like [`Self::of`], for more values than fit in memory. They are gone through several times.
    pub fn of_replayed(values: Replay, bins: BinCount) -> Option<Self> {
        Some(Self::with_quantiles(QuantileSource::replayed(values)?, bins, []).0)
    }

    /// Finds the cutoffs together with the quantiles at `others`, which is cheaper than two selections.
    pub(crate) fn with_quantiles<const N: usize>(
        sample: QuantileSource,
        bins: BinCount,
        others: [Rank; N],
    ) -> (Self, [f64; N]) {
        let ranks: Vec<Rank> = (0..=bins.get()).map(|i| sample.type_6(i, bins.get())).chain(others).collect();
        let quantiles = sample.quantiles(&ranks);
        let (cutoffs, others) = quantiles.split_at(bins.get() + 1);
        (Self(cutoffs.to_vec()), std::array::from_fn(|i| others[i]))
    }

    pub fn as_slice(&self) -> &[f64] {
        &self.0
    }

    /// The bins that exist, in ascending order.
    pub fn bins(&self) -> impl Iterator<Item = Bin> + '_ {
        let bins = self.0.windows(2).zip(1..).map(|(pair, number)| Bin { number, lower: pair[0], upper: pair[1] });
        bins.filter(|bin| bin.upper > bin.lower)
    }

    /// The cutoffs other than the minimum and the maximum.
    pub(crate) fn inner(&self) -> &[f64] {
        &self.0[1..self.0.len() - 1]
    }

    /// Prepares to count values into these bins.
    pub fn counter(&self) -> BinCounter {
        BinCounter::new(self, Edges::new(self.inner().to_vec()))
    }
}

impl TryFrom<Vec<f64>> for Cutoffs {
    type Error = CutoffsError;

    fn try_from(cutoffs: Vec<f64>) -> Result<Self, Self::Error> {
        if !(2..=101).contains(&cutoffs.len()) {
            return Err(CutoffsError::Length(cutoffs.len()));
        }
        if cutoffs.is_sorted() { Ok(Self(cutoffs)) } else { Err(CutoffsError::Order) }
    }
}

/// Counts values into the bins of some [`Cutoffs`]. The first bin that exists reaches to −∞ and the
/// last to +∞.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "UncheckedCounter")]
pub struct BinCounter {
    edges: Edges,
    /// For each of the B bins, the intervals between `edges` that make it up.
    spans: Vec<Option<Range<usize>>>,
}

#[derive(serde::Deserialize)]
struct UncheckedCounter {
    edges: Edges,
    spans: Vec<Option<Range<usize>>>,
}

impl TryFrom<UncheckedCounter> for BinCounter {
    type Error = &'static str;

    fn try_from(UncheckedCounter { edges, spans }: UncheckedCounter) -> Result<Self, Self::Error> {
        let intervals = edges.as_slice().len() + 1;
        let is_valid = spans.iter().flatten().all(|span| span.start <= span.end && span.end <= intervals);
        is_valid.then_some(Self { edges, spans }).ok_or("each bin must be a range of the intervals between the edges")
    }
}

impl BinCounter {
    /// `edges` must include the inner cutoffs, and may include further edges.
    pub(crate) fn new(cutoffs: &Cutoffs, edges: Edges) -> Self {
        let mut spans = vec![None; cutoffs.0.len() - 1];
        let mut start = 0;
        let mut bins = cutoffs.bins().peekable();
        while let Some(bin) = bins.next() {
            let end = if bins.peek().is_some() { edges.interval_of(bin.upper) } else { edges.as_slice().len() + 1 };
            spans[usize::from(bin.number) - 1] = Some(start..end);
            start = end;
        }
        Self { edges, spans }
    }

    /// The number of values in each of the B bins, or `None` for a bin that does not exist.
    pub fn count(&self, values: Values) -> Vec<Option<u64>> {
        let mut counts = Vec::new();
        self.edges.tally(values, &mut counts);
        self.merge(&counts).collect()
    }

    /// The memory that the counter has allocated.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.spans) + self.edges.as_slice().len() * (size_of::<f64>() + size_of::<f32>())
    }

    pub(crate) fn edges(&self) -> &Edges {
        &self.edges
    }

    /// Adds up the counts between the edges into counts of bins.
    pub(crate) fn merge<'a>(&'a self, counts: &'a [u64]) -> impl Iterator<Item = Option<u64>> + 'a {
        // Cannot overflow: the counts add up to the number of values.
        self.spans.iter().map(|span| span.clone().map(|span| counts[span].iter().copied().fold(0, u64::wrapping_add)))
    }
}
