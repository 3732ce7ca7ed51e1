//! Wells that went wrong by themselves: unstained, contaminated or wrongly dispensed.

use std::collections::HashSet;

use itertools::Itertools;
use rayon::prelude::*;

use super::block::Blocks;
use super::library::Library;
use super::sketch::Sketch;
use super::{Method, Role};
use crate::evenly;

/// A replicate that shows this share of a well's change bears it out.
const MIN_SUPPORT: f64 = 0.25;

/// Two wells are alike if their squared distance is under this share of their own squares.
const MAX_UNLIKENESS: f64 = 0.15;

/// This many failed wells show well enough the ways in which wells fail.
const MAX_EXAMPLES: usize = 256;

/// In a treatment of more wells, a well is compared with this many of the others.
const MAX_REPLICATES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// `distance` is a multiple of that of an ordinary well.
    UnlikeControls {
        distance: f64,
    },
    UnlikeReplicates {
        distance: f64,
    },
    /// A minority of its treatment's wells look as failed wells do elsewhere in the screen.
    LikeFailedWells {
        distance: f64,
    },
}

/// A well that lies far from its baseline.
#[derive(Clone, Copy)]
struct Outlier {
    well: usize,
    change: Sketch,
    distance: f64,
}

struct Judge<'a> {
    blocks: &'a Blocks<'a>,
    library: &'a Library,
}

/// Returns each well's failure, and the `mocks` without the wells that would be set aside from a treatment.
pub(super) fn find(
    blocks: &Blocks,
    library: &Library,
    treatments: &[Vec<usize>],
    mut mocks: Vec<Vec<usize>>,
    method: Method,
) -> (Vec<Option<Failure>>, Vec<Vec<usize>>) {
    let mut failures = vec![None; blocks.wells.len()];
    if method.keeps_failed_wells {
        return (failures, mocks);
    }
    let judge = Judge { blocks, library };
    let mut examples = Vec::new();
    for block in &blocks.all {
        let controls = blocks.in_role(block, Role::Control).map(|(well, _)| well).collect_vec();
        let outliers = controls.iter().filter_map(|&well| judge.outlier(well)).collect_vec();
        if 2 * outliers.len() < controls.len() || block.borrows_controls {
            outliers
                .iter()
                .for_each(|one| failures[one.well] = Some(Failure::UnlikeControls { distance: one.distance }));
            examples.extend(outliers);
        }
    }
    // Of two wells that are far out in different ways, either may be the one that worked.
    let only_outlier =
        |wells: &Vec<usize>| judge.outliers(wells).exactly_one().ok().filter(|one| judge.is_lone(one, wells));
    examples.extend(treatments.par_iter().filter_map(only_outlier).collect::<Vec<_>>());
    let examples = evenly(&examples, MAX_EXAMPLES);

    let failed: Vec<_> = treatments.par_iter().flat_map_iter(|wells| judge.failures(wells, &examples)).collect();
    failed.into_iter().for_each(|(well, failure)| failures[well] = Some(failure));
    for wells in &mut mocks {
        let failed = judge.failures(wells, &examples);
        wells.retain(|well| failed.iter().all(|(other, _)| other != well));
    }
    (failures, mocks)
}

impl Judge<'_> {
    fn change(&self, well: usize) -> Option<Sketch> {
        let member = self.blocks.member(well)?;
        let is_control = self.blocks.wells[well].role == Role::Control;
        Some(if is_control { member.sketch } else { member.sketch - self.library.centre(member.block) })
    }

    fn outlier(&self, well: usize) -> Option<Outlier> {
        let (member, change) = (self.blocks.member(well)?, self.change(well)?);
        let scatter = match self.blocks.wells[well].role {
            Role::Control => self.blocks.all[member.block].control_scatter,
            _ => self.library.scatter(self.blocks, member.block),
        };
        let square = change.square() * member.precision;
        (square > scatter.far()).then(|| Outlier { well, change, distance: (square / scatter.median).sqrt() })
    }

    fn outliers(&self, wells: &[usize]) -> impl Iterator<Item = Outlier> {
        wells.iter().filter_map(|&well| self.outlier(well))
    }

    /// Whether there are others among `wells`, and none of them bears the outlier out.
    fn is_lone(&self, outlier: &Outlier, wells: &[usize]) -> bool {
        let others = evenly(wells, MAX_REPLICATES).into_iter().filter(|&well| well != outlier.well);
        let mut others = others.filter_map(|well| self.change(well)).peekable();
        let supports = |change: Sketch| {
            // An unrelated change that is large enough would have a share of any other by chance.
            let cosine = outlier.change.dot(change) / (outlier.change.square() * change.square()).sqrt();
            outlier.change.share_in(change) >= MIN_SUPPORT && cosine > 0.5
        };
        others.peek().is_some() && !others.any(supports)
    }

    fn failures(&self, wells: &[usize], examples: &[Outlier]) -> Vec<(usize, Failure)> {
        let (profiled, outliers) = (self.blocks.members(wells).count(), self.outliers(wells).collect_vec());
        let looks_failed = |outlier: &&Outlier| {
            let is_like = |other: &&Outlier| {
                let squares = outlier.change.square().min(other.change.square());
                (outlier.change - other.change).square() < MAX_UNLIKENESS * squares
            };
            examples.iter().filter(is_like).any(|other| !wells.contains(&other.well))
        };
        let mut suspects: HashSet<usize> = outliers.iter().filter(looks_failed).map(|outlier| outlier.well).collect();
        if 2 * suspects.len() > profiled {
            suspects.clear();
        }
        let unsuspected = wells.iter().copied().filter(|well| !suspects.contains(well)).collect_vec();
        let failure = |outlier: &Outlier| match *outlier {
            Outlier { well, distance, .. } if self.is_lone(outlier, wells) => {
                Some((well, Failure::UnlikeReplicates { distance }))
            }
            Outlier { well, distance, .. } => {
                let is_failed = suspects.contains(&well) && self.is_lone(outlier, &unsuspected);
                is_failed.then_some((well, Failure::LikeFailedWells { distance }))
            }
        };
        let mut failures = outliers.iter().filter_map(failure).collect_vec();
        // Where every well is an outlier of its own kind, only those that look failed can be blamed.
        if failures.len() == profiled {
            failures.retain(|(well, _)| suspects.contains(well));
        }
        failures
    }
}
