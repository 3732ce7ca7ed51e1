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
        let others = [sample.type_7(1, 100), sample.type_6(3, 100), sample.type_6(97, 100), sample.type_7(99, 100)];
        let (cutoffs, [percentile_1, low_tail, high_tail, percentile_99]) =
            Cutoffs::with_quantiles(sample, bins, others);

        let cuts = [cutoffs.inner(), &[low_tail, high_tail]].concat();
        let (counter, wells) = count_controls(&cutoffs, &cuts, control_wells);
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
}

/// A control well that has values.
struct ControlWell {
    cells: u64,
    mean: f64,
    /// Of the bins that exist.
    counts: Vec<u64>,
}

/// A counter whose edges are `cuts` and the number after each tied one, and the control wells' counts.
fn count_controls(cutoffs: &Cutoffs, cuts: &[f64], control_wells: Replay) -> (BinCounter, Vec<ControlWell>) {
    let around_every_cut =
        BinCounter::new(cutoffs, Edges::new(cuts.iter().flat_map(|&cut| [cut, cut.next_up()]).collect()));
    let edges = around_every_cut.edges();
    let (mut counts, mut pooled) = (Vec::new(), vec![0; edges.as_slice().len() + 1]);
    let mut count = |well: Values| {
        let (cells, mean) = edges.tally(well, &mut counts)?;
        pooled.iter_mut().zip(&counts).for_each(|(pooled, count)| *pooled += count);
        let mut of_bins = Vec::with_capacity(cutoffs.as_slice().len());
        of_bins.extend(around_every_cut.merge(&counts).flatten());
        Some(ControlWell { cells, mean, counts: of_bins })
    };
    let mut wells = Vec::new();
    control_wells(&mut |well| wells.extend(count(well)));
    let tied = cuts.iter().filter(|&&cut| pooled[edges.interval_of(cut)] > 1);
    let above_ties = tied.map(|cut| cut.next_up()).filter(|edge| edge.is_finite());
    (BinCounter::new(cutoffs, Edges::new(above_ties.chain(cuts.iter().copied()).collect())), wells)
}

pub(crate) fn percent(count: u64, cells: u64) -> f64 {
    100.0 * count as f64 / cells as f64
}

pub(crate) fn test(counts: impl Iterator<Item = u64> + Clone, bins: &[ControlBin]) -> Option<ChiSquare> {
    ChiSquare::test(counts.zip(bins).map(|(count, bin)| (count as f64, bin.share)))
}
