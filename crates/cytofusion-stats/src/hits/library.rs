//! The baselines of each block: its controls, and the inactive members of its library.
//!
//! The inactive samples are found by starting at the controls and moving, again and again, to the mean of the
//! nearest samples. That ends among the inactive ones even where most of the library is active.

use itertools::Itertools;
use rayon::prelude::*;

use super::block::{Block, Blocks, ProfiledWell};
use super::method::{Baselines, MIN_INACTIVE_SHARE, Method};
use super::sketch::{Scatter, Sketch};
use super::tail::chi_square_z;
use super::well::WellRole;
use crate::quantiles::{median, quantile};

/// The numbers of rounds that average only the nearest samples, and that average all quiet samples.
const NARROW_ROUNDS: usize = 6;
const WIDE_ROUNDS: usize = 3;

/// The fewest wells whose mean is taken for the library's centre.
const MIN_CENTRE_WELLS: usize = 6;

/// Controls are atypical only if the library's squared distance from them is at least this share of a control well's.
const MIN_SHIFT: f64 = 0.15;

/// Controls are atypical only if the library's distance from them is also this many standard deviations beyond chance.
const MIN_SHIFT_Z: f64 = 4.0;

/// A difference between a plate's controls and its whole library.
#[derive(Clone, Debug)]
pub struct LibraryShift {
    pub plate: usize,
    /// The library's distance from the controls, as a multiple of that between one control well and the others.
    pub distance: f64,
    /// The feature whose level differs most.
    pub feature: usize,
    /// Whether that feature is higher in the library than in the controls.
    pub is_higher: bool,
}

/// What one block's inactive samples look like.
#[derive(Clone)]
pub(super) struct InactiveSamples {
    pub centre: Sketch,
    pub scatter: Scatter,
    /// The quiet samples, whose mean is the centre.
    pub wells: Vec<usize>,
    /// The quiet samples and those a little further out, which include the noisiest inactive ones.
    pub near: Vec<usize>,
    /// The centre's distance from the controls, as in [`LibraryShift::distance`], if the controls are atypical.
    pub shift: Option<f64>,
    /// The squared distance within which the means of the nearest treatments lie, scaled to one well's noise.
    core_square: f64,
}

/// The inactive samples of every block.
pub(super) struct Library {
    /// Each block's inactive samples, or `None` if it has no library or no centre was found in it.
    pub inactive: Vec<Option<InactiveSamples>>,
    pub baselines: Baselines,
}

impl Library {
    pub fn find(blocks: &Blocks, method: Method) -> Self {
        // A treatment may pool many reagents, which are not alike.
        let key = |&well: &usize| (blocks.wells[well].treatment, blocks.wells[well].family);
        let samples = (0..blocks.wells.len()).filter(|&well| blocks.wells[well].role == WellRole::Sample);
        let replicates = samples.into_group_map_by(key).into_values().collect_vec();
        let start = |block: &Block| {
            let is_wanted = match method.baselines {
                Baselines::Both => block.has_library,
                Baselines::Controls => false,
                Baselines::Samples => true,
            };
            is_wanted.then(|| InactiveSamples {
                centre: Sketch::default(),
                scatter: block.scatter,
                wells: Vec::new(),
                near: Vec::new(),
                shift: None,
                core_square: 0.0,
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

    /// A block's inactive samples, if they replace its controls in estimating the noise because controls are lacking or
    /// unlike them.
    pub fn replacing_controls(&self, block: usize) -> Option<&InactiveSamples> {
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
            *inactive = inactive
                .take()
                .and_then(|last| last.recentred(blocks, block, &distances, is_narrow && block.has_library));
        });
    }

    /// Where a library replaces the controls, widens its scatter to that of its median sample, gross outliers aside.
    fn fit_own_scatter(&mut self, blocks: &Blocks) {
        for (number, block) in blocks.all.iter().enumerate() {
            let Some(&InactiveSamples { centre, scatter, .. }) = self.replacing_controls(number) else { continue };
            let distances = blocks.in_role(block, WellRole::Sample).map(|(_, profiled)| profiled.distance_to(centre));
            let own = median(distances.filter(|&distance| distance < scatter.outer_limit()));
            if let Some((inactive, own)) = self.inactive[number].as_mut().zip(own) {
                inactive.scatter.median = own.max(scatter.median);
            }
        }
    }

    /// A well's sketch less the centre of its block's inactive samples, or of its controls if it has none.
    pub fn change(&self, profiled: &ProfiledWell) -> Sketch {
        profiled.sketch
            - self.inactive[profiled.block].as_ref().map_or_else(Sketch::default, |inactive| inactive.centre)
    }

    pub fn scatter(&self, blocks: &Blocks, block: usize) -> Scatter {
        self.inactive[block].as_ref().map_or(blocks.all[block].scatter, |inactive| inactive.scatter)
    }

    /// The squared distance of the mean of a treatment's wells from the centre, in multiples of the median that
    /// inactive treatments have. Replicates tell a weak effect from noise better than one well can.
    fn distance(&self, blocks: &Blocks, wells: &[usize]) -> f64 {
        let weighted = blocks.profiled_wells(wells).map(|(_, profiled)| {
            (self.change(profiled), profiled.precision / self.scatter(blocks, profiled.block).median)
        });
        let total: f64 = weighted.clone().map(|(_, weight)| weight).sum();
        Sketch::mean(weighted).map_or(f64::INFINITY, |mean| mean.square() * total)
    }

    /// Records where the library is shifted from the controls, and drops a shifted library whose centre is only that of
    /// weak actives.
    fn compare_with_controls(&mut self, blocks: &Blocks) {
        // For each block: the squared shift, and what the errors of the two centres add to it.
        let shift_of = |(inactive, block): (&Option<InactiveSamples>, &Block)| {
            let inactive = inactive.as_ref()?;
            let controls: f64 = blocks.in_role(block, WellRole::Control).map(|(_, profiled)| profiled.precision).sum();
            let samples: f64 = blocks.profiled_wells(&inactive.wells).map(|(_, profiled)| profiled.precision).sum();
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

impl InactiveSamples {
    /// Moves the centre to the mean of the samples nearest to it. `distances` has each well's [`Library::distance`],
    /// taken together with its replicates.
    fn recentred(self, blocks: &Blocks, block: &Block, distances: &[f64], is_narrow: bool) -> Option<Self> {
        let samples = blocks.in_role(block, WellRole::Sample);
        let share = MIN_INACTIVE_SHARE.max(MIN_CENTRE_WELLS as f64 / samples.clone().count() as f64).min(1.0);
        let near = quantile(samples.clone().map(|(well, _)| distances[well]), share)?;
        let (scatter, core_square) = (self.scatter, near * self.scatter.median);
        let limit = if is_narrow { near } else { near.max(1.0) * scatter.limit() / scatter.median };
        let is_quiet = |&(well, profiled): &(usize, &ProfiledWell)| {
            distances[well] <= limit && (is_narrow || profiled.distance_to(self.centre) < 2.0 * limit * scatter.median)
        };
        let near = samples.clone().map(|(well, _)| well).filter(|&well| distances[well] <= 1.5 * limit).collect();
        let quiet = samples.filter(is_quiet);
        let centre = Sketch::mean(quiet.clone().map(|(_, profiled)| (profiled.sketch, profiled.precision)))?;
        Some(Self {
            centre,
            scatter,
            wells: quiet.map(|(well, _)| well).collect(),
            near,
            shift: self.shift,
            core_square,
        })
    }

    /// Whether the centre is where inactive samples lie, and not merely the middle of the weakest actives. Weak actives
    /// differ from each other about as much as from the controls, and each does so in all its replicates.
    fn is_shared(&self, blocks: &Blocks, block: &Block) -> bool {
        let own = blocks.in_role(block, WellRole::Sample).map(|(_, profiled)| profiled.distance_to(self.centre));
        let own = quantile(own, MIN_INACTIVE_SHARE).unwrap_or(0.0);
        let is_scattered = own > 3.0 * block.control_scatter.median && own > self.centre.square();
        let reproducible = self.core_square - own;
        let has_own_effects = reproducible > 0.4 * own && reproducible > 0.5 * self.centre.square();
        !is_scattered && !has_own_effects
    }
}
