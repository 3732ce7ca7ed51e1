//! The fitted model.

use super::block::WellBlock;
use super::method::{Baselines, ModelOptions};
use super::position::{Pattern, PositionFit};
use super::sketch::Sketch;
use super::well::{FAR, Failure, ModelWell, WellRole};

/// What a screen's wells show of its plates.
pub struct PlateModel {
    pub wells: Vec<ModelWell>,
    pub method: ModelOptions,
    /// For each well, why it was set aside.
    pub failures: Vec<Option<Failure>>,
    /// For each well that has values, its distance from the inactive wells of its block, corrected for position.
    pub changes: Vec<Option<Sketch>>,
    /// For each well of a corrected block: how much of the block's main artefact it shows before and after, in
    /// standard deviations of wells.
    pub artefacts: Vec<Option<[f32; 2]>>,
    /// How many independent measures the noise of a profile amounts to.
    pub dimensions: f64,
    pub(crate) blocks: Vec<WellBlock>,
    pub(crate) block_of: Vec<usize>,
    pub(super) fits: Vec<PositionFit>,
    /// The sets of wells that are alike in treatment and family, and each well's set.
    pub(super) replicates: Vec<Vec<usize>>,
    pub(super) replicates_of: Vec<Option<usize>>,
    /// For each well, whether the differences between its replicates count as noise. They do if its treatment looks
    /// inactive, or if its block has few controls and no library.
    pub(super) shows_noise: Vec<bool>,
    /// Each well's excess: its squared change, as a multiple of the limit within which 99% of inactive wells stay.
    pub(super) excesses: Vec<f64>,
    /// For each well, a local pattern that was taken from it though no control lies there.
    pub(super) unconfirmed: Vec<Option<Pattern>>,
}

impl PlateModel {
    /// Each pattern that is subtracted, with the plate that it is subtracted from.
    pub fn patterns(&self) -> impl Iterator<Item = (usize, Pattern)> {
        let fitted = self.blocks.iter().zip(&self.fits);
        fitted.flat_map(|(block, fit)| fit.patterns.iter().map(|&pattern| (block.plate, pattern)))
    }

    /// The sound wells among `wells`: those that have not been set aside as failed.
    pub fn sound(&self, wells: &[usize]) -> Vec<usize> {
        wells.iter().copied().filter(|&well| self.failures[well].is_none()).collect()
    }

    /// Whether a well lies beyond 99% of the inactive ones. Unlike a p-value, that does not depend on its replicates.
    pub fn is_unusual(&self, well: usize) -> bool {
        self.excesses[well] > 1.0
    }

    /// Whether a well lies beyond the reach of noise.
    pub fn is_far(&self, well: usize) -> bool {
        self.excesses[well] > FAR
    }

    /// How much of a `change` a well shows: 1 for all of it. Each plate has its own units, so a well that is far out
    /// itself is also judged by its direction alone.
    pub fn share_shown(&self, well: usize, change: Sketch) -> Option<f64> {
        let own = self.changes[well]?;
        let of_direction = change.cosine(own).max(0.0).powi(2);
        Some(if self.is_far(well) && of_direction > 0.0 {
            change.share_in(own).max(of_direction)
        } else {
            change.share_in(own)
        })
    }

    /// The wells that share a plate and a control group with `well`.
    pub fn block_wells(&self, well: usize) -> &[usize] {
        &self.blocks[self.block_of[well]].wells
    }

    /// The wells of each block, which is one control group's part of one plate.
    pub fn blocks_of_wells(&self) -> impl Iterator<Item = &[usize]> {
        self.blocks.iter().map(|block| &block.wells[..])
    }

    /// Whether other wells are measured from this one. It must be a control that has not failed or, where the samples
    /// are the reference, an inactive sample that has not.
    pub fn is_baseline(&self, well: usize) -> bool {
        let block = self.block_of[well];
        let role = self.wells[well].role;
        let is_inactive =
            || self.blocks[block].wells.binary_search(&well).is_ok_and(|place| self.fits[block].weights[place] > 0.0);
        self.failures[well].is_none()
            && match self.method.baselines {
                Baselines::Samples => role == WellRole::Sample && is_inactive(),
                _ => role == WellRole::Control,
            }
    }

    /// The inverse of a well's variance, as a share of an ordinary well's. Few cells lower it; many do not raise it.
    pub fn precision(&self, well: usize) -> f64 {
        self.blocks[self.block_of[well]].precision(&self.wells[well])
    }
}
