//! Whether each plate shows what its replicates show, as it lies or when it is turned round.

use std::collections::HashMap;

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

pub(super) fn all(assay: &Assay) -> Vec<PlateFlag> {
    let (wells, changes) = (assay.wells, &assay.model.changes);
    // The mean change of a well's replicates on other plates, if they changed. P-values would not show that, since a
    // plate that is out of order raises the noise of all.
    let expected = |well: usize| {
        let replicates = &assay.layout.units().wells[assay.model.wells[well].treatment?];
        let is_telling = wells[well].is_sample() && replicates.len() <= MAX_REPLICATES;
        let others = replicates.iter().filter(|&&other| is_telling && wells[other].plate != wells[well].plate);
        let others = others.filter_map(|&other| Some((assay.model.stands_out(other), changes[other]?))).collect_vec();
        let has_changed = match others[..] {
            [([_, is_far], _)] => is_far,
            _ => others.iter().filter(|([is_unusual, _], _)| *is_unusual).count() > 1,
        };
        Sketch::mean(others.into_iter().filter(|_| has_changed).map(|(_, change)| (change, 1.0)))
    };
    let judge = |(name, own): &(String, std::ops::Range<usize>)| {
        let expected = own.clone().filter_map(|well| Some((well, expected(well)?))).collect_vec();
        let places: HashMap<(u8, u8), usize> =
            own.clone().map(|well| ((wells[well].row, wells[well].column), well)).collect();
        let (rows, columns) = FORMATS
            .into_iter()
            .find(|&(rows, columns)| places.keys().all(|&(row, column)| row <= rows && column <= columns))?;
        let opposite =
            |well: usize| places.get(&(rows + 1 - wells[well].row, columns + 1 - wells[well].column)).copied();
        let agreement = |lies_at: &dyn Fn(usize) -> Option<usize>| {
            let shares = expected.iter().filter_map(|&(well, change)| Some(change.share_in(changes[lies_at(well)?]?)));
            let shares = shares.filter(|share| share.is_finite()).map(|share| share.clamp(-1.0, 1.0)).collect_vec();
            (shares.len() >= MIN_CHANGES).then(|| shares.iter().sum::<f64>() / shares.len() as f64)
        };
        let as_it_lies = agreement(&Some)?;
        if agreement(&opposite).is_some_and(|turned| turned > as_it_lies + 2.0 * MIN_AGREEMENT) {
            let message = "it agrees with its replicates only when one of them is turned round";
            return Some(PlateFlag::new(name, FlagKind::TurnedRound, message));
        }
        let message = format!("it shows {:.0}% of the changes that its replicates show", 100.0 * as_it_lies.max(0.0));
        (as_it_lies < MIN_AGREEMENT).then(|| PlateFlag::new(name, FlagKind::UnlikeReplicates, message))
    };
    wells.plates.iter().filter_map(judge).collect()
}
