//! The null distribution of a well or a treatment, and the p-values that follow from it.
//!
//! Three tests share the significance level: one of the sum over all features, one of the feature that moved most, and
//! one of unusual cells.

mod fitting;

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::largest_feature::{feature_weight, tail_inflation};
use super::noise::{Deviation, Noise};
use super::replicates::Replicates;
use super::spectrum::Spectrum;
use super::tail::{ChiSquares, QuadraticForm, normal_deviate, normal_tail, sidak};

/// The fewest reference wells, beyond the first of each control group, that can support a p-value.
pub const MIN_SPARE_WELLS: usize = 5;

/// The shares of the significance level for the tests of the sum, of the one feature and of unusual cells.
const TEST_SHARES: [f64; 3] = [0.7, 0.15, 0.15];

/// A well is noisy if its [`Null::between_well_ratio`] is above this.
const NOISY_RATIO: f64 = 1.5;

/// Real wells have heavy tails, so this share of them is taken to scatter this many times as widely.
const HEAVY_TAIL_SHARE: f64 = 0.03;
const HEAVY_TAIL_SCATTER: f64 = 2.4;

/// The distribution of the deviations of inactive wells.
pub(super) struct Null {
    /// The number of reference wells, less one for each baseline that is estimated from them.
    spare_wells: f64,
    /// The degrees of freedom of the t distribution that allows for the error in estimating this null.
    df: f64,
    spectrum: Spectrum,
    /// The spectrum of the noisy wells alone, if there are enough. Features are correlated differently between wells
    /// than between cells.
    noisy_spectrum: Option<Spectrum>,
    /// The means over inactive wells of the [`Deviation`] fields of the same names.
    square: f64,
    coordinates: f64,
    between_wells: f64,
    /// 99% of inactive wells have a square below this.
    max_square: f64,
    /// The correlation between wells at one position on different plates.
    positional: f64,
    /// The correlation between the replicates of a typical sample, where the library replaces the controls.
    of_replicates: f64,
    /// How much wider single inactive wells scatter than the rest of this model says.
    single_scatter: f64,
}

impl Null {
    /// An empty set of replicates, for wells that have these single-well `scores`. The set clips each well's square at
    /// the wells' median or at the limit of inactive wells, whichever is greater.
    pub fn replicates<'a>(&self, noise: &'a Noise<'a>, scores: impl Iterator<Item = f64>) -> Replicates<'a> {
        let scores = scores.sorted_by(f64::total_cmp).collect_vec();
        let median_square = scores.get(scores.len().saturating_sub(1) / 2).map_or(0.0, |score| score * self.square);
        Replicates::new(noise, self.max_square, (median_square / self.max_square).max(1.0))
    }

    /// The mean correlation of two inactive wells placed as these are, or of a typical sample's replicates.
    pub fn correlation(&self, replicates: &Replicates) -> f64 {
        let of_places = replicates.correlation(self.positional);
        if self.of_replicates > 0.0 { of_places.max(self.of_replicates) } else { of_places }
    }

    /// The square that an inactive well of this size and plate has on average.
    pub fn expected_square(&self, well: &Deviation) -> f64 {
        (well.coordinates + self.between_well_ratio(well).min(2.0) * (self.square - self.coordinates))
            .max(0.1 * well.coordinates)
    }

    /// The share of a well's variance that is between wells, as a multiple of a typical well's share. A well of few
    /// cells has mostly sampling noise, which is known, so errors in the variance between wells matter little to it.
    fn between_well_ratio(&self, well: &Deviation) -> f64 {
        (well.between_wells + 0.05 * well.coordinates) / (self.between_wells + 0.05 * self.coordinates)
    }

    /// The three tests of one well, combined into a normal deviate.
    fn single_z(&self, noise: &Noise, well: &Deviation) -> f64 {
        let (cells, expected) = (noise.blocks.wells[well.well].cells as f64, self.expected_square(well));
        let widening = (1.0 + self.spare_wells.recip()).sqrt();
        let spectrum =
            self.noisy_spectrum.filter(|_| self.between_well_ratio(well) > NOISY_RATIO).unwrap_or(self.spectrum);
        let of_sum =
            spectrum.sum_over_coordinates(&[ChiSquares { weight: widening, df: 1.0 }], expected).z(well.square);

        let rare = noise.blocks.coordinates.rare();
        let weighted = well.z[..rare].iter().zip(&noise.weights).map(|(z, &weight)| z * z * feature_weight(weight));
        // A well that is noisy throughout is likely to be noisy in its most extreme feature too.
        let largest = f64::from(weighted.fold(0.0, f32::max)) / (well.square / well.coordinates).max(1.0);
        let largest = largest / tail_inflation(largest, cells);
        let of_feature = sidak(2.0 * normal_tail(largest.sqrt()), self.coordinates);
        combine([normal_tail(of_sum), of_feature, normal_tail(well.z[rare].into())])
    }

    /// The p-value of one well taken alone.
    pub fn single_p(&self, noise: &Noise, well: &Deviation) -> f64 {
        let scatter = 1.0 + (self.single_scatter - 1.0) * self.between_well_ratio(well).min(3.0);
        let z = self.single_z(noise, well) / if self.single_scatter > 1.0 { scatter } else { self.single_scatter };
        (1.0 - HEAVY_TAIL_SHARE) * self.p_value(z) + HEAVY_TAIL_SHARE * self.p_value(z / HEAVY_TAIL_SCATTER)
    }

    /// The p-value of a treatment, from the products of its different replicates. A well's own square never counts, so
    /// one well cannot make a hit alone.
    pub fn replicates_p(&self, replicates: &Replicates) -> f64 {
        let (count, correlation) = (replicates.effective_count(), self.correlation(replicates));
        let of_one = vec![
            ChiSquares { weight: (count - 1.0) * (1.0 + (count - 1.0) * correlation), df: 1.0 },
            ChiSquares { weight: correlation - 1.0, df: count - 1.0 },
        ];
        let mean = count * (count - 1.0) * correlation;
        let products = replicates.products();
        let of_sum = self.spectrum.sum_over_coordinates(&of_one, mean * self.spectrum.trace).z(products.sum);
        let of_one = QuadraticForm { mean, terms: of_one, normal_variance: 0.0 };
        let of_feature = sidak(normal_tail(of_one.z(products.largest)), self.coordinates);
        let either_way = normal_tail(of_one.z(products.rare));
        let of_rare = if products.has_more_rare_cells { either_way / 2.0 } else { 1.0 - either_way / 2.0 };
        self.p_value(combine([normal_tail(of_sum), of_feature, of_rare]))
    }

    /// The upper tail of Student's t at `z`, which allows for the error of a null fitted to few wells or to wells of
    /// few cells.
    fn p_value(&self, z: f64) -> f64 {
        StudentsT::new(0.0, 1.0, self.df.min(5000.0)).map_or(1.0, |t| t.sf(z))
    }
}

/// Combines the three tests by Šidák's rule, weighted by [`TEST_SHARES`], into a normal deviate.
fn combine(p_values: [f64; 3]) -> f64 {
    let adjusted = p_values.iter().zip(TEST_SHARES).map(|(&p, share)| sidak(p, share.recip()));
    normal_deviate(adjusted.fold(1.0, f64::min))
}
