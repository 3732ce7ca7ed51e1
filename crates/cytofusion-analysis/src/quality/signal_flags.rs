//! Whether each plate has values that can be tested.

use cytofusion_core::first_few;
use itertools::Itertools;

use super::flags::{FlagKind, PlateFlag};
use crate::assay::Assay;
use crate::readouts::values::Readout;

/// A flag for each plate that has a flat readout or no values to test. If a readout or the whole screen has nothing to
/// test on any plate, that is no plate's fault and raises no flag.
pub(crate) fn all(assay: &Assay) -> Vec<PlateFlag> {
    let wells = assay.wells;
    let changes = &assay.model.changes;
    let varies = |readout: &&Readout| (0..wells.plates.len()).any(|plate| !readout.is_flat(wells, plate));
    let readouts = assay.readouts.iter().filter(varies).collect_vec();
    let has_values = changes.iter().any(Option::is_some);

    let judge = |(plate, (name, own)): (usize, &(String, std::ops::Range<usize>))| {
        let flat = readouts.iter().filter(|readout| readout.is_flat(wells, plate)).collect_vec();
        let message = if !flat.is_empty() {
            let names = first_few(flat.iter().map(|readout| &readout.name));
            format!("every well has the same {names}, which is left out of the test there")
        } else if has_values && changes[own.clone()].iter().all(Option::is_none) {
            "it has no values that can be tested".into()
        } else {
            return None;
        };
        Some(PlateFlag::new(name, FlagKind::NoSignal, message))
    };
    wells.plates.iter().enumerate().filter_map(judge).collect()
}
