//! Refusing an `--out` that holds something else than this screen's results.

use std::collections::HashSet;
use std::path::Path;

use cytofusion_core::{Config, Error, Input, Resources, Result, storage};
use cytofusion_io::{Inputs, Screen};
use cytofusion_store::{Manifest, PlateRecord, has_results};
use itertools::Itertools;

use crate::open_screen::archived::exists;
use crate::operator::Job;

/// Refuses `results` that belong to another screen. The cells are of the same screen if they share a file or a plate
/// with the results, or lie where lost files did.
pub(super) fn refuse_another_screen(previous: &Manifest, results: &Path, job: &Job) -> Result<()> {
    let screen = &job.design.screen;
    let current = job.config.recorded();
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
    let mut plates = previous.stored_plates();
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
