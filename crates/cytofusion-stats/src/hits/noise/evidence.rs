//! Running sums of the wells' estimates of τ, the variance between wells.

use itertools::Itertools;

use crate::hits::baseline::Difference;
use crate::hits::block::Block;

/// For each tested coordinate, a weighted sum of wells' estimates of τ, and the sum of the weights.
#[derive(Clone, Default)]
pub(super) struct TauEvidence {
    pub sums: Vec<f32>,
    pub weights: Vec<f32>,
}

impl TauEvidence {
    pub fn new(coordinates: usize) -> Self {
        Self { sums: vec![0.0; coordinates], weights: vec![0.0; coordinates] }
    }

    pub fn add(&mut self, other: &Self) {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += more);
        self.weights.iter_mut().zip(&other.weights).for_each(|(sum, more)| *sum += more);
    }

    pub fn of_well(block: &Block, difference: &Difference, precision: f64) -> Self {
        let weight = precision.powi(2) as f32;
        let weights =
            block.cell_variances.iter().map(|&variance| if variance > 0.0 { weight } else { 0.0 }).collect_vec();
        let estimates = difference.between_well_variances(block, precision);
        Self { sums: estimates.zip(&weights).map(|(estimate, weight)| estimate * weight).collect(), weights }
    }
}
