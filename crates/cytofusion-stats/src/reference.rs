use crate::outliers::{NormalScale, TailCount};
use crate::quantiles::{Replay, Sample};
use crate::spread::Spread;
use crate::{Bin, BinCount, BinCounter, ChiSquare, Cutoffs, Edges, Stability, Values};

/// What the negative controls of one control group say about one feature.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Reference {
    /// Control cells with a value.
    pub control_cells: u64,
    /// The bins that exist; none when the feature is constant in the controls.
    pub bins: Vec<ControlBin>,
    /// The controls' 1st and 99th percentiles (type 7), by which profiles are scaled.
    pub percentile_1: f64,
    pub percentile_99: f64,
    pub stability: Stability,
    /// `None` when most control cells have the same value.
    pub scale: Option<NormalScale>,
    /// The control cells below, between and above [`Self::fine_edges`].
    pub(crate) fine_counts: Vec<u64>,
    pub(crate) counter: BinCounter,
    pub(crate) well_means: Option<Spread>,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct ControlBin {
    pub bin: Bin,
    /// Of the pooled control cells.
    pub share: f64,
    pub(crate) well_percents: Option<Spread>,
}

impl Reference {
    /// `None` when no control cell has a value.
    pub fn fit(control_wells: &[Values], bins: BinCount) -> Option<Self> {
        let sample = Sample::new(control_wells)?;
        Some(Self::of_sample(sample, &|visit| control_wells.iter().copied().for_each(visit), bins))
    }

    /// The same as [`Self::fit`], for controls that are read several times and never held together.
    pub fn fit_replayed(control_wells: Replay, bins: BinCount) -> Option<Self> {
        Some(Self::of_sample(Sample::replayed(control_wells)?, control_wells, bins))
    }

    fn of_sample(sample: Sample, control_wells: Replay, bins: BinCount) -> Self {
        let [low_tail, low, high, high_tail] = [3, 20, 80, 97].map(|percent| sample.type_6(percent, 100));
        let others = [sample.type_7(1, 100), low_tail, low, high, high_tail, sample.type_7(99, 100)];
        let (cutoffs, percentiles) = Cutoffs::with_quantiles(sample, bins, others);
        let [percentile_1, low_tail, low, high, high_tail, percentile_99] = percentiles;

        let (counter, fine_counts, wells) = count_controls(&cutoffs, [low_tail, high_tail], control_wells);
        let tails = [0, 1].map(|side| wells.iter().map(|well| well.tails[side]).collect::<Vec<_>>());
        let control_cells: u64 = wells.iter().map(|well| well.cells).sum();
        let control_bin = |(index, bin): (usize, Bin)| {
            let percents: Vec<f64> = wells.iter().map(|well| percent(well.counts[index], well.cells)).collect();
            let share = wells.iter().map(|well| well.counts[index]).sum::<u64>() as f64 / control_cells as f64;
            ControlBin { bin, share, well_percents: Spread::of_percents(&percents) }
        };
        let bins: Vec<ControlBin> = cutoffs.bins().enumerate().map(control_bin).collect();
        let tests: Vec<(u64, ChiSquare)> =
            wells.iter().filter_map(|well| Some((well.cells, test(well.counts.iter().copied(), &bins)?))).collect();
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

    /// The inner cutoffs and the controls' 3rd and 97th percentiles, where rare responders land.
    /// One that several control cells share is followed by the next `f64`, so that the tied value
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
    /// Of the bins that exist.
    counts: Vec<u64>,
    /// Below the 3rd percentile and above the 97th. A cell that is at one counts as a half.
    tails: [TailCount; 2],
}

/// A counter whose edges are the inner cutoffs, the `tails` and the number after each tied one; the pooled counts between
/// those edges; and each control well's counts.
fn count_controls(
    cutoffs: &Cutoffs,
    tails: [f64; 2],
    control_wells: Replay,
) -> (BinCounter, Vec<u64>, Vec<ControlWell>) {
    let cuts = [cutoffs.inner(), &tails].concat();
    let around_every_cut =
        BinCounter::new(cutoffs, Edges::new(cuts.iter().flat_map(|&cut| [cut, cut.next_up()]).collect()));
    let edges = around_every_cut.edges();
    let (mut counts, mut pooled) = (Vec::new(), vec![0; edges.as_slice().len() + 1]);
    let at_tails = tails.map(|tail| edges.interval_of(tail));
    let mut count = |well: Values| {
        let (cells, mean) = edges.tally(well, &mut counts)?;
        pooled.iter_mut().zip(&counts).for_each(|(pooled, count)| *pooled += count);
        let mut of_bins = Vec::with_capacity(cutoffs.as_slice().len());
        of_bins.extend(around_every_cut.merge(&counts).flatten());
        let [low, high] = at_tails.map(|at| counts[..at].iter().sum::<u64>() as f64 + counts[at] as f64 / 2.0);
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
    (BinCounter::new(cutoffs, fine_edges), fine_counts, wells)
}

pub(crate) fn percent(count: u64, cells: u64) -> f64 {
    100.0 * count as f64 / cells as f64
}

pub(crate) fn test(counts: impl Iterator<Item = u64> + Clone, bins: &[ControlBin]) -> Option<ChiSquare> {
    ChiSquare::test(counts.zip(bins).map(|(count, bin)| (count as f64, bin.share)))
}
