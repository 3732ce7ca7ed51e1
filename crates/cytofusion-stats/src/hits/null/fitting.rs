//! Estimates the null distribution from the wells that are taken to be inactive.

use itertools::Itertools;
use rayon::prelude::*;

use super::{MIN_SPARE_WELLS, NOISY_RATIO, Null};
use crate::hits::library::Library;
use crate::hits::noise::{BaselineKind, Deviation, Noise};
use crate::hits::replicates::Replicates;
use crate::hits::source::SourceError;
use crate::hits::spectrum::Spectrum;
use crate::hits::tail::ChiSquares;
use crate::hits::well::WellRole;
use crate::quantiles::{median, quantile};
use crate::subsample::evenly;

/// At most this many wells are used to estimate the correlations between coordinates, and the scatter of single wells.
const MAX_PAIRED_WELLS: usize = 256;
const MAX_SINGLE_WELLS: usize = 1024;

/// At most this many positions, and this many wells of a position or a treatment, are used to estimate what such wells
/// share.
const MAX_POSITIONS: usize = 64;
const MAX_WELLS_OF_SET: usize = 16;

/// The fewest noisy wells that get a spectrum of their own.
const MIN_NOISY_WELLS: usize = 12;

impl Null {
    /// Returns `None` if there are too few reference wells to estimate the noise.
    pub fn fit(noise: &Noise, library: &Library) -> Result<Option<Self>, SourceError> {
        let wells = noise.by_block.iter().flat_map(|block| block.wells.iter().copied()).collect_vec();
        let paired = evenly(&wells, MAX_PAIRED_WELLS).into_par_iter().map(|well| noise.main_deviation(well));
        let paired: Vec<Deviation> = paired.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let mean = |of: &dyn Fn(&Deviation) -> f64| paired.iter().map(of).sum::<f64>() / paired.len() as f64;
        let spare_wells = wells.len() as f64 * mean(&|well| 1.0 - well.difference.leverage);
        if paired.is_empty() || spare_wells.round() < MIN_SPARE_WELLS as f64 {
            return Ok(None);
        }

        // The first fit clips gross outliers, which would otherwise raise the very limit that is meant to clip them.
        let gross = 3.0 * quantile(paired.iter().map(|well| well.square), 0.75).unwrap_or(0.0).max(1.0);
        let rough = Spectrum::fit(&paired, &noise.weights, gross);
        let squares = rough.sum_over_coordinates(&[ChiSquares { weight: 1.0, df: 1.0 }], rough.trace);
        let max_square =
            (0..200).map(|step| rough.trace * 1.02_f64.powi(step)).find(|&square| squares.z(square) > 2.33);
        let max_square = max_square.unwrap_or(gross);
        // The degrees of freedom are limited both by the number of wells and by their number of cells.
        let df = (3.0 * spare_wells).min(mean(&|well| noise.blocks.all[well.block].typical_cells) / 2.0);
        let mut null = Self {
            spare_wells,
            df: df.max(4.0),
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
        let noisy = paired.into_iter().filter(|well| null.between_well_ratio(well) > NOISY_RATIO).collect_vec();
        null.noisy_spectrum = (noisy.len() >= MIN_NOISY_WELLS).then(|| Spectrum::fit(&noisy, &noise.weights, gross));
        null.positional = null.fit_positional(noise)?;
        null.of_replicates = null.fit_replicates(noise, library)?;
        null.single_scatter = null.fit_single_scatter(noise, library, &wells)?;
        Ok(Some(null))
    }

    /// The correlation between wells at one position on different plates. It is estimated from the controls alone,
    /// since samples at one position share their treatment too.
    fn fit_positional(&self, noise: &Noise) -> Result<f64, SourceError> {
        let wells = noise.blocks.wells;
        let controls = noise.by_block.iter().filter_map(|block| block.baseline(BaselineKind::Controls));
        let controls = controls.flat_map(|baseline| &baseline.wells).copied().sorted().dedup();
        let by_position = controls.into_group_map_by(|&well| wells[well].position()).into_iter().sorted().collect_vec();
        let of_position = |(_, members): &&((u8, u8), Vec<usize>)| {
            let mut replicates = Replicates::new(noise, self.max_square, 1.0);
            for (well, profiled) in noise.blocks.profiled_wells(&evenly(members, MAX_WELLS_OF_SET)) {
                let deviation = noise.deviation(well, &noise.blocks.profile(profiled)?, BaselineKind::Controls);
                deviation.inspect(|deviation| replicates.add(deviation));
            }
            Ok(replicates.mean_product())
        };
        let chosen = evenly(&by_position.iter().collect_vec(), MAX_POSITIONS);
        let products: Vec<(f64, f64)> = chosen.par_iter().map(of_position).collect::<Result<_, SourceError>>()?;
        let pairs: f64 = products.iter().map(|(_, pairs)| pairs).sum();
        if pairs == 0.0 {
            // With nothing to go by, half of what varies between wells is put down to position.
            let has_controls = wells.iter().any(|well| well.role == WellRole::Control);
            return Ok(if has_controls { 0.5 * self.between_wells / self.coordinates } else { 0.0 });
        }
        let product = products.iter().map(|(product, pairs)| product * pairs).sum::<f64>() / pairs;
        let error = (self.spectrum.trace_of_square / pairs).sqrt();
        Ok(((product + error / 2.0) / self.spectrum.trace).clamp(0.0, 0.95))
    }

    /// The correlation between a typical sample's replicates, where the library is the baseline. Most of a library may
    /// have small effects, such as siRNAs have off their targets, and a hit must stand out from those.
    fn fit_replicates(&self, noise: &Noise, library: &Library) -> Result<f64, SourceError> {
        let without_usable_controls =
            noise.by_block.iter().enumerate().filter(|&(block, _)| library.replacing_controls(block).is_some());
        let wells = without_usable_controls.flat_map(|(_, block)| block.wells.iter().copied());
        let key = |&well: &usize| (noise.blocks.wells[well].treatment, noise.blocks.wells[well].family);
        let sets = wells.into_group_map_by(key).into_values().filter(|wells| wells.len() > 1).sorted().collect_vec();
        let of_set = |wells: &&Vec<usize>| {
            let mut replicates = Replicates::new(noise, self.max_square, 1.0);
            for well in evenly(wells, MAX_WELLS_OF_SET) {
                noise.main_deviation(well)?.inspect(|deviation| replicates.add(deviation));
            }
            Ok(replicates.mean_product().0)
        };
        let chosen = evenly(&sets.iter().collect_vec(), MAX_PAIRED_WELLS);
        let products: Vec<f64> = chosen.par_iter().map(of_set).collect::<Result<_, SourceError>>()?;
        Ok(median(products).map_or(0.0, |product| (product / self.spectrum.trace).clamp(0.0, 0.9)))
    }

    /// The factor by which single wells scatter more widely than the model says. A few dozen controls show the tail
    /// poorly. The library's inactive wells show it better but may include weak actives, so they can move the estimate
    /// only within the controls' margin of error.
    fn fit_single_scatter(&self, noise: &Noise, library: &Library, wells: &[usize]) -> Result<f64, SourceError> {
        let scatter_of = |wells: &[usize]| {
            let z_of_well = |&well: &usize| Ok(noise.main_deviation(well)?.map(|one| self.single_z(noise, &one)));
            let scores =
                evenly(wells, MAX_SINGLE_WELLS).par_iter().map(z_of_well).collect::<Result<Vec<_>, SourceError>>()?;
            // At a scatter of 1, `single_p` gives 0.05 to a score of 1.72.
            let scatter = quantile(scores.iter().copied().flatten(), 0.95).map_or(1.0, |z| z / 1.72);
            // The estimate is shrunk towards 1, but less so when it is above 1, which is the cautious side.
            let weight = scores.len() as f64 / (scores.len() as f64 + if scatter > 1.0 { 5.0 } else { 50.0 });
            Ok::<_, SourceError>(1.0 + weight * (scatter - 1.0))
        };
        let (of_controls, error) = (scatter_of(wells)?, 1.3 / (wells.len() as f64).sqrt());
        let samples = library.inactive.iter().flatten().flat_map(|inactive| &inactive.near).copied().collect_vec();
        let of_samples = if samples.len() > wells.len() { scatter_of(&samples)? } else { of_controls };
        Ok(of_samples.clamp(of_controls - error, of_controls + 2.0 * error).max(0.8))
    }
}
