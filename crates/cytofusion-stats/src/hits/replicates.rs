//! The products of a treatment's wells with each other, gathered one well at a time.

use std::collections::BTreeMap;

use itertools::izip;

use super::largest_feature::{feature_weight, tail_inflation};
use super::noise::{Deviation, Noise};

/// The limits at which a well's z-score is clipped: in one feature, and in its excess of unusual cells.
const MAX_Z: f32 = 4.5;
const MAX_RARE_Z: f32 = 3.75;

/// Running sums over a set of wells, from which their pairwise products follow.
pub(super) struct Replicates<'a> {
    noise: &'a Noise<'a>,
    max_square: f64,
    max_z: f32,
    /// For each tested coordinate, the sums over the wells of the weighted z and of its square.
    sums: Vec<f32>,
    squares: Vec<f32>,
    wells: Vec<Replicate>,
}

struct Replicate {
    weight: f64,
    cells: f64,
    position: (u8, u8),
    baseline: BaselineId,
    baseline_share: f64,
    /// The well's weight in its baseline over that of the other wells there, or 0 if it is no part of the baseline.
    odds: f64,
}

/// The owner of a well's baseline: its block, or its control group if the block borrows the group's controls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BaselineId {
    Block(usize),
    Group(usize),
}

/// Sums of products over all ordered pairs of different wells, scaled as if the wells had equal weights of 1.
pub(super) struct Products {
    /// The weighted sum over all coordinates.
    pub sum: f64,
    /// The largest product in any one coordinate of a feature.
    pub largest: f64,
    /// The product in the excess of unusual cells.
    pub rare: f64,
    pub has_more_rare_cells: bool,
}

impl<'a> Replicates<'a> {
    /// Makes an empty set. `limit_factor` multiplies the limits on a well's squares.
    pub fn new(noise: &'a Noise<'a>, max_square: f64, limit_factor: f64) -> Self {
        let zeros = vec![0.0; noise.weights.len()];
        let (max_square, max_z) = (max_square * limit_factor, MAX_Z * limit_factor.sqrt() as f32);
        Self { noise, max_square, max_z, sums: zeros.clone(), squares: zeros, wells: Vec::new() }
    }

    /// Adds a well, scaled down to `max_square` if it exceeds that, so that beyond the limit only its direction counts.
    pub fn add(&mut self, well: &Deviation) {
        let shrinkage = (self.max_square / well.square).min(1.0).sqrt() as f32;
        let (weight, rare) = (well.weight as f32, self.noise.blocks.coordinates.rare());
        let max_z = self.max_z;
        for (sum, square, z) in izip!(&mut self.sums, &mut self.squares, &well.z[..rare]) {
            let clipped = weight * (z * shrinkage).clamp(-max_z, max_z);
            *sum += clipped;
            *square += clipped * clipped;
        }
        let clipped = weight * well.z[rare].clamp(-MAX_RARE_Z, MAX_RARE_Z);
        self.sums[rare] += clipped;
        self.squares[rare] += clipped * clipped;
        let block = &self.noise.blocks.all[well.block];
        self.wells.push(Replicate {
            weight: well.weight,
            cells: self.noise.blocks.wells[well.well].cells as f64,
            position: self.noise.blocks.wells[well.well].position(),
            baseline: if block.borrows_controls {
                BaselineId::Group(block.group)
            } else {
                BaselineId::Block(well.block)
            },
            baseline_share: well.baseline_share,
            odds: well.difference.odds(),
        });
    }

    pub fn len(&self) -> usize {
        self.wells.len()
    }

    /// The sum of `value(a) · value(b)` over the ordered pairs of different wells that have the same `key`.
    fn sum_over_pairs<K: Ord>(&self, key: impl Fn(&Replicate) -> K, value: impl Fn(&Replicate) -> f64) -> f64 {
        let mut sums = BTreeMap::new();
        self.wells.iter().for_each(|well| *sums.entry(key(well)).or_insert(0.0) += value(well));
        sums.values().map(|sum| sum * sum).sum::<f64>() - self.wells.iter().map(|well| value(well).powi(2)).sum::<f64>()
    }

    /// The number of equal wells that would be as informative.
    pub fn effective_count(&self) -> f64 {
        let moment = |power: i32| self.wells.iter().map(|well| well.weight.powi(power)).sum::<f64>();
        (moment(2).powi(2) / moment(4)).max(2.0)
    }

    fn scale(&self) -> f64 {
        let count = self.effective_count();
        (count * (count - 1.0) / self.sum_over_pairs(|_| (), |well| well.weight.powi(2))).sqrt()
    }

    /// The mean correlation of two inactive wells placed as these are. They share the error of a baseline,
    /// and the noise of a position. Controls keep their positions from plate to plate, too.
    pub fn correlation(&self, positional: f64) -> f64 {
        let from_baseline =
            |well: &Replicate| well.weight * if well.odds > 0.0 { 0.0 } else { well.baseline_share.sqrt() };
        let from_well = |well: &Replicate| well.weight * (1.0 - well.baseline_share).max(0.0).sqrt();
        let of_baselines = (1.0 - positional) * self.sum_over_pairs(|well| well.baseline, from_baseline)
            + positional * self.sum_over_pairs(|_| (), from_baseline);
        let anticorrelation = self.sum_over_pairs(|well| well.baseline, |well| well.weight * well.odds.sqrt());
        let of_positions = positional * self.sum_over_pairs(|well| well.position, from_well);
        let count = self.effective_count();
        ((of_baselines + of_positions - anticorrelation) * self.scale() / (count * (count - 1.0)))
            .clamp(-0.5 / (count - 1.0), 0.95)
    }

    fn unscaled_products(&self) -> impl Iterator<Item = (f32, f32)> {
        izip!(&self.sums, &self.squares, &self.noise.weights).map(|(sum, square, &weight)| (sum * sum - square, weight))
    }

    pub fn products(&self) -> Products {
        let (scale, rare) = (self.scale(), self.noise.blocks.coordinates.rare());
        let of_features = self.unscaled_products().take(rare).map(|(product, weight)| product * feature_weight(weight));
        let largest = scale * f64::from(of_features.fold(0.0, f32::max));
        let cells = self.wells.iter().map(|well| well.cells).sum();
        Products {
            sum: scale * f64::from(self.unscaled_products().map(|(product, weight)| product * weight).sum::<f32>()),
            largest: largest / tail_inflation(largest / (self.effective_count() - 1.0), cells),
            rare: scale * f64::from(self.sums[rare].powi(2) - self.squares[rare]),
            has_more_rare_cells: self.sums[rare] > 0.0,
        }
    }

    /// The mean product of two different wells, and the number of pairs.
    pub fn mean_product(&self) -> (f64, f64) {
        if self.len() < 2 {
            return (0.0, 0.0);
        }
        let sum: f32 = self.unscaled_products().map(|(product, weight)| product * weight).sum();
        let count = self.effective_count();
        (f64::from(sum) / self.sum_over_pairs(|_| (), |well| well.weight), count * (count - 1.0) / 2.0)
    }
}
