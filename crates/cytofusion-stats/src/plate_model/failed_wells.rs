//! Wells that went wrong by themselves: unstained, contaminated or wrongly dispensed.

use itertools::Itertools;
use rayon::prelude::*;

use super::model::PlateModel;
use super::sketch::Sketch;
use super::well::Failure;
use crate::subsample::evenly;

/// A replicate bears out a well's change if it shows at least this share of it.
const MIN_SUPPORT: f64 = 0.25;

/// In a treatment of more wells, a well is compared with this many of the others.
const MAX_REPLICATES: usize = 256;

impl PlateModel {
    pub(super) fn find_failed_wells(&mut self) {
        for block in &self.blocks {
            let far = block.controls.iter().copied().filter(|&well| self.is_far(well)).collect_vec();
            for &well in far.iter().filter(|_| 2 * far.len() < block.controls.len()) {
                self.failures[well] = Some(Failure::UnlikeControls { distance: self.excesses[well].sqrt() });
            }
        }
        let failed: Vec<usize> =
            self.replicates.par_iter().flat_map_iter(|wells| self.unlike_the_rest(wells)).collect();
        for well in failed {
            self.failures[well] = Some(Failure::UnlikeReplicates { distance: self.excesses[well].sqrt() });
        }
    }

    /// The replicates among `wells` that lie far out, with a change that no other bears out. Where all are far out in
    /// different ways, none can be blamed.
    fn unlike_the_rest(&self, wells: &[usize]) -> Vec<usize> {
        let changes = wells.iter().filter_map(|&well| Some((well, self.changes[well]?))).collect_vec();
        let witnesses = evenly(&changes, MAX_REPLICATES);
        let is_borne_out = |well: usize, change: Sketch| {
            let mut others = witnesses.iter().filter(|&&(other, _)| other != well);
            others.any(|&(other, _)| self.share_shown(other, change) >= Some(MIN_SUPPORT))
        };
        let failed = changes.iter().filter(|&&(well, change)| self.is_far(well) && !is_borne_out(well, change));
        let failed = failed.map(|&(well, _)| well).collect_vec();
        if failed.len() < changes.len() { failed } else { Vec::new() }
    }
}
