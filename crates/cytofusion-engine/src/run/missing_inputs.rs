//! Telling plates that the user removed from plates whose files are only unavailable for a while.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use cytofusion_core::{Error, Input, Result, first_few, storage};
use cytofusion_io::{UnreadableFile, awaited, mentions};
use cytofusion_store::Transaction;
use itertools::Itertools;

use crate::operator::Job;

/// The files that held plates and are still there, but show no cells, as while they are copied again.
///
/// It fails rather than drop plates whose files lay behind a broken link, or in a folder that has become empty as
/// a mount point does. An empty folder that is named after its one plate counts as a removal.
pub(super) fn emptied_files(transaction: &Transaction, job: &Job) -> Result<Vec<UnreadableFile>> {
    let screen = &job.design.screen;
    let current = job.config.recorded();
    let arguments = |settings: &serde_json::Value| settings["cells"].as_array().cloned().unwrap_or_default();
    // If an earlier argument of `cells` has been dropped, the user means plates to go.
    let previous = transaction
        .previous
        .iter()
        .filter(|last| arguments(&last.settings).iter().all(|one| arguments(&current).contains(one)));

    let with_cells = screen.plates.iter().flat_map(|plate| &plate.parts).map(|part| &*screen.file(part.file).path);
    let known: HashSet<&Path> = with_cells.chain(screen.unreadable.iter().map(|file| &*file.path)).collect();
    let mut emptied = Vec::new();
    let mut losses = BTreeMap::<&Path, BTreeSet<&str>>::new();
    for plate in previous.flat_map(|manifest| &manifest.plates) {
        let has_moved =
            screen.find_plate(&plate.plate).is_some_and(|now| screen.plates[now].parts.len() >= plate.inputs.len());
        for path in plate.inputs.iter().map(Path::new).filter(|path| path.is_absolute() && !known.contains(path)) {
            match path.ancestors().find(|path| path.symlink_metadata().is_ok()) {
                _ if has_moved && !path.is_file() => {}
                // From another folder, the same arguments name other files.
                Some(_) if path.is_file() && is_named_by(path, job) => emptied.push(path),
                Some(nearest) => _ = losses.entry(nearest).or_default().insert(plate.plate.as_str()),
                None => {}
            }
        }
    }

    for (place, plates) in losses {
        let is_shown = |entry: std::fs::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        let state = match place.read_dir().map(|entries| entries.flatten().any(is_shown)) {
            Ok(false) if !plates.iter().exactly_one().is_ok_and(|plate| mentions(place, plate)) => "is empty",
            Err(_) if !place.is_file() => "cannot be reached",
            _ => continue,
        };
        return Err(Error::failed(format!("{} held {}, and {state}", place.display(), first_few(plates)))
            .detail("nothing was changed; mount its drive, or remove the folder if those plates have been archived"));
    }
    let describe = |path: &Path| {
        let error = awaited(&job.config, path, storage::stamp(path)?).unwrap_or_else(|| {
            Error::cannot_read(path, "it held cells, and now shows none")
                .detail("if it is still being written, wait; otherwise restore it")
        });
        Ok(UnreadableFile { path: path.into(), error })
    };
    emptied.into_iter().unique().map(describe).collect()
}

fn is_named_by(path: &Path, job: &Job) -> bool {
    let roots = job
        .config
        .cells
        .iter()
        .filter_map(Input::as_path)
        .filter_map(|cells| cells.ancestors().find(|folder| folder.exists()));
    let path = path.canonicalize().unwrap_or_default();
    roots.filter_map(|root| root.canonicalize().ok()).any(|root| path.starts_with(root))
}
