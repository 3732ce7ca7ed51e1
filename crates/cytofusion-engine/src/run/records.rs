//! What a manifest says of plates and of their files.

use std::collections::HashSet;

use arrow::array::Int64Array;
use cytofusion_core::{Error, ErrorKind, PlateId};
use cytofusion_io::Screen;
use cytofusion_store::{InputRecord, Manifest, PlateRecord, PlateState, RunRecord};
use itertools::Itertools;

use cytofusion_analysis::design::Design;

/// The cells of a plate, as far as they were counted.
pub(super) fn cells_on(screen: &Screen, cells: &Int64Array, plate: usize) -> Option<u64> {
    let wells = &screen.plates[plate].wells;
    let own = cells.slice(wells.start, wells.len());
    Some(own.iter().flatten().sum::<i64>() as u64).filter(|&sum| sum > 0 || own.iter().all(|count| count.is_some()))
}

/// The records of the screen's files, and of the files that the `kept` plates were read from in earlier runs.
pub(super) fn inputs<'a>(
    screen: &Screen,
    previous: Option<&Manifest>,
    kept: impl Iterator<Item = &'a PlateRecord>,
) -> Vec<InputRecord> {
    let is_readable = |path| !screen.unreadable.iter().any(|file| file.path == path);
    let readable = screen.files().filter(|file| is_readable(&*file.path)).map(|file| InputRecord {
        path: file.path.to_string_lossy().into(),
        bytes: Some(file.info.stamp.bytes),
        modified: file.info.stamp.modified.map(RunRecord::time),
        error: None,
    });
    let unreadable = screen.unreadable.iter().map(|file| InputRecord {
        path: file.path.to_string_lossy().into(),
        bytes: None,
        modified: None,
        error: Some(file.error.to_string()),
    });
    let of_kept: HashSet<&String> = kept.flat_map(|plate| &plate.inputs).collect();
    let earlier = previous.into_iter().flat_map(|last| &last.inputs).filter(|input| of_kept.contains(&input.path));
    readable.chain(unreadable).chain(earlier.cloned()).unique_by(|input| input.path.clone()).collect()
}

pub(super) fn done_plate(design: &Design, plate: usize, cells: &Int64Array) -> PlateRecord {
    let screen = &design.screen;
    PlateRecord {
        plate: screen.plates[plate].id.clone(),
        state: PlateState::Done,
        reason: None,
        cells: cells_on(screen, cells, plate),
        control_groups: design.groups_on(plate).map(|group| design.groups[group].name.clone()).collect(),
        inputs: screen.plates[plate]
            .parts
            .iter()
            .map(|part| screen.file(part.file).path.to_string_lossy().into())
            .collect(),
        time_point: screen.plates[plate].time_point.as_deref().map(String::from),
        originals: None,
    }
}

pub(super) fn archived_plate(previous: PlateRecord) -> PlateRecord {
    let reason = Some("its files are gone, and its rows are kept until a run with --prune".into());
    PlateRecord { state: PlateState::Archived, reason, ..previous }
}

/// The record of a plate with a `fault`. The plate is stale if it keeps `previous` rows, and otherwise failed or
/// waiting.
pub(super) fn failed_plate(id: &PlateId, previous: Option<PlateRecord>, fault: &Error) -> PlateRecord {
    let reason = Some(fault.to_string());
    match previous {
        Some(previous) => PlateRecord { state: PlateState::Stale, reason, ..previous },
        None => PlateRecord {
            plate: id.clone(),
            state: if fault.kind == ErrorKind::Waiting { PlateState::Waiting } else { PlateState::Failed },
            reason,
            cells: None,
            control_groups: Vec::new(),
            inputs: Vec::new(),
            time_point: None,
            originals: None,
        },
    }
}
