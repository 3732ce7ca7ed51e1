//! What to expect of a well or a treatment that nothing has affected, and so the p-value of what is seen.
//!
//! Three tests share the level: of the sum over all features, of the one feature that moved most, and of unusual cells.

mod fitting;

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::noise::{Deviation, Noise};
use super::replicates::Replicates;
use super::spectrum::Spectrum;
use super::tail::{ChiSquares, QuadraticForm, least_of, p_of, z_of};

/// The fewest reference wells, beyond the first of each control group, that can support a p-value.
pub const MIN_SPARE_WELLS: usize = 5;

/// The shares of the level that go to the sum, to the one feature and to unusual cells.
const TEST_SHARES: [f64; 3] = [0.7, 0.15, 0.15];

/// Wells with this many times the usual share of variance between wells are noisy.
const NOISY_EXPOSURE: f64 = 1.5;

/// Real wells have heavy tails, so this share of them is taken to scatter this many times as widely.
const WILD_SHARE: f64 = 0.03;
const WILD_SCATTER: f64 = 2.4;

pub(super) struct Null {
    spare_wells: f64,
    /// Of the t distribution that allows for the error of this null.
    df: f64,
    spectrum: Spectrum,
    /// Of the noisy wells, if there are enough. Features go together otherwise between wells than between cells.
    noisy_spectrum: Option<Spectrum>,
    /// The means over inactive wells of [`Deviation::square`] and the two sums that follow it.
    square: f64,
    coordinates: f64,
    between_wells: f64,
    /// 99% of inactive wells have a square below this.
    max_square: f64,
    /// The correlation between wells at one position on different plates.
    positional: f64,
    /// The correlation between any replicates of a typical sample, where the library stands in for the controls.
    of_replicates: f64,
    /// How much wider single inactive wells scatter than the rest of this model says.
    single_scatter: f64,
}

impl Null {
    /// An empty set for wells that have these `scores`. None of them will count as further out than most of them
    /// are, or than inactive wells are.
    pub fn replicates<'a>(&self, noise: &'a Noise<'a>, scores: impl Iterator<Item = f64>) -> Replicates<'a> {
        let scores = scores.sorted_by(f64::total_cmp).collect_vec();
        let of_most = scores.get(scores.len().saturating_sub(1) / 2).map_or(0.0, |score| score * self.square);
        Replicates::new(noise, self.max_square, (of_most / self.max_square).max(1.0))
    }

    /// The mean correlation of two inactive wells placed as these are, or of a typical sample's replicates.
    pub fn correlation(&self, replicates: &Replicates) -> f64 {
        let of_places = replicates.correlation(self.positional);
        if self.of_replicates > 0.0 { of_places.max(self.of_replicates) } else { of_places }
    }

    /// The square that an inactive well of this size and plate has on average.
    pub fn expected_square(&self, well: &Deviation) -> f64 {
        (well.coordinates + self.exposure(well).min(2.0) * (self.square - self.coordinates)).max(0.1 * well.coordinates)
    }

    /// How much of a well's variance is between wells, as a multiple of a typical well's share. One of few cells
    /// is mostly sampling noise, which is known, so what is misjudged about wells touches it little.
    fn exposure(&self, well: &Deviation) -> f64 {
        (well.between_wells + 0.05 * well.coordinates) / (self.between_wells + 0.05 * self.coordinates)
    }

    fn single_z(&self, noise: &Noise, well: &Deviation) -> f64 {
        let (cells, expected) = (noise.blocks.wells[well.well].cells as f64, self.expected_square(well));
        let widening = (1.0 + self.spare_wells.recip()).sqrt();
        let spectrum = self.noisy_spectrum.filter(|_| self.exposure(well) > NOISY_EXPOSURE).unwrap_or(self.spectrum);
        let of_sum = spectrum.sum_of(&[ChiSquares { weight: widening, df: 1.0 }], expected).z(well.square);

        let rare = noise.blocks.coordinates.rare();
        let weighted = well.z[..rare].iter().zip(&noise.weights).map(|(z, &weight)| z * z * feature_weight(weight));
        // A well that is noisy throughout is likely to be noisy in its most extreme feature too.
        let largest = f64::from(weighted.fold(0.0, f32::max)) / (well.square / well.coordinates).max(1.0);
        let largest = largest / long_tails(largest, cells);
        let of_feature = least_of(2.0 * p_of(largest.sqrt()), self.coordinates);
        combine([p_of(of_sum), of_feature, p_of(well.z[rare].into())])
    }

    pub fn single_p(&self, noise: &Noise, well: &Deviation) -> f64 {
        let scatter = 1.0 + (self.single_scatter - 1.0) * self.exposure(well).min(3.0);
        let z = self.single_z(noise, well) / if self.single_scatter > 1.0 { scatter } else { self.single_scatter };
        (1.0 - WILD_SHARE) * self.p_value(z) + WILD_SHARE * self.p_value(z / WILD_SCATTER)
    }

    /// Of the products of different replicates. A well's own square never counts, so it cannot make a hit alone.
    pub fn replicates_p(&self, replicates: &Replicates) -> f64 {
        let (count, correlation) = (replicates.effective_count(), self.correlation(replicates));
        let of_one = vec![
            ChiSquares { weight: (count - 1.0) * (1.0 + (count - 1.0) * correlation), df: 1.0 },
            ChiSquares { weight: correlation - 1.0, df: count - 1.0 },
        ];
        let mean = count * (count - 1.0) * correlation;
        let products = replicates.products();
        let of_sum = self.spectrum.sum_of(&of_one, mean * self.spectrum.trace).z(products.sum);
        let of_one = QuadraticForm { mean, terms: of_one, normal_variance: 0.0 };
        let of_feature = least_of(p_of(of_one.z(products.largest)), self.coordinates);
        let either_way = p_of(of_one.z(products.rare));
        let of_rare = if products.has_more_rare_cells { either_way / 2.0 } else { 1.0 - either_way / 2.0 };
        self.p_value(combine([p_of(of_sum), of_feature, of_rare]))
    }

    /// Student's tail allows for the error of a null that few wells, or wells of few cells, show.
    fn p_value(&self, z: f64) -> f64 {
        StudentsT::new(0.0, 1.0, self.df.min(5000.0)).map_or(1.0, |t| t.sf(z))
    }
}

/// A coordinate's weight in the test of the feature that moved most. The noisy ones keep most of their say there.
pub(super) fn feature_weight(weight_in_sum: f32) -> f32 {
    weight_in_sum.sqrt().sqrt()
}

/// The mean of few cells has longer tails than a normal distribution. This is by how much its `square` is too large.
pub(super) fn long_tails(square: f64, cells: f64) -> f64 {
    1.0 + 0.5 * (square / cells).sqrt()
}

/// Šidák's rule with weights, as a normal deviate.
fn combine(p_values: [f64; 3]) -> f64 {
    let adjusted = p_values.iter().zip(TEST_SHARES).map(|(&p, share)| least_of(p, share.recip()));
    z_of(adjusted.fold(1.0, f64::min))
}
