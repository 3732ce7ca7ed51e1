//! Whether each plate shows what its replicates show, as it lies or when it is turned round.

use std::collections::HashMap;
use std::ops::Range;

use cytofusion_stats::plate_model::Sketch;
use itertools::Itertools;

use super::flags::{FlagKind, PlateFlag};
use crate::assay::Assay;

/// A plate is judged if its replicates have at least this many samples that changed.
const MIN_CHANGES: usize = 10;

/// A plate that shows less than this share of those changes disagrees. Turned round, it must show twice this more.
pub(super) const MIN_AGREEMENT: f64 = 0.2;

/// The rows and columns of standard plates.
const FORMATS: [(u8, u8); 6] = [(2, 3), (4, 6), (8, 12), (16, 24), (32, 48), (48, 72)];

/// A treatment with more wells than this is a control in all but name, and says nothing of the order of a plate.
const MAX_REPLICATES: usize = 64;

/// The mean change of a well's replicates on other plates.
#[derive(Clone, Copy)]
struct Expected {
    well: usize,
    change: Sketch,
    /// Whether noise cannot explain the change.
    is_sure: bool,
}

pub(crate) fn all(assay: &Assay) -> Vec<PlateFlag> {
    assay.wells.plates.iter().filter_map(|(name, own)| judge(assay, name, own.clone())).collect()
}

/// The change that a well's replicates on other plates lead one to expect; `None` unless they changed. P-values would
/// not show that, since a plate that is out of order raises the noise of all.
fn expected(assay: &Assay, well: usize) -> Option<Expected> {
    let wells = assay.wells;
    let model = &assay.model;
    let replicates = &assay.layout.units().wells[model.wells[well].treatment?];
    if !wells[well].is_sample() || replicates.len() > MAX_REPLICATES {
        return None;
    }
    let others = replicates.iter().copied().filter(|&other| wells[other].plate != wells[well].plate);
    let others = others.filter_map(|other| Some((other, model.changes[other]?))).collect_vec();
    let unusual = others.iter().filter(|&&(other, _)| model.is_unusual(other)).count();
    if unusual < others.len().min(2) {
        return None;
    }
    let change = Sketch::mean(others.iter().map(|&(_, change)| (change, 1.0)))?;
    Some(Expected { well, change, is_sure: unusual > 1 || model.is_far(others[0].0) })
}

fn judge(assay: &Assay, name: &str, own: Range<usize>) -> Option<PlateFlag> {
    let wells = assay.wells;
    let mut expected = own.clone().filter_map(|well| expected(assay, well)).collect_vec();
    let places: HashMap<(u8, u8), usize> = own.map(|well| ((wells[well].row, wells[well].column), well)).collect();
    let (rows, columns) = FORMATS
        .into_iter()
        .find(|&(rows, columns)| places.keys().all(|&(row, column)| row <= rows && column <= columns))?;
    let opposite = |well: usize| places.get(&(rows + 1 - wells[well].row, columns + 1 - wells[well].column)).copied();
    let agreement = |expected: &[Expected], lies_at: &dyn Fn(usize) -> Option<usize>| {
        let shares = expected.iter().filter_map(|one| assay.model.share_shown(lies_at(one.well)?, one.change));
        let shares = shares.filter(|share| share.is_finite()).map(|share| share.clamp(-1.0, 1.0)).collect_vec();
        (shares.len() >= MIN_CHANGES).then(|| shares.iter().sum::<f64>() / shares.len() as f64)
    };
    let as_it_lies = agreement(&expected, &Some)?;
    if agreement(&expected, &opposite).is_some_and(|turned| turned > as_it_lies.max(0.0) + 2.0 * MIN_AGREEMENT) {
        let message = "it agrees with its replicates only when one of them is turned round";
        return Some(PlateFlag::new(name, FlagKind::TurnedRound, message));
    }
    expected.retain(|one| one.is_sure);
    let shown = agreement(&expected, &Some).filter(|&shown| shown < MIN_AGREEMENT)?;
    let message = format!("it shows {:.0}% of the changes that its replicates show", 100.0 * shown.max(0.0));
    Some(PlateFlag::new(name, FlagKind::UnlikeReplicates, message))
}
