//! A well's profile in units of the noise.

use itertools::Itertools;

use super::evidence::TauEvidence;
use super::model::{BaselineKind, Noise};
use crate::hits::baseline::Difference;
use crate::hits::source::SourceError;
use crate::neighbours::dot;

/// A well's difference from a baseline, in standard deviations.
#[derive(Clone)]
pub(crate) struct Deviation {
    pub well: usize,
    pub block: usize,
    pub difference: Difference,
    /// The z-score of each tested coordinate.
    pub z: Vec<f32>,
    /// The weighted sums over the coordinates of z², of 1, and of the share of variance that is between wells.
    pub square: f64,
    pub coordinates: f64,
    pub between_wells: f64,
    /// The share of the difference's variance that comes from the baseline.
    pub baseline_share: f64,
    /// The well's weight among its replicates: the inverse of its typical standard deviation.
    pub weight: f64,
}

impl Noise<'_> {
    /// A well's deviation from one baseline, or `None` if the well has too few cells or nothing to be compared with.
    pub fn deviation(&self, well: usize, profile: &[f32], kind: BaselineKind) -> Option<Deviation> {
        let profiled = self.blocks.profiled(well)?;
        let (block, noise) = (&self.blocks.all[profiled.block], &self.by_block[profiled.block]);
        let difference = noise.baseline(kind)?.difference(self.blocks, well, profile)?;
        // A well that helped to estimate τ is judged by the other wells' estimate alone, as a sample would be.
        let own =
            noise.wells.binary_search(&well).ok().and_then(|_| {
                let from_main = noise.baseline(noise.main)?.difference(self.blocks, well, profile)?;
                Some(self.between_well_variances(
                    profiled.block,
                    &TauEvidence::of_well(block, &from_main, profiled.precision),
                ))
            });
        let taus = own.as_ref().unwrap_or(&noise.taus);

        let variance = difference.variance();
        let (of_wells, of_cells) = (variance.of_wells as f32, variance.of_cells as f32);
        let precision_of = |(tau, &cell_variance): (&f32, &f32)| {
            if cell_variance > 0.0 { (tau * of_wells + cell_variance * of_cells).recip() } else { 0.0 }
        };
        let precisions = taus.iter().zip(&block.cell_variances).map(precision_of).collect_vec();
        let z =
            difference.values.iter().zip(&precisions).map(|(value, precision)| value * precision.sqrt()).collect_vec();
        let weighted = precisions.iter().zip(&self.weights).map(|(precision, weight)| precision * weight).collect_vec();
        let (between_wells, precision) =
            (dot(&weighted, taus) * variance.of_wells, dot(&weighted, &block.cell_variances));
        let (square, coordinates) = (self.weighted_square(&z), between_wells + precision * variance.of_cells);
        let from_baseline = between_wells * difference.of_baseline.of_wells / variance.of_wells
            + precision * difference.of_baseline.of_cells;
        (coordinates > 0.0).then(|| Deviation {
            well,
            block: profiled.block,
            difference,
            z,
            square,
            coordinates,
            between_wells,
            baseline_share: from_baseline / coordinates,
            weight: (precision / coordinates).sqrt(),
        })
    }

    /// Given a well's deviations from the two baselines, keeps only what lies beyond both. Whatever sets a library
    /// apart from its controls, such as transfection, affects some inactive samples less than others, so anything
    /// between the baselines counts as no change.
    pub fn beyond_both(&self, one: &Deviation, other: &Deviation) -> Deviation {
        let z = one.z.iter().zip(&other.z).map(|(&a, &b)| nearer_zero(a, b)).collect_vec();
        Deviation { square: self.weighted_square(&z), z, ..one.clone() }
    }

    pub fn weighted_square(&self, z: &[f32]) -> f64 {
        dot(&z.iter().map(|z| z * z).collect_vec(), &self.weights)
    }

    /// The deviation of a well from its block's main baseline.
    pub fn main_deviation(&self, well: usize) -> Result<Option<Deviation>, SourceError> {
        let Some(profiled) = self.blocks.profiled(well) else { return Ok(None) };
        Ok(self.deviation(well, &self.blocks.profile(profiled)?, self.by_block[profiled.block].main))
    }
}

/// Of two numbers with the same sign, the one nearer zero; otherwise zero.
pub(crate) fn nearer_zero(a: f32, b: f32) -> f32 {
    if a * b <= 0.0 { 0.0 } else { a.abs().min(b.abs()).copysign(a) }
}
