//! The baselines of each block: its controls, and the inactive members of its library.
//!
//! The inactive samples are found by starting at the controls and moving, again and again, to the mean of the
//! nearest samples. That ends among the inactive ones even where most of the library is active.

use itertools::Itertools;
use rayon::prelude::*;

use super::block::{Block, Blocks, Member};
use super::position::MIN_INACTIVE_SHARE;
use super::sketch::{Scatter, Sketch};
use super::tail::chi_square_z;
use super::{Baselines, Method, Role};
use crate::median;
use crate::quantiles::quantile;

/// Rounds with only the nearest samples, and with all that are quiet.
const NARROW_ROUNDS: usize = 6;
const WIDE_ROUNDS: usize = 3;

/// The fewest wells whose mean is taken for the library's centre.
const MIN_CENTRE_WELLS: usize = 6;

/// Controls are atypical if the library's squared distance from them is this share of a control's own…
const MIN_SHIFT: f64 = 0.15;

/// …and is this many standard deviations beyond chance.
const MIN_SHIFT_Z: f64 = 4.0;

/// A difference between a plate's controls and its whole library.
#[derive(Clone, Debug)]
pub struct LibraryShift {
    pub plate: usize,
    /// As a multiple of the distance between a control well and the other controls.
    pub distance: f64,
    /// The feature whose level differs most, and whether it is higher in the library.
    pub feature: usize,
    pub is_higher: bool,
}

/// What one block's inactive samples look like.
#[derive(Clone)]
pub(super) struct Inactive {
    pub centre: Sketch,
    pub scatter: Scatter,
    /// The quiet samples, which make the centre; and those a little further out too, which include the noisiest.
    pub wells: Vec<usize>,
    pub near: Vec<usize>,
    /// Its distance from the controls as [`LibraryShift::distance`] has it, if they are atypical.
    pub shift: Option<f64>,
    /// The squared distance within which the means of the nearest treatments lie, scaled to one well's noise.
    core_of_replicates: f64,
}

pub(super) struct Library {
    /// For each block; `None` if it has no library, or none with a centre.
    pub inactive: Vec<Option<Inactive>>,
    pub baselines: Baselines,
}

impl Library {
    pub fn find(blocks: &Blocks, method: Method) -> Self {
        // A treatment may pool many reagents, which are not alike.
        let key = |&well: &usize| (blocks.wells[well].treatment, blocks.wells[well].family);
        let samples = (0..blocks.wells.len()).filter(|&well| blocks.wells[well].role == Role::Sample);
        let replicates = samples.into_group_map_by(key).into_values().collect_vec();
        let start = |block: &Block| {
            let is_wanted = match method.baselines {
                Baselines::Both => block.has_library,
                Baselines::Controls => false,
                Baselines::Samples => true,
            };
            is_wanted.then(|| Inactive {
                centre: Sketch::default(),
                scatter: block.scatter,
                wells: Vec::new(),
                near: Vec::new(),
                shift: None,
                core_of_replicates: 0.0,
            })
        };
        let mut library = Self { inactive: blocks.all.iter().map(start).collect(), baselines: method.baselines };
        (0..NARROW_ROUNDS).for_each(|_| library.move_centres(blocks, &replicates, true));
        (0..WIDE_ROUNDS).for_each(|_| library.move_centres(blocks, &replicates, false));
        if method.baselines == Baselines::Both {
            library.compare_with_controls(blocks);
        }
        for _ in 0..WIDE_ROUNDS {
            library.fit_own_scatter(blocks);
            library.move_centres(blocks, &replicates, false);
        }
        library
    }

    /// Whether a block's noise is that of its library, because controls are lacking or unlike it.
    pub fn stands_in(&self, block: usize) -> Option<&Inactive> {
        self.inactive[block]
            .as_ref()
            .filter(|inactive| inactive.shift.is_some() || self.baselines == Baselines::Samples)
    }

    fn move_centres(&mut self, blocks: &Blocks, replicates: &[Vec<usize>], is_narrow: bool) {
        let of_sets: Vec<f64> = replicates.par_iter().map(|wells| self.distance(blocks, wells)).collect();
        let mut distances = vec![f64::INFINITY; blocks.wells.len()];
        for (wells, distance) in replicates.iter().zip(of_sets) {
            wells.iter().for_each(|&well| distances[well] = distance);
        }
        self.inactive.par_iter_mut().zip(&blocks.all).for_each(|(inactive, block)| {
            *inactive =
                inactive.take().and_then(|last| last.moved(blocks, block, &distances, is_narrow && block.has_library));
        });
    }

    /// A library that stands in for the controls scatters as its median member does, gross outliers aside.
    fn fit_own_scatter(&mut self, blocks: &Blocks) {
        for (number, block) in blocks.all.iter().enumerate() {
            let Some(&Inactive { centre, scatter, .. }) = self.stands_in(number) else { continue };
            let distances = blocks.in_role(block, Role::Sample).map(|(_, member)| member.distance_to(centre));
            let own = median(distances.filter(|&distance| distance < scatter.outer_limit()));
            if let Some((inactive, own)) = self.inactive[number].as_mut().zip(own) {
                inactive.scatter.median = own.max(scatter.median);
            }
        }
    }

    /// The sketch of what a well is compared with.
    pub fn centre(&self, block: usize) -> Sketch {
        self.inactive[block].as_ref().map_or_else(Sketch::default, |inactive| inactive.centre)
    }

    pub fn scatter(&self, blocks: &Blocks, block: usize) -> Scatter {
        self.inactive[block].as_ref().map_or(blocks.all[block].scatter, |inactive| inactive.scatter)
    }

    /// Of the mean of a treatment's wells, in multiples of the median that inactive treatments have.
    /// Replicates tell a weak effect from noise better than one well can.
    fn distance(&self, blocks: &Blocks, wells: &[usize]) -> f64 {
        let weighted = blocks.members(wells).map(|(_, member)| {
            (member.sketch - self.centre(member.block), member.precision / self.scatter(blocks, member.block).median)
        });
        let total: f64 = weighted.clone().map(|(_, weight)| weight).sum();
        Sketch::mean(weighted).map_or(f64::INFINITY, |mean| mean.square() * total)
    }

    fn compare_with_controls(&mut self, blocks: &Blocks) {
        // For each block: the squared shift, and what the errors of the two centres add to it.
        let shift_of = |(inactive, block): (&Option<Inactive>, &Block)| {
            let inactive = inactive.as_ref()?;
            let controls: f64 = blocks.in_role(block, Role::Control).map(|(_, member)| member.precision).sum();
            let samples: f64 = blocks.members(&inactive.wells).map(|(_, member)| member.precision).sum();
            Some((inactive.centre.square() / block.scatter.mean(), controls.max(1.0).recip() + samples.recip()))
        };
        let shifts = self.inactive.iter().zip(&blocks.all).map(shift_of).collect_vec();
        let ratios = shifts.iter().flatten().map(|(square, error)| square / error).collect_vec();
        let df = median(blocks.all.iter().map(|block| block.scatter.df)).unwrap_or(1.0);
        let is_general =
            median(ratios.clone()).is_some_and(|ratio| chi_square_z(ratio, df * ratios.len() as f64) > MIN_SHIFT_Z);
        for ((inactive, block), shift) in self.inactive.iter_mut().zip(&blocks.all).zip(shifts) {
            let (Some(found), Some((square, error))) = (inactive.as_mut(), shift) else { continue };
            let is_clear = is_general || chi_square_z(square / error, df) > MIN_SHIFT_Z;
            found.shift = (is_clear && square - error > MIN_SHIFT).then(|| (square - error).sqrt());
            if found.shift.is_some() && !found.is_shared(blocks, block) {
                *inactive = None;
            }
        }
    }
}

impl Inactive {
    /// `distances` has, for each well, that of the mean of it and its replicates.
    fn moved(self, blocks: &Blocks, block: &Block, distances: &[f64], is_narrow: bool) -> Option<Self> {
        let samples = blocks.in_role(block, Role::Sample);
        let share = MIN_INACTIVE_SHARE.max(MIN_CENTRE_WELLS as f64 / samples.clone().count() as f64).min(1.0);
        let near = quantile(samples.clone().map(|(well, _)| distances[well]), share)?;
        let (scatter, core_of_replicates) = (self.scatter, near * self.scatter.median);
        let limit = if is_narrow { near } else { near.max(1.0) * scatter.limit() / scatter.median };
        let is_quiet = |&(well, member): &(usize, &Member)| {
            distances[well] <= limit && (is_narrow || member.distance_to(self.centre) < 2.0 * limit * scatter.median)
        };
        let near = samples.clone().map(|(well, _)| well).filter(|&well| distances[well] <= 1.5 * limit).collect();
        let quiet = samples.filter(is_quiet);
        let centre = Sketch::mean(quiet.clone().map(|(_, member)| (member.sketch, member.precision)))?;
        Some(Self {
            centre,
            scatter,
            wells: quiet.map(|(well, _)| well).collect(),
            near,
            shift: self.shift,
            core_of_replicates,
        })
    }

    /// Whether the centre is where inactive samples lie, and not merely the middle of the weakest actives. Those
    /// differ from each other about as much as from the controls, and each does so in all its replicates.
    fn is_shared(&self, blocks: &Blocks, block: &Block) -> bool {
        let own = blocks.in_role(block, Role::Sample).map(|(_, member)| member.distance_to(self.centre));
        let own = quantile(own, MIN_INACTIVE_SHARE).unwrap_or(0.0);
        let is_scattered = own > 3.0 * block.control_scatter.median && own > self.centre.square();
        let reproducible = self.core_of_replicates - own;
        let has_own_effects = reproducible > 0.4 * own && reproducible > 0.5 * self.centre.square();
        !is_scattered && !has_own_effects
    }
}
