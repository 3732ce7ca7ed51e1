//! Fits each block's baselines and τ, the variance between its wells.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::evidence::TauEvidence;
use crate::hits::baseline::Baseline;
use crate::hits::block::{Block, Blocks};
use crate::hits::failed_wells::Failure;
use crate::hits::library::{InactiveSamples, Library, LibraryShift};
use crate::hits::source::SourceError;
use crate::hits::well::WellRole;
use crate::quantiles::median;

/// The screen's τ of a coordinate counts as much as this many wells of the block itself.
const PRIOR_WELLS: f64 = 20.0;

/// A block is presumed to be as noisy as the screen, with the weight of this many wells.
const PRIOR_WELLS_OF_BLOCK: f64 = 2.0;

/// Which of a block's two baselines a well is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BaselineKind {
    Controls,
    Library,
}

/// The baselines and the noise of every block of a screen.
pub(crate) struct Noise<'a> {
    pub blocks: &'a Blocks<'a>,
    library: &'a Library,
    pub by_block: Vec<BlockNoise>,
    screen: TauEvidence,
    /// Each tested coordinate's weight: 1, or less if wells differ more in it than in the median coordinate.
    pub weights: Vec<f32>,
}

pub(crate) struct BlockNoise {
    controls: Option<Arc<Baseline>>,
    library: Option<Baseline>,
    /// The baseline from which changes are reported.
    pub main: BaselineKind,
    /// The wells whose differences from the main baseline are used to estimate the noise.
    pub wells: Vec<usize>,
    evidence: TauEvidence,
    /// Each tested coordinate's τ.
    pub(super) taus: Vec<f32>,
}

impl<'a> Noise<'a> {
    pub fn fit(blocks: &'a Blocks, library: &'a Library, failures: &[Option<Failure>]) -> Result<Self, SourceError> {
        let controls_in = |block: &'a Block| {
            blocks.in_role(block, WellRole::Control).map(|(well, _)| well).filter(|&well| failures[well].is_none())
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
            let replacing_controls = library.replacing_controls(number);
            let wells = replacing_controls.map_or_else(
                || controls_in(block).collect(),
                |inactive| {
                    let samples = blocks.in_role(block, WellRole::Sample).filter(|&(well, _)| failures[well].is_none());
                    let near =
                        samples.filter(|(_, one)| one.distance_to(inactive.centre) < inactive.scatter.outer_limit());
                    near.map(|(well, _)| well).collect()
                },
            );
            let main = if replacing_controls.is_some() { BaselineKind::Library } else { BaselineKind::Controls };
            let evidence = TauEvidence::new(blocks.coordinates.tested());
            BlockNoise { controls, library: Baseline::of(blocks, quiet)?, main, wells, evidence, taus: Vec::new() }
                .with_evidence(blocks, block)
        };
        let by_block: Vec<BlockNoise> = blocks.all.par_iter().enumerate().map(of_block).collect::<Result<_, _>>()?;
        let mut screen = TauEvidence::new(blocks.coordinates.tested());
        by_block.iter().for_each(|block| screen.add(&block.evidence));
        let mut noise = Self { weights: coordinate_weights(blocks, &screen), blocks, library, by_block, screen };
        let no_evidence = TauEvidence::new(blocks.coordinates.tested());
        (0..blocks.all.len())
            .for_each(|block| noise.by_block[block].taus = noise.between_well_variances(block, &no_evidence));
        Ok(noise)
    }

    /// Each coordinate's τ in a block, without the evidence of one well.
    pub(super) fn between_well_variances(&self, block: usize, left_out: &TauEvidence) -> Vec<f32> {
        let (evidence, block) = (&self.by_block[block].evidence, &self.blocks.all[block]);
        let per_cell = block.typical_cells.recip() as f32;
        let samplings = block.cell_variances.iter().map(|variance| variance * per_cell);
        let without = |all: &[f32], own: &[f32]| all.iter().zip(own).map(|(all, own)| all - own).collect_vec();
        let (sums, weights) = (without(&evidence.sums, &left_out.sums), without(&evidence.weights, &left_out.weights));
        let of_screen = izip!(&self.screen.sums, &self.screen.weights, &left_out.sums, &left_out.weights)
            .map(|(sum, weight, own_sum, own_weight)| ((sum - own_sum) / (weight - own_weight).max(1e-3)).max(0.0))
            .collect_vec();

        // A noisy block multiplies each τ, and adds a little where the screen's is 0.
        let base = |tau: &f32, sampling: f32| tau + 0.2 * sampling;
        let (mut seen, mut expected) = (0.0, f32::MIN_POSITIVE);
        for (sum, wells, tau, sampling, weight) in izip!(&sums, &weights, &of_screen, samplings.clone(), &self.weights)
        {
            let weight = if sampling > 0.0 { weight / (tau + sampling) } else { 0.0 };
            seen += weight * (sum - wells * tau);
            expected += weight * (wells + PRIOR_WELLS_OF_BLOCK as f32) * base(tau, sampling);
        }
        let tau = |(sum, wells, tau, sampling): (&f32, &f32, &f32, f32)| {
            let presumed = tau + seen / expected * base(tau, sampling);
            ((sum + PRIOR_WELLS as f32 * presumed) / (wells + PRIOR_WELLS as f32)).max(0.0)
        };
        izip!(&sums, &weights, &of_screen, samplings).map(tau).collect()
    }

    /// One entry for each block whose library differs from its controls.
    pub fn library_shifts(&self) -> Vec<LibraryShift> {
        let shift = |(block, noise, inactive): (&Block, &BlockNoise, &Option<InactiveSamples>)| {
            let (distance, at) = (inactive.as_ref()?.shift?, self.blocks.coordinates);
            let (library, controls) = (noise.library.as_ref()?.mean(), noise.controls.as_ref()?.mean());
            let shifts = (0..at.features).map(|feature| library[at.shift(feature)] - controls[at.shift(feature)]);
            let (feature, shift) = shifts.enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
            Some(LibraryShift { plate: block.plate, distance, feature, is_higher: shift > 0.0 })
        };
        izip!(&self.blocks.all, &self.by_block, &self.library.inactive).filter_map(shift).collect()
    }
}

impl BlockNoise {
    pub fn baseline(&self, kind: BaselineKind) -> Option<&Baseline> {
        match kind {
            BaselineKind::Controls => self.controls.as_deref(),
            BaselineKind::Library => self.library.as_ref(),
        }
    }

    /// Adds up the wells' estimates of τ, and drops the wells that give none.
    fn with_evidence(mut self, blocks: &Blocks, block: &Block) -> Result<Self, SourceError> {
        let mut informative = Vec::new();
        for (well, profiled) in blocks.profiled_wells(&self.wells) {
            let profile = blocks.profile(profiled)?;
            if let Some(difference) = self.baseline(self.main).and_then(|main| main.difference(blocks, well, &profile))
            {
                self.evidence.add(&TauEvidence::of_well(block, &difference, profiled.precision));
                informative.push(well);
            }
        }
        Ok(Self { wells: informative, ..self })
    }
}

fn coordinate_weights(blocks: &Blocks, screen: &TauEvidence) -> Vec<f32> {
    let mut sampling = TauEvidence::new(screen.sums.len());
    for block in &blocks.all {
        sampling.add(&TauEvidence {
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
