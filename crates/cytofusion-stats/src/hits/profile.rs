//! A well's profile: a few numbers for each feature, each the mean of a score over the well's cells.

use ndarray::{Array1, Array2};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::ranks::{RANK_SCALE, mid_ranks};

/// A squared normal score has about this standard deviation in the default bins.
const SPREAD_SCALE: f64 = 1.14;

/// The lower limits of the variances of the shift and spread scores. Without them, two stray cells in a feature that is
/// nearly constant would outweigh a phenotype.
const MIN_VARIANCES: [f64; 2] = [0.025, 0.15];

/// With fewer reference cells than this, a value that none of them has may still be common, so [`MIN_VARIANCES`] are
/// raised in proportion.
const FLOOR_CELLS: f64 = 400.0;

/// Fewer reference cells than this say too little of a feature's distribution.
const MIN_REFERENCE_CELLS: u64 = 20;

/// Unlike other cells, a reference cell cannot lie beyond the reference's extremes. So that this does not pass for a
/// wider spread, about this many ranks at either end get the same spread score.
const END_CELLS: f64 = 4.0;

/// The tails are the bins whose middle is within this share of either end.
const TAIL: f64 = 0.025;

/// One feature's counts in each well of a plate.
pub struct FeatureCounts {
    bins: usize,
    counts: Vec<u32>,
}

impl FeatureCounts {
    /// Makes zeroed counts. `bins` is the largest number of bins that any of the wells has.
    pub fn new(wells: usize, bins: usize) -> Self {
        Self { bins: bins.max(1), counts: vec![0; wells * bins.max(1)] }
    }

    /// One well's counts, to be filled in. Wells are numbered from the plate's first.
    #[inline]
    pub fn of_mut(&mut self, well: usize) -> &mut [u32] {
        &mut self.counts[well * self.bins..][..self.bins]
    }

    /// One well's counts. Wells are numbered from the plate's first.
    pub fn of(&self, well: usize) -> &[u32] {
        &self.counts[well * self.bins..][..self.bins]
    }

    /// Adds the counts of `wells` to `totals`, which grows if it has too few bins.
    pub fn add_up(&self, wells: impl Iterator<Item = usize>, totals: &mut Vec<u64>) {
        totals.resize(totals.len().max(self.bins), 0);
        for well in wells {
            // Cannot overflow: a total is at most the number of cells in the screen.
            totals.iter_mut().zip(self.of(well)).for_each(|(total, &count)| *total = total.wrapping_add(count.into()));
        }
    }
}

/// The layout of a profile. The tested coordinates come first: each feature's shift and spread, then the excess of
/// unusual cells. Each feature's tail balance follows, and serves only to describe a change.
#[derive(Clone, Copy)]
pub(super) struct Coordinates {
    pub features: usize,
}

impl Coordinates {
    pub fn shift(self, feature: usize) -> usize {
        2 * feature
    }

    pub fn spread(self, feature: usize) -> usize {
        2 * feature + 1
    }

    pub fn rare(self) -> usize {
        2 * self.features
    }

    pub fn tested(self) -> usize {
        self.rare() + 1
    }

    pub fn tail_balance(self, feature: usize) -> usize {
        self.tested() + feature
    }

    pub fn all(self) -> usize {
        self.tested() + self.features
    }
}

/// The scores of one feature's bins. Each has a mean of 0 among the reference cells.
pub(super) struct BinScores {
    /// For each bin: the shift, the spread and the tail balance.
    scores: Vec<[f64; 3]>,
    /// A pure shift moves cells into one tail, and so adds this factor times its square to the spread.
    curvature: f64,
    /// The variances of one reference cell's shift and spread scores.
    variances: [f64; 2],
}

impl BinScores {
    /// Derives the scores from the reference's count in each bin. Returns `None` if it has too few cells.
    pub fn new(reference: &[u64]) -> Option<Self> {
        let cells = Some(reference.iter().sum::<u64>()).filter(|&cells| cells >= MIN_REFERENCE_CELLS)? as f64;
        let shares: Vec<f64> = reference.iter().map(|&count| count as f64 / cells).collect();
        let mut scores: Vec<[f64; 3]> =
            mid_ranks(&shares).map(|rank| raw_scores(rank, (END_CELLS / cells).max(0.01))).collect();
        let mean = |scores: &[[f64; 3]], of: &dyn Fn(&[f64; 3]) -> f64| {
            scores.iter().zip(&shares).map(|(score, share)| share * of(score)).sum::<f64>()
        };
        for kind in 0..3 {
            let centre = mean(&scores, &|score| score[kind]);
            scores.iter_mut().for_each(|score| score[kind] -= centre);
        }
        // Ties correlate the spread with the shift, so the shift is regressed out of it.
        let floor = MIN_VARIANCES.map(|floor| floor * (FLOOR_CELLS / cells).max(1.0)).map(|floor| floor.min(1.0));
        let shift_variance = mean(&scores, &|score| score[0].powi(2)).max(floor[0]);
        let slope = mean(&scores, &|score| score[0] * score[1]) / shift_variance;
        scores.iter_mut().for_each(|score| score[1] -= slope * score[0]);
        Some(Self {
            curvature: 0.75 * mean(&scores, &|score| score[0].powi(2) * score[1]),
            variances: [shift_variance, mean(&scores, &|score| score[1].powi(2)).max(floor[1])],
            scores,
        })
    }

    /// Averages the scores over each well's cells. `wells` gives each well's index in `counts` and its number of cells.
    pub fn measure(&self, counts: &FeatureCounts, wells: impl Iterator<Item = (usize, u64)>) -> FeatureProfile {
        let wells = wells.map(|(well, cells)| self.measure_well(counts.of(well), cells as f64)).collect();
        FeatureProfile { wells, variances: self.variances.map(|variance| variance as f32) }
    }

    fn measure_well(&self, counts: &[u32], cells: f64) -> Option<Measurement> {
        let (mut present, mut sums, mut squares) = (0.0, [0.0; 3], [0.0; 2]);
        for (&count, score) in counts.iter().zip(&self.scores) {
            let count = f64::from(count);
            present += count;
            (0..3).for_each(|kind| sums[kind] += count * score[kind]);
            (0..2).for_each(|kind| squares[kind] += count * score[kind] * score[kind]);
        }
        if present < 2.0 {
            return None;
        }
        let [shift, spread, balance] = sums.map(|sum| sum / present);
        let variance = |kind: usize, mean: f64| (squares[kind] - present * mean * mean) / (present - 1.0);
        let (shift_variance, spread_variance) = (variance(0, shift), variance(1, spread));
        let spread = spread - self.curvature * (shift * shift - shift_variance / present);
        // A mean over some of the cells is shrunk until it is no noisier than a mean over all.
        let shrinkage = (present / cells).min(1.0).sqrt();
        Some(Measurement {
            means: [shift, spread, balance].map(|mean| (mean * shrinkage) as f32),
            variance: (shift_variance + spread_variance) as f32,
        })
    }
}

/// The uncentred shift, spread and tail-balance scores of a rank. For the spread, the rank is kept at least `end` from
/// 0 and 1.
fn raw_scores(rank: f64, end: f64) -> [f64; 3] {
    let normal = Normal::standard().inverse_cdf(rank.clamp(end, 1.0 - end));
    let side = f64::from(i8::from(rank > 1.0 - TAIL) - i8::from(rank < TAIL));
    [rank * RANK_SCALE, normal * normal / SPREAD_SCALE, side]
}

/// One well's mean shift, spread and tail-balance scores in one feature.
struct Measurement {
    means: [f32; 3],
    /// The variance of the shift score plus that of the spread score, among the well's own cells.
    variance: f32,
}

/// The measurements of one feature in each well of a block.
pub(super) struct FeatureProfile {
    wells: Vec<Option<Measurement>>,
    variances: [f32; 2],
}

/// The profiles of some wells of one plate.
pub(super) struct Profiles {
    pub coordinates: Coordinates,
    /// A row for each coordinate and a column for each well.
    pub values: Array2<f32>,
    /// The variance of each tested coordinate among single reference cells, or 0 where there is no reference.
    pub cell_variances: Vec<f32>,
    /// Whether a well has values of a feature, with a row for each feature and a column for each well.
    is_measured: Array2<bool>,
    /// For each well, the variances of its own cells and of reference cells, summed over the features.
    /// They are in millionths, so that the sums are the same in whatever order the features come.
    variance_sums: Vec<[u64; 2]>,
}

impl Profiles {
    pub fn new(coordinates: Coordinates, wells: usize) -> Self {
        Self {
            coordinates,
            values: Array2::zeros((coordinates.all(), wells)),
            cell_variances: vec![0.0; coordinates.tested()],
            is_measured: Array2::default((coordinates.features, wells)),
            variance_sums: vec![[0; 2]; wells],
        }
    }

    fn rows_of(&self, feature: usize) -> [usize; 3] {
        let at = self.coordinates;
        [at.shift(feature), at.spread(feature), at.tail_balance(feature)]
    }

    /// Stores one feature's measurements, unless the feature is constant and equal to the reference in every well.
    pub fn set(&mut self, feature: usize, profile: &FeatureProfile) {
        if profile.wells.iter().flatten().all(|well| well.variance < 1e-9 && well.means[0].abs() < 1e-6) {
            return;
        }
        let rows = self.rows_of(feature);
        (self.cell_variances[rows[0]], self.cell_variances[rows[1]]) = profile.variances.into();
        let expected = (1e6 * (profile.variances[0] + profile.variances[1])) as u64;
        for (well, measurement) in profile.wells.iter().enumerate() {
            let Some(measurement) = measurement else { continue };
            (0..3).for_each(|kind| self.values[[rows[kind], well]] = measurement.means[kind]);
            self.is_measured[[feature, well]] = true;
            self.variance_sums[well][0] += (1e6 * measurement.variance) as u64;
            self.variance_sums[well][1] += expected;
        }
    }

    /// How much a well's cells vary, as a multiple of how much reference cells do. It has a floor, because cells that
    /// are unusually alike share an effect of their well and do not make it more precise.
    pub fn heterogeneity(&self, well: usize) -> f64 {
        let [own, expected] = self.variance_sums[well];
        (own as f64 / expected.max(1) as f64).max(0.9)
    }

    /// Whether a change, given as a weighted sum of the wells, seems to affect only a minority of their cells. A
    /// minority that moves into the tails widens the features, whereas a change in all cells only shifts them.
    pub fn affects_minority(&self, weights: &Array1<f32>, scales: &[f32]) -> bool {
        const MIN_WIDENING: f32 = 0.3;
        let (at, features) = (self.coordinates, self.coordinates.features as f32);
        let in_scales = |(change, &scale): (&f32, &f32)| if scale > 0.0 { change / scale } else { 0.0 };
        let change: Vec<f32> = self.values.dot(weights).iter().zip(scales).map(in_scales).collect();
        let widening = (0..at.features).map(|feature| change[at.spread(feature)]).sum::<f32>() / features;
        let size = (change[..at.rare()].iter().map(|change| change * change).sum::<f32>() / features).sqrt();
        // Among few features, chance alone makes most of them wider now and then.
        widening > MIN_WIDENING.max(2.0 / features.sqrt()) * size || change[at.rare()] > 3.0 * size
    }

    /// Resets to zero the coordinates of features that a well has no values of, which a correction may have moved.
    pub fn clear_unmeasured(&mut self) {
        for ((feature, well), _) in self.is_measured.indexed_iter().filter(|(_, is_measured)| !**is_measured) {
            for row in self.rows_of(feature) {
                self.values[[row, well]] = 0.0;
            }
        }
    }
}
