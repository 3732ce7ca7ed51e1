//! Wells that went wrong by themselves: unstained, contaminated or wrongly dispensed.

use std::collections::HashSet;

use itertools::Itertools;
use rayon::prelude::*;

use super::block::Blocks;
use super::library::Library;
use super::method::Method;
use super::sketch::Sketch;
use super::well::WellRole;
use crate::subsample::evenly;

/// A replicate supports a well's change if it shows at least this share of it.
const MIN_SUPPORT: f64 = 0.25;

/// Two wells are alike if their squared distance is under this share of the smaller of their squared changes.
const MAX_RELATIVE_DISTANCE: f64 = 0.15;

/// At most this many failed wells are kept as examples of how wells fail.
const MAX_EXAMPLES: usize = 256;

/// In a treatment of more wells, a well is compared with this many of the others.
const MAX_REPLICATES: usize = 256;

/// Why a well was set aside. `distance` is its distance from the baseline, as a multiple of an ordinary well's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// A control well is far from the other controls.
    UnlikeControls { distance: f64 },
    /// The well is far from the baseline, and none of its replicates shows the same change.
    UnlikeReplicates { distance: f64 },
    /// The well is in a minority of its treatment's wells that look as failed wells do elsewhere in the screen.
    LikeFailedWells { distance: f64 },
}

/// A well that lies far from its baseline.
#[derive(Clone, Copy)]
struct Outlier {
    well: usize,
    change: Sketch,
    distance: f64,
}

struct FailureDetector<'a> {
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
    let detector = FailureDetector { blocks, library };
    let mut examples = Vec::new();
    for block in &blocks.all {
        let controls = blocks.in_role(block, WellRole::Control).map(|(well, _)| well).collect_vec();
        let outliers = controls.iter().filter_map(|&well| detector.outlier(well)).collect_vec();
        if 2 * outliers.len() < controls.len() || block.borrows_controls {
            outliers
                .iter()
                .for_each(|one| failures[one.well] = Some(Failure::UnlikeControls { distance: one.distance }));
            examples.extend(outliers);
        }
    }
    // Of two wells that are far out in different ways, either may be the one that worked.
    let only_outlier = |wells: &Vec<usize>| {
        detector.outliers(wells).exactly_one().ok().filter(|one| detector.is_unsupported(one, wells))
    };
    examples.extend(treatments.par_iter().filter_map(only_outlier).collect::<Vec<_>>());
    let examples = evenly(&examples, MAX_EXAMPLES);

    let failed: Vec<_> = treatments.par_iter().flat_map_iter(|wells| detector.failures(wells, &examples)).collect();
    failed.into_iter().for_each(|(well, failure)| failures[well] = Some(failure));
    for wells in &mut mocks {
        let failed = detector.failures(wells, &examples);
        wells.retain(|well| failed.iter().all(|(other, _)| other != well));
    }
    (failures, mocks)
}

impl FailureDetector<'_> {
    /// A well's change from its own baseline: the controls for a control, and the library's centre for any other well.
    fn change(&self, well: usize) -> Option<Sketch> {
        let profiled = self.blocks.profiled(well)?;
        let is_control = self.blocks.wells[well].role == WellRole::Control;
        Some(if is_control { profiled.sketch } else { self.library.change(profiled) })
    }

    fn outlier(&self, well: usize) -> Option<Outlier> {
        let (profiled, change) = (self.blocks.profiled(well)?, self.change(well)?);
        let scatter = match self.blocks.wells[well].role {
            WellRole::Control => self.blocks.all[profiled.block].control_scatter,
            _ => self.library.scatter(self.blocks, profiled.block),
        };
        let square = change.square() * profiled.precision;
        (square > scatter.far()).then(|| Outlier { well, change, distance: (square / scatter.median).sqrt() })
    }

    fn outliers(&self, wells: &[usize]) -> impl Iterator<Item = Outlier> {
        wells.iter().filter_map(|&well| self.outlier(well))
    }

    /// Whether `wells` has other wells than the outlier, and none of them shows its change.
    fn is_unsupported(&self, outlier: &Outlier, wells: &[usize]) -> bool {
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
        let (profiled_count, outliers) =
            (self.blocks.profiled_wells(wells).count(), self.outliers(wells).collect_vec());
        let looks_failed = |outlier: &&Outlier| {
            let is_like = |other: &&Outlier| {
                let squares = outlier.change.square().min(other.change.square());
                (outlier.change - other.change).square() < MAX_RELATIVE_DISTANCE * squares
            };
            examples.iter().filter(is_like).any(|other| !wells.contains(&other.well))
        };
        let mut suspects: HashSet<usize> = outliers.iter().filter(looks_failed).map(|outlier| outlier.well).collect();
        if 2 * suspects.len() > profiled_count {
            suspects.clear();
        }
        let unsuspected = wells.iter().copied().filter(|well| !suspects.contains(well)).collect_vec();
        let failure = |outlier: &Outlier| match *outlier {
            Outlier { well, distance, .. } if self.is_unsupported(outlier, wells) => {
                Some((well, Failure::UnlikeReplicates { distance }))
            }
            Outlier { well, distance, .. } => {
                let is_failed = suspects.contains(&well) && self.is_unsupported(outlier, &unsuspected);
                is_failed.then_some((well, Failure::LikeFailedWells { distance }))
            }
        };
        let mut failures = outliers.iter().filter_map(failure).collect_vec();
        // Where every well is an outlier of its own kind, only those that look failed can be blamed.
        if failures.len() == profiled_count {
            failures.retain(|(well, _)| suspects.contains(well));
        }
        failures
    }
}
