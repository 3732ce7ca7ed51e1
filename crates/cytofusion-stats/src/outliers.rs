//! How unusual a cell is among the controls, whatever its phenotype.
//!
//! A cell's outlier score is the mean square of its normal scores, each at most 4, over up to [`MAX_PROBES`]
//! features. Control cells average about 1, and the most is 16.
//!
//! ```
//! use cytofusion_stats::outliers::OutlierScores;
//! use cytofusion_stats::{BinCount, Reference, Values};
//!
//! let controls: Vec<f64> = (0..100).map(f64::from).collect();
//! let reference = Reference::fit(&[Values::F64(&controls)], BinCount::default()).expect("there are control cells");
//! let mut scores = OutlierScores::new(2);
//! scores.add(0, Values::F64(&[49.5, 1000.0]), reference.scale.as_ref());
//! assert_eq!([scores.of(0, 1), scores.of(1, 1)], [0.0, 16.0]);
//! ```

use std::ops::Range;

use statrs::distribution::{ContinuousCDF, Normal};

use crate::kernel::{self, Ramp};
use crate::values::Values;

/// An outlier score uses at most this many features, which are called its probes.
pub const MAX_PROBES: usize = 64;

/// The normal score of the 80th percentile.
const INNER_Z: f64 = 0.8416;
/// Normal scores are capped at this.
const MAX_Z: f64 = 4.0;

/// Squares are summed as whole multiples of 1/`UNIT`, so that the sum is the same in any order.
const UNIT: f64 = 60.0;

const _: () = assert!(MAX_PROBES as f64 * MAX_Z * MAX_Z * UNIT < u16::MAX as f64);

/// A histogram of scores has this many bins for each doubling, from ½ up to 16.
const BINS_IN_OCTAVE: usize = 12;
/// The number of bins in a histogram of outlier scores.
pub const HISTOGRAM_BINS: usize = 5 * BINS_IN_OCTAVE + 1;

/// Turns a feature's values into normal scores under the controls, by lines through their percentiles.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "Ramp")]
pub struct NormalScale(Ramp);

impl TryFrom<Ramp> for NormalScale {
    type Error = &'static str;

    fn try_from(ramp: Ramp) -> Result<Self, Self::Error> {
        let is_valid = ramp.scale.is_normal() && ramp.scale > 0.0;
        is_valid.then_some(Self(ramp)).ok_or("the scale of normal scores must be a finite number above zero")
    }
}

/// The cells of one control well, and how many of them lie in some tail.
#[derive(Clone, Copy)]
pub(crate) struct TailCount {
    pub cells: f64,
    pub in_tail: f64,
}

impl TailCount {
    /// Whether the well has far more cells in the tail than the expected `share`.
    pub(crate) fn is_gross(self, share: f64) -> bool {
        let expected = share * self.cells;
        self.in_tail > 2.0 * expected + 4.0 * expected.sqrt() + 3.0
    }

    /// The normal score at which the tail starts, without the wells that overfill it. A failed well or a blurred field
    /// can fill the tail of the pooled controls, and would otherwise make rare cells look ordinary.
    fn z(wells: &[Self]) -> f64 {
        let mut share = 1.0;
        for _ in 0..4 {
            let sound = wells.iter().filter(|well| !well.is_gross(share));
            let (cells, in_tail) =
                sound.fold((1.0, 0.5), |(cells, tail), well| (cells + well.cells, tail + well.in_tail));
            share = in_tail / cells;
        }
        (-Normal::standard().inverse_cdf(share)).clamp(INNER_Z + 0.3, MAX_Z - 0.3)
    }
}

impl NormalScale {
    /// Fits the scale to the controls' 3rd, 20th, 80th and 97th `percentiles`. `tails` has each control well's cells
    /// below the first and above the last. Returns `None` if the inner two percentiles are equal.
    pub(crate) fn new(percentiles: [f64; 4], tails: [&[TailCount]; 2]) -> Option<Self> {
        let centre = percentiles[1].midpoint(percentiles[2]);
        let scale = (percentiles[2] - percentiles[1]).recip();
        let slope = 2.0 * INNER_Z;
        let bend = |percentile: f64, tail: &[TailCount]| {
            let beyond = ((percentile - centre) * scale).abs().min(1e4) - 0.5;
            if beyond > 1e-3 { (TailCount::z(tail) - INNER_Z) / beyond - slope } else { 0.0 }
        };
        let in_units = |height: f64| (height * UNIT.sqrt()) as f32;
        let bends = [bend(percentiles[0], tails[0]), bend(percentiles[3], tails[1])].map(in_units);
        Self::try_from(Ramp { centre, scale, slope: in_units(slope), bends, max_height: in_units(MAX_Z) }).ok()
    }
}

/// The outlier scores of some cells, accumulated one feature at a time in two bytes for each cell.
#[derive(Clone, Default)]
pub struct OutlierScores(Vec<u16>);

impl OutlierScores {
    pub fn new(cells: usize) -> Self {
        Self(vec![0; cells])
    }

    /// Adds one feature's `values` to the scores of the cells from `first` on. A cell may be given at most
    /// [`MAX_PROBES`] features. A missing value, or a feature without a scale, counts 1, as an average control cell
    /// does.
    pub fn add(&mut self, first: usize, values: Values, scale: Option<&NormalScale>) {
        // The sums cannot overflow: `MAX_PROBES` squares fit in a `u16`.
        let sums = &mut self.0[first..][..values.len()];
        match (scale, values) {
            (Some(scale), Values::F32(values)) => kernel::add_squares(values, scale.0, UNIT as f32, sums),
            (Some(scale), Values::F64(values)) => kernel::add_squares(values, scale.0, UNIT as f32, sums),
            (None, _) => sums.iter_mut().for_each(|sum| *sum = sum.wrapping_add(UNIT as u16)),
        }
    }

    /// Adds the scores of the same cells in other features.
    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
    }

    /// One cell's score. `features` is the number of features that have been added.
    pub fn of(&self, cell: usize, features: usize) -> f64 {
        f64::from(self.0[cell]) / (UNIT * features as f64)
    }

    /// Adds some cells to a histogram of [`HISTOGRAM_BINS`] bins.
    pub fn count(&self, cells: Range<usize>, histogram: &Histogram, counts: &mut [u32]) {
        for &sum in &self.0[cells] {
            let count = &mut counts[usize::from(histogram.0[usize::from(sum)])];
            // Cannot overflow: a histogram is of one well, which has far fewer than 2³² cells.
            *count = count.wrapping_add(1);
        }
    }
}

/// A lookup table from a cell's sum of squares to its bin in a histogram of outlier scores.
pub struct Histogram(Vec<u8>);

impl Histogram {
    /// Builds the table for scores over this number of `features`.
    pub fn new(features: usize) -> Self {
        let mut bins = Vec::with_capacity(1 << u16::BITS);
        for bin in 0..HISTOGRAM_BINS {
            let upper = ((bin + 1) as f64 / BINS_IN_OCTAVE as f64 - 1.0).exp2() * UNIT * features as f64;
            bins.resize(upper.ceil() as usize, bin as u8);
        }
        bins.resize(1 << u16::BITS, HISTOGRAM_BINS as u8 - 1);
        Self(bins)
    }
}
