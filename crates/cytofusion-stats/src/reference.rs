//! Fits the negative controls of one feature: the bins, shares and spreads that wells are compared with.

use crate::bin_count::BinCount;
use crate::chi_square::ChiSquare;
use crate::cutoffs::{Bin, BinCounter, Cutoffs};
use crate::edges::Edges;
use crate::outliers::{NormalScale, TailCount};
use crate::quantiles::{QuantileSource, Replay};
use crate::spread::Spread;
use crate::stability::Stability;
use crate::values::Values;

/// The distribution of one feature among the negative controls of one control group.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Reference {
    /// The number of control cells that have a value.
    pub control_cells: u64,
    /// The bins that exist; none when the feature is constant in the controls.
    pub bins: Vec<ControlBin>,
    /// The controls' 1st and 99th percentiles (type 7), by which profiles are scaled.
    pub percentile_1: f64,
    pub percentile_99: f64,
    pub stability: Stability,
    /// The conversion to normal scores, or `None` when most control cells have the same value.
    pub scale: Option<NormalScale>,
    /// The control cells below, between and above [`Self::fine_edges`].
    pub(crate) fine_counts: Vec<u64>,
    pub(crate) counter: BinCounter,
    pub(crate) well_means: Option<Spread>,
}

/// One bin of a [`Reference`], and how the controls fill it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct ControlBin {
    pub bin: Bin,
    /// The share of the pooled control cells that lie in this bin.
    pub share: f64,
    pub(crate) well_percents: Option<Spread>,
}

impl Reference {
    /// Fits the values of each control well. Returns `None` when no control cell has a value.
    pub fn fit(control_wells: &[Values], bins: BinCount) -> Option<Self> {
        let sample = QuantileSource::new(control_wells)?;
        Some(Self::of_sample(sample, &|visit| control_wells.iter().copied().for_each(visit), bins))
    }

    /// The same as [`Self::fit`], for controls that are read several times and never held together.
    pub fn fit_replayed(control_wells: Replay, bins: BinCount) -> Option<Self> {
        Some(Self::of_sample(QuantileSource::replayed(control_wells)?, control_wells, bins))
    }

    fn of_sample(sample: QuantileSource, control_wells: Replay, bins: BinCount) -> Self {
        let [low_tail, low, high, high_tail] = [3, 20, 80, 97].map(|percent| sample.type_6(percent, 100));
        let others = [sample.type_7(1, 100), low_tail, low, high, high_tail, sample.type_7(99, 100)];
        let (cutoffs, percentiles) = Cutoffs::with_quantiles(sample, bins, others);
        let [percentile_1, low_tail, low, high, high_tail, percentile_99] = percentiles;

        let ControlCounts { counter, fine_counts, wells } =
            count_controls(&cutoffs, [low_tail, high_tail], control_wells);
        let tails = [0, 1].map(|side| wells.iter().map(|well| well.tails[side]).collect::<Vec<_>>());
        let control_cells: u64 = wells.iter().map(|well| well.cells).sum();
        let control_bin = |(index, bin): (usize, Bin)| {
            let percents: Vec<f64> = wells.iter().map(|well| percent(well.counts[index], well.cells)).collect();
            let share = wells.iter().map(|well| well.counts[index]).sum::<u64>() as f64 / control_cells as f64;
            ControlBin { bin, share, well_percents: Spread::of_percents(&percents) }
        };
        let bins: Vec<ControlBin> = cutoffs.bins().enumerate().map(control_bin).collect();
        let tests: Vec<(u64, ChiSquare)> = wells
            .iter()
            .filter_map(|well| Some((well.cells, test_well(well.counts.iter().copied(), &bins)?)))
            .collect();
        let means: Vec<f64> = wells.iter().map(|well| well.mean).collect();
        Self {
            control_cells,
            bins,
            percentile_1,
            percentile_99,
            stability: Stability::of_group(&tests),
            scale: NormalScale::new([low_tail, low, high, high_tail], [&tails[0], &tails[1]]),
            fine_counts,
            counter,
            well_means: Spread::of_measurements(&means),
        }
    }

    /// The edges of the fine bins: the inner cutoffs, and the controls' 3rd and 97th percentiles, beyond which rare
    /// responders land. An edge that several control cells equal is followed by the next `f64`, so that the tied value
    /// has an interval to itself.
    pub fn fine_edges(&self) -> &[f64] {
        self.counter.edges().as_slice()
    }

    /// Fills `counts` with the number of `values` below, between and above [`Self::fine_edges`].
    pub fn count_finely(&self, values: Values, counts: &mut Vec<u64>) {
        self.counter.edges().tally(values, counts);
    }
}

/// A control well that has values.
struct ControlWell {
    cells: u64,
    mean: f64,
    /// The well's cells in each bin that exists.
    counts: Vec<u64>,
    /// The well's cells below the 3rd percentile and above the 97th. A cell exactly at a percentile counts as a half.
    tails: [TailCount; 2],
}

/// The controls of one group, counted into bins.
struct ControlCounts {
    /// The counter of the group's bins. Its edges become [`Reference::fine_edges`].
    counter: BinCounter,
    /// The pooled control cells below, between and above the counter's edges.
    fine_counts: Vec<u64>,
    wells: Vec<ControlWell>,
}

/// Counts the controls in one pass. `tails` are their 3rd and 97th percentiles.
fn count_controls(cutoffs: &Cutoffs, tails: [f64; 2], control_wells: Replay) -> ControlCounts {
    let cuts = [cutoffs.inner(), &tails].concat();
    let around_every_cut =
        BinCounter::new(cutoffs, Edges::new(cuts.iter().flat_map(|&cut| [cut, cut.next_up()]).collect()));
    let edges = around_every_cut.edges();
    let mut counts = Vec::new();
    let mut pooled = vec![0; edges.as_slice().len() + 1];
    let at_tails = tails.map(|tail| edges.interval_of(tail));
    let mut count = |well: Values| {
        let (cells, mean) = edges.tally(well, &mut counts)?;
        // These sums cannot overflow: each is at most the number of control cells.
        pooled.iter_mut().zip(&counts).for_each(|(pooled, &count)| *pooled = count.wrapping_add(*pooled));
        let below = |at: usize| counts[..at].iter().copied().fold(0, u64::wrapping_add);
        let mut of_bins = Vec::with_capacity(cutoffs.as_slice().len());
        of_bins.extend(around_every_cut.merge(&counts).flatten());
        let [low, high] = at_tails.map(|at| below(at) as f64 + counts[at] as f64 / 2.0);
        let tails = [low, cells as f64 - high].map(|in_tail| TailCount { cells: cells as f64, in_tail });
        Some(ControlWell { cells, mean, counts: of_bins, tails })
    };
    let mut wells = Vec::new();
    control_wells(&mut |well| wells.extend(count(well)));
    let tied = cuts.iter().filter(|&&cut| pooled[edges.interval_of(cut)] > 1);
    let above_ties = tied.map(|cut| cut.next_up()).filter(|edge| edge.is_finite());
    let fine_edges = Edges::new(above_ties.chain(cuts.iter().copied()).collect());
    let mut fine_counts = vec![0; fine_edges.as_slice().len() + 1];
    for (&lower, count) in [f64::NEG_INFINITY].iter().chain(edges.as_slice()).zip(pooled) {
        fine_counts[fine_edges.interval_of(lower)] += count;
    }
    ControlCounts { counter: BinCounter::new(cutoffs, fine_edges), fine_counts, wells }
}

pub(crate) fn percent(count: u64, cells: u64) -> f64 {
    100.0 * count as f64 / cells as f64
}

/// Tests a well's counts against the controls' shares. The expected counts add up to all of the well's cells,
/// so cells in a bin that holds no control cell still count against the well, as a shortfall in the other bins.
pub(crate) fn test_well(counts: impl Iterator<Item = u64> + Clone, bins: &[ControlBin]) -> Option<ChiSquare> {
    let pairs = counts.zip(bins).map(|(count, bin)| (count as f64, bin.share));
    ChiSquare::test_with_total(pairs.clone(), pairs.map(|(count, _)| count).sum())
}
