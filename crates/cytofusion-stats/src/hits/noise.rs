//! How much inactive wells differ by chance, for each coordinate on each plate.
//!
//! A well of n cells has the variance τ + c/n, where c is that between cells and τ that between wells.
//! Each plate's τ is drawn towards the screen's, scaled by how noisy the plate is over all features.

mod deviation;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

pub(super) use self::deviation::{Deviation, dot};
use super::baseline::{Baseline, Difference};
use super::block::{Block, Blocks};
use super::library::{Inactive, Library, LibraryShift};
use super::{Failure, Role, SourceError};
use crate::median;

/// The screen's τ of a coordinate counts as much as this many wells of the plate itself.
const PRIOR_WELLS: f64 = 20.0;

/// A plate is presumed to be as noisy as the screen, with the weight of this many wells.
const PRIOR_WELLS_OF_PLATE: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Against {
    Controls,
    Library,
}

pub(super) struct Noise<'a> {
    pub blocks: &'a Blocks<'a>,
    library: &'a Library,
    pub plates: Vec<BlockNoise>,
    screen: Evidence,
    /// For each tested coordinate: 1, or less if wells differ more in it than in the median coordinate.
    pub weights: Vec<f32>,
}

pub(super) struct BlockNoise {
    controls: Option<Arc<Baseline>>,
    library: Option<Baseline>,
    /// The baseline that describes a change, and the wells whose differences from it show the noise.
    pub main: Against,
    pub wells: Vec<usize>,
    evidence: Evidence,
    /// Each tested coordinate's τ.
    taus: Vec<f32>,
}

/// For each tested coordinate, a weighted sum of wells' estimates of τ, and the sum of the weights.
#[derive(Clone, Default)]
struct Evidence {
    sums: Vec<f32>,
    weights: Vec<f32>,
}

impl Evidence {
    fn new(coordinates: usize) -> Self {
        Self { sums: vec![0.0; coordinates], weights: vec![0.0; coordinates] }
    }

    fn add(&mut self, other: &Self) {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += more);
        self.weights.iter_mut().zip(&other.weights).for_each(|(sum, more)| *sum += more);
    }

    fn of_well(block: &Block, difference: &Difference, precision: f64) -> Self {
        let weight = precision.powi(2) as f32;
        let weights =
            block.cell_variances.iter().map(|&variance| if variance > 0.0 { weight } else { 0.0 }).collect_vec();
        let estimates = difference.between_well_variances(block, precision);
        Self { sums: estimates.zip(&weights).map(|(estimate, weight)| estimate * weight).collect(), weights }
    }
}

impl<'a> Noise<'a> {
    pub fn fit(blocks: &'a Blocks, library: &'a Library, failures: &[Option<Failure>]) -> Result<Self, SourceError> {
        let controls_in = |block: &'a Block| {
            blocks.in_role(block, Role::Control).map(|(well, _)| well).filter(|&well| failures[well].is_none())
        };
        let mut pooled = BTreeMap::new();
        for group in blocks.all.iter().filter(|block| block.borrows_controls).map(|block| block.group).unique() {
            let wells = blocks.all.iter().filter(|block| block.group == group).flat_map(controls_in);
            pooled.insert(group, Baseline::of(blocks, wells.collect())?.map(Arc::new));
        }
        let of_block = |(number, block): (usize, &'a Block)| {
            let controls = match block.borrows_controls {
                true => pooled[&block.group].clone(),
                false => Baseline::of(blocks, controls_in(block).collect())?.map(Arc::new),
            };
            let inactive = library.inactive[number].as_ref();
            let quiet = inactive.map_or(Vec::new(), |inactive| inactive.wells.clone());
            // Controls that are unlike the library cannot show how its wells vary either.
            let stands_in = library.stands_in(number);
            let wells = stands_in.map_or_else(
                || controls_in(block).collect(),
                |inactive| {
                    let samples = blocks.in_role(block, Role::Sample).filter(|&(well, _)| failures[well].is_none());
                    let near =
                        samples.filter(|(_, one)| one.distance_to(inactive.centre) < inactive.scatter.outer_limit());
                    near.map(|(well, _)| well).collect()
                },
            );
            let main = if stands_in.is_some() { Against::Library } else { Against::Controls };
            let evidence = Evidence::new(blocks.coordinates.tested());
            BlockNoise { controls, library: Baseline::of(blocks, quiet)?, main, wells, evidence, taus: Vec::new() }
                .measured(blocks, block)
        };
        let plates: Vec<BlockNoise> = blocks.all.par_iter().enumerate().map(of_block).collect::<Result<_, _>>()?;
        let mut screen = Evidence::new(blocks.coordinates.tested());
        plates.iter().for_each(|plate| screen.add(&plate.evidence));
        let mut noise = Self { weights: coordinate_weights(blocks, &screen), blocks, library, plates, screen };
        let nobody = Evidence::new(blocks.coordinates.tested());
        (0..blocks.all.len()).for_each(|block| noise.plates[block].taus = noise.between_well_variances(block, &nobody));
        Ok(noise)
    }

    /// Each coordinate's τ in a block, without the evidence of one well.
    fn between_well_variances(&self, block: usize, left_out: &Evidence) -> Vec<f32> {
        let (plate, block) = (&self.plates[block].evidence, &self.blocks.all[block]);
        let per_cell = block.typical_cells.recip() as f32;
        let samplings = block.cell_variances.iter().map(|variance| variance * per_cell);
        let without = |all: &[f32], own: &[f32]| all.iter().zip(own).map(|(all, own)| all - own).collect_vec();
        let (sums, weights) = (without(&plate.sums, &left_out.sums), without(&plate.weights, &left_out.weights));
        let of_screen = izip!(&self.screen.sums, &self.screen.weights, &left_out.sums, &left_out.weights)
            .map(|(sum, weight, own_sum, own_weight)| ((sum - own_sum) / (weight - own_weight).max(1e-3)).max(0.0))
            .collect_vec();

        // A noisy plate multiplies each τ, and adds a little where the screen's is 0.
        let base = |tau: &f32, sampling: f32| tau + 0.2 * sampling;
        let (mut seen, mut expected) = (0.0, f32::MIN_POSITIVE);
        for (sum, wells, tau, sampling, weight) in izip!(&sums, &weights, &of_screen, samplings.clone(), &self.weights)
        {
            let weight = if sampling > 0.0 { weight / (tau + sampling) } else { 0.0 };
            seen += weight * (sum - wells * tau);
            expected += weight * (wells + PRIOR_WELLS_OF_PLATE as f32) * base(tau, sampling);
        }
        let tau = |(sum, wells, tau, sampling): (&f32, &f32, &f32, f32)| {
            let presumed = tau + seen / expected * base(tau, sampling);
            ((sum + PRIOR_WELLS as f32 * presumed) / (wells + PRIOR_WELLS as f32)).max(0.0)
        };
        izip!(&sums, &weights, &of_screen, samplings).map(tau).collect()
    }

    pub fn library_shifts(&self) -> Vec<LibraryShift> {
        let shift = |(block, plate, inactive): (&Block, &BlockNoise, &Option<Inactive>)| {
            let (distance, at) = (inactive.as_ref()?.shift?, self.blocks.coordinates);
            let (library, controls) = (plate.library.as_ref()?.mean(), plate.controls.as_ref()?.mean());
            let shifts = (0..at.features).map(|feature| library[at.shift(feature)] - controls[at.shift(feature)]);
            let (feature, shift) = shifts.enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
            Some(LibraryShift { plate: block.plate, distance, feature, is_higher: shift > 0.0 })
        };
        izip!(&self.blocks.all, &self.plates, &self.library.inactive).filter_map(shift).collect()
    }
}

impl BlockNoise {
    pub fn baseline(&self, against: Against) -> Option<&Baseline> {
        match against {
            Against::Controls => self.controls.as_deref(),
            Against::Library => self.library.as_ref(),
        }
    }

    /// Gathers the evidence of its wells, and drops those that have none.
    fn measured(mut self, blocks: &Blocks, block: &Block) -> Result<Self, SourceError> {
        let mut telling = Vec::new();
        for (well, member) in blocks.members(&self.wells) {
            let profile = blocks.profile(member)?;
            if let Some(difference) = self.baseline(self.main).and_then(|main| main.difference(blocks, well, &profile))
            {
                self.evidence.add(&Evidence::of_well(block, &difference, member.precision));
                telling.push(well);
            }
        }
        Ok(Self { wells: telling, ..self })
    }
}

fn coordinate_weights(blocks: &Blocks, screen: &Evidence) -> Vec<f32> {
    let mut sampling = Evidence::new(screen.sums.len());
    for block in &blocks.all {
        sampling.add(&Evidence {
            sums: block.cell_variances.iter().map(|variance| variance / block.typical_cells as f32).collect(),
            weights: block.cell_variances.iter().map(|&variance| f32::from(variance > 0.0)).collect(),
        });
    }
    let overdispersions = izip!(&screen.sums, &screen.weights, &sampling.sums, &sampling.weights)
        .map(|(sum, wells, sampling, blocks)| 1.0 + (sum / wells).max(0.0) / (sampling / blocks))
        .collect_vec();
    let typical = median(overdispersions.iter().map(|&one| f64::from(one))).unwrap_or(1.0) as f32;
    overdispersions.iter().map(|&one| if one.is_finite() { (typical / one).min(1.0) } else { 0.0 }).collect()
}
