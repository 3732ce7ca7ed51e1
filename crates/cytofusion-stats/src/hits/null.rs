//! What to expect of a well or a treatment that nothing has affected, and so the p-value of what is seen.
//!
//! Three tests share the level: of the sum over all features, of the one feature that moved most, and of unusual cells.

use itertools::Itertools;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::library::Library;
use super::noise::{Against, Deviation, Noise};
use super::replicates::Replicates;
use super::spectrum::Spectrum;
use super::tail::{ChiSquares, QuadraticForm, least_of, p_of, z_of};
use super::{Role, SourceError};
use crate::evenly;
use crate::quantiles::quantile;

/// The fewest reference wells, beyond the first of each control group, that can support a p-value.
pub const MIN_SPARE_WELLS: usize = 5;

/// The shares of the level that go to the sum, to the one feature and to unusual cells.
const TEST_SHARES: [f64; 3] = [0.7, 0.15, 0.15];

/// This many wells show well enough how the coordinates are correlated, and how single wells scatter.
const MAX_PAIRED_WELLS: usize = 256;
const MAX_SINGLE_WELLS: usize = 1024;

/// Wells with this many times the usual share of variance between wells are noisy, and are modelled apart if they are so many.
const NOISY_EXPOSURE: f64 = 1.5;
const MIN_NOISY_WELLS: usize = 12;

/// Real wells have heavy tails, so this share of them is taken to scatter this many times as widely.
const WILD_SHARE: f64 = 0.03;
const WILD_SCATTER: f64 = 2.4;

pub(super) struct Null {
    spare_wells: f64,
    /// Of the t distribution that allows for the error of this null.
    df: f64,
    spectrum: Spectrum,
    /// Of the wells of noisy plates, if there are enough. Features go together in other ways between wells than between cells.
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
    /// `None` if too few wells show the noise.
    pub fn fit(noise: &Noise, library: &Library) -> Result<Option<Self>, SourceError> {
        let wells = noise.plates.iter().flat_map(|plate| plate.wells.iter().copied()).collect_vec();
        let paired = evenly(&wells, MAX_PAIRED_WELLS).into_par_iter().map(|well| noise.main_deviation(well));
        let paired: Vec<Deviation> = paired.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let mean = |of: &dyn Fn(&Deviation) -> f64| paired.iter().map(of).sum::<f64>() / paired.len() as f64;
        let spare_wells = wells.len() as f64 * mean(&|well| 1.0 - well.difference.leverage);
        if paired.is_empty() || spare_wells.round() < MIN_SPARE_WELLS as f64 {
            return Ok(None);
        }

        // A few gross wells would set the limit that is meant to tame them.
        let gross = 3.0 * quantile(paired.iter().map(|well| well.square), 0.75).unwrap_or(0.0).max(1.0);
        let rough = Spectrum::fit(&paired, &noise.weights, gross);
        let squares = rough.sum_of(&[ChiSquares { weight: 1.0, df: 1.0 }], rough.trace);
        let max_square =
            (0..200).map(|step| rough.trace * 1.02_f64.powi(step)).find(|&square| squares.z(square) > 2.33);
        let max_square = max_square.unwrap_or(gross);
        let mut null = Self {
            spare_wells,
            df: (3.0 * spare_wells).min(mean(&|well| noise.blocks.all[well.block].typical_cells) / 2.0).max(4.0),
            spectrum: Spectrum::fit(&paired, &noise.weights, max_square),
            square: mean(&|well| well.square.min(max_square)),
            coordinates: mean(&|well| well.coordinates),
            between_wells: mean(&|well| well.between_wells),
            max_square,
            noisy_spectrum: None,
            positional: 0.0,
            of_replicates: 0.0,
            single_scatter: 1.0,
        };
        let noisy = paired.into_iter().filter(|well| null.exposure(well) > NOISY_EXPOSURE).collect_vec();
        null.noisy_spectrum = (noisy.len() >= MIN_NOISY_WELLS).then(|| Spectrum::fit(&noisy, &noise.weights, gross));
        null.positional = null.fit_positional(noise)?;
        null.of_replicates = null.fit_replicates(noise, library)?;
        null.single_scatter = null.fit_single_scatter(noise, library, &wells)?;
        Ok(Some(null))
    }

    /// From the controls alone, since samples at one position share their treatment too.
    fn fit_positional(&self, noise: &Noise) -> Result<f64, SourceError> {
        let wells = noise.blocks.wells;
        let controls = noise.plates.iter().filter_map(|plate| plate.baseline(Against::Controls));
        let controls = controls.flat_map(|baseline| &baseline.wells).copied().sorted().dedup();
        let by_position = controls.into_group_map_by(|&well| wells[well].position()).into_iter().sorted().collect_vec();
        let of_position = |(_, members): &&((u8, u8), Vec<usize>)| {
            let mut replicates = Replicates::new(noise, self.max_square, 1.0);
            for (well, member) in noise.blocks.members(&evenly(members, 16)) {
                let deviation = noise.deviation(well, &noise.blocks.profile(member)?, Against::Controls);
                deviation.inspect(|deviation| replicates.add(deviation));
            }
            Ok(replicates.mean_product())
        };
        let chosen = evenly(&by_position.iter().collect_vec(), 64);
        let products: Vec<(f64, f64)> = chosen.par_iter().map(of_position).collect::<Result<_, SourceError>>()?;
        let pairs: f64 = products.iter().map(|(_, pairs)| pairs).sum();
        if pairs == 0.0 {
            let has_controls = wells.iter().any(|well| well.role == Role::Control);
            return Ok(if has_controls { 0.5 * self.between_wells / self.coordinates } else { 0.0 });
        }
        let product = products.iter().map(|(product, pairs)| product * pairs).sum::<f64>() / pairs;
        let error = (self.spectrum.trace_of_square / pairs).sqrt();
        Ok(((product + error / 2.0) / self.spectrum.trace).clamp(0.0, 0.95))
    }

    /// Most members of a library may have small effects of their own, as siRNAs have off their targets. Where
    /// the library is the baseline, a hit must stand out from those.
    fn fit_replicates(&self, noise: &Noise, library: &Library) -> Result<f64, SourceError> {
        let standing_in = noise.plates.iter().enumerate().filter(|&(block, _)| library.stands_in(block).is_some());
        let wells = standing_in.flat_map(|(_, plate)| plate.wells.iter().copied());
        let key = |&well: &usize| (noise.blocks.wells[well].treatment, noise.blocks.wells[well].family);
        let sets = wells.into_group_map_by(key).into_values().filter(|wells| wells.len() > 1).sorted().collect_vec();
        let of_set = |wells: &&Vec<usize>| {
            let mut replicates = Replicates::new(noise, self.max_square, 1.0);
            for well in evenly(wells, 8) {
                noise.main_deviation(well)?.inspect(|deviation| replicates.add(deviation));
            }
            Ok(replicates.mean_product().0)
        };
        let chosen = evenly(&sets.iter().collect_vec(), MAX_PAIRED_WELLS);
        let products: Vec<f64> = chosen.par_iter().map(of_set).collect::<Result<_, SourceError>>()?;
        Ok(crate::median(products).map_or(0.0, |product| (product / self.spectrum.trace).clamp(0.0, 0.9)))
    }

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

    /// A few dozen controls show the tail poorly. The library's inactive wells show it better but may include
    /// weak actives, so they can move the estimate only within the controls' margin of error.
    fn fit_single_scatter(&self, noise: &Noise, library: &Library, wells: &[usize]) -> Result<f64, SourceError> {
        let scatter_of = |wells: &[usize]| {
            let z_of_well = |&well: &usize| Ok(noise.main_deviation(well)?.map(|one| self.single_z(noise, &one)));
            let scores =
                evenly(wells, MAX_SINGLE_WELLS).par_iter().map(z_of_well).collect::<Result<Vec<_>, SourceError>>()?;
            // At a scatter of 1, this is the score to which `single_p` gives 0.05.
            let scatter = quantile(scores.iter().copied().flatten(), 0.95).map_or(1.0, |z| z / 1.72);
            // Few wells are believed sooner when they advise caution.
            let trust = scores.len() as f64 / (scores.len() as f64 + if scatter > 1.0 { 5.0 } else { 50.0 });
            Ok::<_, SourceError>(1.0 + trust * (scatter - 1.0))
        };
        let (of_controls, error) = (scatter_of(wells)?, 1.3 / (wells.len() as f64).sqrt());
        let samples = library.inactive.iter().flatten().flat_map(|inactive| &inactive.near).copied().collect_vec();
        let of_samples = if samples.len() > wells.len() { scatter_of(&samples)? } else { of_controls };
        Ok(of_samples.clamp(of_controls - error, of_controls + 2.0 * error).max(0.8))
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
