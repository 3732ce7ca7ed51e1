//! Results that cannot be made again are never dropped, unless `--prune` says so.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use cytofusion_core::{Config, Error, Input, PlateId, Resources, Result, first_few, storage};
use cytofusion_io::{Inputs, Screen};
use cytofusion_store::tables::{WELLS, Wells};
use cytofusion_store::{Manifest, PlateRecord, RunRecord, Transaction, has_results};
use itertools::Itertools;

use super::plate_status::{is_excluded, owns};
use crate::operator::Job;

/// The settings that an archived plate's counts depend on, and that all plates must share to be compared.
const SHARED_SETTINGS: [&str; 6] = ["bins", "clean-cells", "features", "exclude", "where", "control-group"];

/// The plates of the previous results that have lost a file, each with that file. The loss of one that was only
/// moved or renamed does not count.
pub(super) fn plates_with_lost_files(transaction: &Transaction, job: &Job) -> Result<BTreeMap<PlateId, String>> {
    let screen = &job.design.screen;
    let Some(previous) = transaction.previous.as_ref().filter(|_| !job.config.prune) else {
        return Ok(BTreeMap::new());
    };
    refuse_another_screen(previous, transaction.results(), job)?;

    let earlier: HashSet<&Path> = previous.inputs.iter().map(|input| Path::new(&input.path)).collect();
    let key = |bytes: Option<u64>, modified: Option<f64>| Some((bytes?, (modified? * 1e3) as u64));
    let new_files = screen.files().filter(|file| !earlier.contains(&*file.path)).map(|file| file.info.stamp);
    let new_files: HashSet<_> =
        new_files.filter_map(|file| key(Some(file.bytes), file.modified.map(RunRecord::time))).collect();
    let renamed = previous
        .inputs
        .iter()
        .filter(|input| key(input.bytes, input.modified).is_some_and(|key| new_files.contains(&key)));
    let mut present: HashSet<&Path> = renamed.map(|input| Path::new(&input.path)).collect();
    present.extend(screen.files().map(|file| &*file.path).chain(screen.unreadable.iter().map(|file| &*file.path)));

    let mut lost = BTreeMap::new();
    for plate in previous.plates.iter().filter(|plate| plate.state.has_rows()) {
        let is_gone = |path: &&String| !present.contains(Path::new(path)) && !exists(Path::new(path));
        if let Some(path) = plate.inputs.iter().find(is_gone).filter(|_| !has_its_cells(plate, transaction, screen)) {
            refuse_damage(plate, transaction)?;
            if is_excluded(&plate.plate, job, transaction) {
                return Err(Error::usage(format!(
                    "--exclude-wells would drop plate {}, whose files are gone",
                    plate.plate
                ))
                .detail(
                    "its results cannot be made again; add --prune to drop them, or take it out of --exclude-wells",
                ));
            }
            lost.insert(plate.plate.clone(), path.clone());
        }
    }
    let current = job.config.recorded();
    let changed = SHARED_SETTINGS
        .into_iter()
        .filter(|name| previous.settings.get(name).is_some_and(|last| *last != current[name]));
    match changed.map(|name| format!("--{name}")).join(" and ") {
        flags if flags.is_empty() || lost.is_empty() => Ok(lost),
        flags => Err(Error::usage(format!(
            "{flags} cannot change, because the files of {} are gone",
            first_few(lost.keys())
        ))
        .detail("restore them, use another --out, or add --prune to drop those plates")),
    }
}

/// Whether other files now hold the cells of a plate that has lost one. Where all its files are new, it was exported
/// again and only its wells must be there. Where some stay, no well may have fewer cells than it had.
fn has_its_cells(plate: &PlateRecord, transaction: &Transaction, screen: &Screen) -> bool {
    let compare = || {
        let now = &screen.plates[screen.find_plate(&plate.plate)?];
        let is_new = now
            .parts
            .iter()
            .all(|part| !plate.inputs.iter().any(|input| screen.file(part.file).path == Path::new(input)));
        let cells: HashMap<String, u64> = screen.wells[now.wells.clone()]
            .iter()
            .filter_map(|well| Some((well.well?.to_string(), well.cells)))
            .collect();
        let part = transaction.previous_parts().find(|part| part.table == WELLS && part.key == plate.plate.as_str())?;
        let before = Wells::new(transaction.store.read(part).ok()?, None).ok()?;
        let needed = |well: usize| if is_new { before[well].cells.min(1) } else { before[well].cells };
        Some(
            (0..before.facts.len())
                .all(|well| cells.get(before.names.value(well)).copied().unwrap_or(0) >= needed(well)),
        )
    };
    compare().unwrap_or(false)
}

pub(super) fn has_lost_files(plate: &PlateRecord) -> bool {
    !plate.inputs.iter().all(|path| exists(Path::new(path)))
}

/// Whether a source is still there. That of a CellProfiler export is a folder, or the start of its files' names.
fn exists(source: &Path) -> bool {
    let has_images = |folder: &Path, start: &str| {
        let mut names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.any(|name| name.to_str().is_some_and(|name| name.starts_with(start) && name.contains("Image.")))
    };
    match storage::of(source).and_then(|storage| storage.size(source)) {
        Ok(Some(_)) => !source.is_dir() || has_images(source, ""),
        _ => source
            .parent()
            .zip(source.file_name())
            .is_some_and(|(folder, start)| has_images(folder, &start.to_string_lossy())),
    }
}

fn refuse_damage(plate: &PlateRecord, transaction: &Transaction) -> Result<()> {
    let Some(part) = transaction.previous_parts().find(|part| owns(plate, part) && !transaction.has(part)) else {
        return Ok(());
    };
    let path = transaction.results().join(&part.path);
    Err(Error::failed(format!("{} is damaged, and the files of plate {} are gone", path.display(), plate.plate))
        .detail("restore either, or add --prune to drop the plate"))
}

/// The cells are of the same screen if they share a file or a plate with the results, or lie where lost files did.
fn refuse_another_screen(previous: &Manifest, results: &Path, job: &Job) -> Result<()> {
    let (screen, current) = (&job.design.screen, job.config.recorded());
    let files: HashSet<&Path> =
        screen.files().map(|file| &*file.path).chain(screen.unreadable.iter().map(|file| &*file.path)).collect();
    let named = job.config.cells.iter().filter_map(Input::as_path).filter_map(|path| {
        let folder = path.ancestors().find(|path| !path.to_string_lossy().contains(['*', '?', '[']))?;
        if storage::is_url(folder) {
            Some(folder.into())
        } else {
            std::path::absolute(Path::new(".").join(folder)).ok()
        }
    });
    let folders = named.chain(files.iter().filter_map(|file| Some(file.parent()?.into()))).unique().collect_vec();
    let has_other_filter = ["where", "clean-cells"]
        .iter()
        .any(|&name| previous.settings.get(name).is_some_and(|last| *last != current[name]));
    let is_of_this_screen = |plate: &&PlateRecord| {
        let has_same_cells = |now| Some(screen.cells_of(now)) == plate.cells || has_other_filter;
        let was_here = |path: &Path| folders.iter().any(|folder| path.starts_with(folder)) && !exists(path);
        screen.find_plate(&plate.plate).is_some_and(has_same_cells)
            || plate.inputs.iter().map(Path::new).any(|path| files.contains(path) || was_here(path))
    };
    let mut plates = previous.plates.iter().filter(|plate| plate.state.has_rows());
    match plates.clone().find_map(|plate| plate.inputs.first()) {
        Some(input) if !plates.any(|plate| is_of_this_screen(&plate)) => {
            Err(Error::usage(format!("{} holds the results of another screen", results.display()))
                .detail(format!("they were made from {input}, and share no file or plate with these cells"))
                .detail("use another --out, or add --prune to replace them"))
        }
        _ => Ok(()),
    }
}

/// Refuses a first run into a folder of cells, which as a results folder would never be searched again.
pub(super) fn refuse_a_folder_of_cells(results: &Path, config: &Config, resources: &Resources) -> Result<()> {
    if !results.is_dir() || has_results(results) {
        return Ok(());
    }
    let config = Config { cells: vec![results.into()], platemap: None, out: None, ..config.clone() };
    let cells = Screen::open(&Inputs::new(&config, resources)).ok().filter(|screen| {
        screen.require_wells().is_ok()
            && screen.wells.iter().any(|well| well.cells > 1)
            && screen.some_features().next().is_some()
    });
    let Some(file) = cells.as_ref().and_then(|screen| screen.files().next()) else { return Ok(()) };
    Err(Error::usage(format!("--out {} holds cells, such as {}", results.display(), file.path.display()))
        .detail("nothing was changed; give --out a new or an empty folder"))
}
