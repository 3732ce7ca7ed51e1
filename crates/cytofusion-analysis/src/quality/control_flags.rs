//! Whether each kind of positive control did on each plate what it does on the others.

use std::collections::BTreeMap;

use cytofusion_core::{counted, first_few};
use cytofusion_stats::control_effects::{ControlFault, Effect, faults};
use cytofusion_stats::median;
use cytofusion_stats::plate_model::Sketch;
use cytofusion_stats::quality::standard_deviation;
use itertools::Itertools;

use super::flags::{FlagKind, PlateFlag};
use crate::assay::Assay;
use crate::design::treatments::{CONTROL_SUFFIX, Treatments};
use crate::hits::HitTest;
use crate::readouts::tested::Tested;

/// A kind of control belongs on every plate if this share of the plates have it.
const NEARLY_ALL: f64 = 0.8;

/// One kind's wells on each plate that has any.
type Plates = BTreeMap<usize, Vec<usize>>;

pub(crate) fn all(assay: &Assay, kinds: &Treatments, readouts: &[Tested], outcome: &HitTest) -> Vec<PlateFlag> {
    let layout = &assay.layout;
    let mut flags = Vec::new();
    for (name, wells) in kinds.names.iter().zip(&kinds.wells) {
        let name = match name.replace(CONTROL_SUFFIX, "").as_str() {
            "positive" => "the positive control".into(),
            name => format!("the positive control {name}"),
        };
        let mut flag = |plate, kind, text: String| {
            flags.push(PlateFlag::new(layout.plate_name(plate), kind, format!("{name} {text}")));
        };
        let plates: Plates =
            wells.iter().copied().into_group_map_by(|&well| assay.wells[well].plate).into_iter().collect();
        for plate in missing(assay, &plates) {
            flag(plate, FlagKind::MissingControl, "is missing".into());
        }

        let mut effects =
            readouts.iter().map(|one| (one.readout.name.as_str(), in_readout(assay, one, &plates))).collect_vec();
        if readouts.iter().all(Tested::is_cell_count) {
            effects.push(("its profile", in_profile(assay, &plates)));
        }
        // A control that goes up on one plate and down on another has no effect in the screen, but is not weak.
        let is_ever_clear = effects.iter().flat_map(|(_, effects)| effects).any(Effect::is_clear);
        let is_weak = |treatment: usize| {
            let moves_readout = readouts.iter().any(|tested| tested.verdicts.treatments[treatment].is_significant());
            let call = &outcome.calls[treatment];
            call.verdict.q_value.is_some() && !call.has_responded() && !moves_readout
        };
        if !is_ever_clear && wells.iter().all(|&well| layout.treatment_of[well].is_some_and(is_weak)) {
            for &plate in plates.keys() {
                flag(plate, FlagKind::WeakControl, "cannot be told from the negative controls in this screen".into());
            }
            continue;
        }
        let found = effects.iter().flat_map(|(readout, effects)| {
            faults(effects).into_iter().map(move |(plate, fault, share)| ((plate, fault), (readout, share)))
        });
        for ((plate, fault), own) in found.into_group_map().into_iter().sorted_by_key(|(key, _)| *key) {
            let readouts = first_few(own.iter().map(|(readout, _)| readout));
            match fault {
                ControlFault::Reversed => {
                    flag(plate, FlagKind::ReversedControl, format!("moves {readouts} the wrong way"))
                }
                ControlFault::Weak => {
                    let share = 100.0 * own.iter().map(|(_, share)| *share).fold(0.0, f64::max);
                    let others = counted(plates.len() - 1, "other plate");
                    let text = format!("is weak in {readouts}: it has {share:.0}% of its effect on {others}");
                    flag(plate, FlagKind::WeakControl, text);
                }
            }
        }
    }
    flags
}

/// The plates whose wells of a kind were not measured, or that lack a kind which nearly all have.
fn missing(assay: &Assay, plates: &Plates) -> Vec<usize> {
    let all = assay.wells.plates.len();
    let is_measured = |&well: &usize| assay.model.changes[well].is_some() || assay.counts.imaged[well].is_finite();
    let is_missing = |plate: &usize| match plates.get(plate) {
        Some(wells) => !wells.iter().any(is_measured),
        None => plates.len() as f64 >= NEARLY_ALL * all as f64,
    };
    // A plate of which nothing was measured has a flag of its own.
    (0..all)
        .filter(is_missing)
        .filter(|&plate| assay.wells.plates[plate].1.clone().any(|well| is_measured(&well)))
        .collect()
}

/// The effect on a plate, from the `values` of the kind's wells and the `sd` of one well.
fn effect(assay: &Assay, plate: usize, wells: &[usize], values: Vec<f64>, sd: f64) -> Option<Effect> {
    let controls = assay.model.block_wells(wells[0]).iter().filter(|&&well| assay.model.is_baseline(well)).count();
    let measured = values.iter().filter(|value| value.is_finite()).count();
    let error = sd * (1.0 / measured as f64 + 1.0 / controls.max(1) as f64).sqrt();
    Some(Effect { plate, size: median(values)?, error }).filter(|_| error > 0.0)
}

fn in_readout(assay: &Assay, tested: &Tested, plates: &Plates) -> Vec<Effect> {
    let of_plate = |(&plate, wells): (&usize, &Vec<usize>)| {
        let distances = wells.iter().map(|&well| tested.levels[well].distance).collect();
        effect(assay, plate, wells, distances, tested.levels[wells[0]].sd)
    };
    plates.iter().filter_map(of_plate).collect()
}

/// How far the kind's wells went along their mean change.
fn in_profile(assay: &Assay, plates: &Plates) -> Vec<Effect> {
    let changes = &assay.model.changes;
    let direction = Sketch::mean(plates.values().flatten().filter_map(|&well| Some((changes[well]?, 1.0))));
    let along =
        |wells: &[usize]| wells.iter().filter_map(|&well| Some(direction?.share_in(changes[well]?))).collect_vec();
    let of_plate = |(&plate, wells): (&usize, &Vec<usize>)| {
        let negative = along(&assay.negative_controls(assay.model.block_wells(wells[0])));
        let level = median(negative.iter().copied())?;
        let distances = along(wells).into_iter().map(|place| place - level).collect();
        effect(assay, plate, wells, distances, standard_deviation(&negative)?)
    };
    plates.iter().filter_map(of_plate).collect()
}
