use crate::quantiles::Sample;
use crate::spread::Spread;
use crate::{Bin, BinCount, BinCounter, ChiSquare, Cutoffs, Edges, Stability, Tally, Values};

/// What the negative controls of one control group say about one feature.
#[derive(Clone, Debug)]
pub struct Reference {
    /// Control cells with a value.
    pub control_cells: u64,
    /// The bins that exist; none when the feature is constant in the controls.
    pub bins: Vec<ControlBin>,
    /// The controls' 1st and 99th percentiles (type 7), by which profiles are scaled.
    pub percentile_1: f64,
    pub percentile_99: f64,
    pub stability: Stability,
    counter: BinCounter,
    well_means: Option<Spread>,
}

#[derive(Clone, Debug)]
pub struct ControlBin {
    pub bin: Bin,
    /// Of the pooled control cells.
    pub share: f64,
    well_percents: Option<Spread>,
}

/// One well's values of a feature, beside a [`Reference`].
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// Cells with a value.
    pub cells: u64,
    pub mean: f64,
    /// Against the control wells' means.
    pub mean_z: Option<f64>,
    /// One for each of the reference's bins.
    pub bins: Vec<WellBin>,
    pub test: Option<ChiSquare>,
    /// The counts between [`Reference::fine_edges`].
    pub fine_counts: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WellBin {
    pub number: u8,
    pub count: u64,
    pub percent: f64,
    /// Against the control wells' percents.
    pub z: Option<f64>,
}

impl Reference {
    /// `None` when no control cell has a value.
    pub fn fit(control_wells: &[Values], bins: BinCount) -> Option<Self> {
        let mut sample = Sample::new(control_wells)?;
        let others = [sample.type_7(1, 100), sample.type_6(3, 100), sample.type_6(97, 100), sample.type_7(99, 100)];
        let (cutoffs, [percentile_1, low_tail, high_tail, percentile_99]) =
            Cutoffs::with_quantiles(&mut sample, bins, others);
        drop(sample);

        let cuts = [cutoffs.inner(), &[low_tail, high_tail]].concat();
        let (edges, tallies) = tally_around_ties(cuts, control_wells);
        let counter = BinCounter::new(&cutoffs, edges);
        let counts: Vec<Vec<u64>> =
            tallies.iter().map(|well| counter.merge(&well.counts).flatten().collect()).collect();
        let control_cells: u64 = tallies.iter().map(|well| well.cells).sum();

        let control_bin = |(index, bin): (usize, Bin)| {
            let wells = counts.iter().map(|counts| counts[index]);
            let percents: Vec<f64> =
                wells.clone().zip(&tallies).map(|(count, well)| percent(count, well.cells)).collect();
            let share = wells.sum::<u64>() as f64 / control_cells as f64;
            ControlBin { bin, share, well_percents: Spread::of_percents(&percents) }
        };
        let bins: Vec<ControlBin> = cutoffs.bins().enumerate().map(control_bin).collect();
        let tests: Vec<(u64, ChiSquare)> = (tallies.iter().zip(&counts))
            .filter_map(|(well, counts)| Some((well.cells, test(counts.iter().copied(), &bins)?)))
            .collect();
        let means: Vec<f64> = tallies.iter().filter_map(|well| well.mean).collect();
        Some(Self {
            control_cells,
            bins,
            percentile_1,
            percentile_99,
            stability: Stability::of_group(&tests),
            counter,
            well_means: Spread::of_measurements(&means),
        })
    }

    /// The inner cutoffs and the controls' 3rd and 97th percentiles, where rare responders land.
    /// One that several control cells share is followed by the next `f64`, so that the tied value
    /// has an interval to itself.
    pub fn fine_edges(&self) -> &[f64] {
        self.counter.edges().as_slice()
    }

    /// `None` when no cell of the well has a value.
    pub fn compare(&self, well: Values) -> Option<Comparison> {
        let Tally { cells, mean, counts } = self.counter.edges().tally(well);
        let mean = mean?;
        let mut bins = Vec::with_capacity(self.bins.len());
        for (count, control) in self.counter.merge(&counts).flatten().zip(&self.bins) {
            let percent = percent(count, cells);
            let z = control.well_percents.and_then(|spread| spread.z(percent));
            bins.push(WellBin { number: control.bin.number, count, percent, z });
        }
        Some(Comparison {
            cells,
            mean,
            mean_z: self.well_means.and_then(|spread| spread.z(mean)),
            test: test(bins.iter().map(|bin| bin.count), &self.bins),
            bins,
            fine_counts: counts,
        })
    }
}

impl Comparison {
    /// The little that can be said of a well that has no controls to compare with.
    pub fn without_reference(well: Values) -> Option<Self> {
        let Tally { cells, mean, .. } = Edges::default().tally(well);
        Some(Self { cells, mean: mean?, mean_z: None, bins: Vec::new(), test: None, fine_counts: Vec::new() })
    }
}

/// The fine edges for `cuts`, and the tally of each control well that has a value.
fn tally_around_ties(cuts: Vec<f64>, control_wells: &[Values]) -> (Edges, Vec<Tally>) {
    let tally = |edges: &Edges| -> Vec<Tally> {
        control_wells.iter().map(|&well| edges.tally(well)).filter(|well| well.cells > 0).collect()
    };
    let around_every_cut = Edges::new(cuts.iter().flat_map(|&cut| [cut, cut.next_up()]).collect());
    let wells = tally(&around_every_cut);
    let is_tied = |cut: &&f64| {
        let interval = around_every_cut.interval_of(**cut);
        wells.iter().map(|well| well.counts[interval]).sum::<u64>() > 1
    };
    let above_ties = cuts.iter().filter(is_tied).map(|cut| cut.next_up()).filter(|edge| edge.is_finite());
    let edges = Edges::new(above_ties.chain(cuts.iter().copied()).collect());
    let wells = tally(&edges);
    (edges, wells)
}

fn percent(count: u64, cells: u64) -> f64 {
    100.0 * count as f64 / cells as f64
}

fn test(counts: impl Iterator<Item = u64> + Clone, bins: &[ControlBin]) -> Option<ChiSquare> {
    ChiSquare::test(counts.zip(bins).map(|(count, bin)| (count as f64, bin.share)))
}
