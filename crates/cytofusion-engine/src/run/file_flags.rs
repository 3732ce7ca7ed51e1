//! What a run found of each plate's files, for the table `plate_flags`.

use cytofusion_analysis::quality::flags::{FlagKind, PlateFlag};
use cytofusion_core::ErrorKind;
use cytofusion_io::{Screen, mentions};
use cytofusion_store::{Manifest, PlateRecord, PlateState};
use itertools::Itertools;

/// A flag for each plate that is not up to date, each other file that cannot be read, and each plate of the plate
/// map that has no file.
pub(super) fn file_flags(screen: &Screen, manifest: &Manifest) -> Vec<PlateFlag> {
    let of_plate = |plate: &PlateRecord| {
        let (kind, state) = match plate.state {
            PlateState::Done | PlateState::Partial | PlateState::Archived => return None,
            PlateState::Failed => (FlagKind::Failed, "failed"),
            PlateState::Stale => (FlagKind::Stale, "shown from an earlier run"),
            PlateState::Waiting => (FlagKind::Waiting, "still arriving"),
        };
        Some(PlateFlag::new(plate.plate.as_str(), kind, state))
    };
    let mut flags = manifest.plates.iter().filter_map(of_plate).collect_vec();
    let is_known = |barcode: &str| {
        manifest
            .plates
            .iter()
            .chain(&manifest.shelved)
            .any(|plate| plate.plate.as_str().split('@').next() == Some(barcode))
    };
    let absent = screen.plates_only_in_map.iter().filter(|barcode| !is_known(barcode)).collect_vec();

    for file in &screen.unreadable {
        // A file that cannot be read may still be named after its plate.
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let suspects = flags.iter().map(|flag| &flag.plate).chain(absent.iter().copied());
        let plate = suspects.filter(|plate| mentions(&file.path, plate)).max_by_key(|plate| plate.len());
        let plate = plate.map_or(name.to_string(), String::clone);
        flags.push(match file.error.kind {
            ErrorKind::Waiting => PlateFlag::new(&plate, FlagKind::Waiting, "still arriving"),
            _ => PlateFlag::new(&plate, FlagKind::Failed, "failed"),
        });
    }
    let no_file = |plate: &String| PlateFlag::new(plate, FlagKind::NoFile, "in the plate map, but it has no file");
    flags.into_iter().chain(absent.into_iter().map(no_file)).unique_by(|flag| flag.plate.clone()).collect()
}
