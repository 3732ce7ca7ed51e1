//! How much inactive wells differ by chance, in each measure and block.
//!
//! Controls show all of that noise, and replicates show the part that is new in each well. The library's own spread is
//! biology, and is never used, unless the samples are the only reference and have no replicates.

mod estimate;

use ndarray::{Array1, aview1};

/// Over all measures, a block is presumed to be as noisy as the screen, with the weight of this many wells.
const PRIOR_WELLS_OF_BLOCK: f32 = 2.0;

/// A variance below this, on a measure's scale, is the rounding of single precision.
const MIN_VARIANCE: f32 = 1e-11;

#[derive(Default)]
pub(super) struct Noise {
    pub blocks: Vec<BlockNoise>,
    /// For each measure, the inverse of its standard deviation over the screen, or 0 if it cannot be tested.
    pub inverse_sds: Vec<f32>,
    /// See the methods of `Corrected` of the same names.
    pub is_testable: Vec<bool>,
    pub is_yardstick: Vec<bool>,
    pub positional_shares: Vec<f32>,
    pub replicate_excess: f64,
    pub spare_wells: f64,
    /// The screen's controls, and the variance of each measure between replicates, which is NaN without any.
    controls: WeightedSquares,
    of_replicates: Array1<f32>,
}

pub(super) struct BlockNoise {
    /// Each measure's variance in a well with the usual number of cells.
    pub variances: Vec<f32>,
    /// How noisy the block is, as a multiple of the screen.
    pub factor: f64,
    /// The block's evidence, with each square as a multiple of the screen's variance.
    relative: WeightedSquares,
    /// The part of each variance that comes from sampling the cells, where that is known.
    sampling: Option<Vec<f32>>,
}

/// For each measure, a weighted sum of squares and the sum of the weights, which is their degrees of freedom.
#[derive(Clone, Default)]
struct WeightedSquares {
    sums: Array1<f32>,
    df: Array1<f32>,
}

impl WeightedSquares {
    fn new(width: usize) -> Self {
        Self { sums: Array1::zeros(width), df: Array1::zeros(width) }
    }

    /// Adds `distances` that have `variance` times a well's variance, and are worth `df` wells.
    fn add(&mut self, distances: &[f32], variance: f64, df: f64) {
        let weight = (df / variance) as f32;
        let df = df as f32;
        ndarray::azip!((sum in &mut self.sums, total in &mut self.df, &distance in aview1(distances)) {
            let square = weight * distance * distance;
            *sum += if square.is_finite() { square } else { 0.0 };
            *total += if square.is_finite() { df } else { 0.0 };
        });
    }

    fn plus(mut self, other: &Self) -> Self {
        self.sums += &other.sums;
        self.df += &other.df;
        self
    }

    fn variances(&self) -> Array1<f32> {
        &self.sums / &self.df
    }

    /// The same evidence as multiples of `variances`, without the measures that have none.
    fn relative_to(&self, variances: &Array1<f32>) -> Self {
        let is_known = variances.mapv(|variance| f32::from(variance > MIN_VARIANCE));
        let inverses = variances.mapv(|variance| if variance > MIN_VARIANCE { variance.recip() } else { 0.0 });
        Self { sums: &self.sums * inverses, df: &self.df * is_known }
    }

    /// The mean square over all measures, drawn toward 1.
    fn factor(&self) -> f32 {
        let prior = PRIOR_WELLS_OF_BLOCK * self.df.iter().filter(|&&df| df > 0.0).count().max(1) as f32;
        (self.sums.sum() + prior) / (self.df.sum() + prior)
    }
}
