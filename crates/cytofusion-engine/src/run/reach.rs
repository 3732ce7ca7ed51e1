//! Telling plates that were removed from a share that is not mounted.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use cytofusion_screen::{Error, Result, first_few};

use crate::operator::Job;
use crate::store::Staging;

/// Refuses to drop plates whose files were behind a link that now leads nowhere, or several plates
/// from a folder that is now empty, as a mount point is.
pub(super) fn refuse_vanished_folders(staging: &Staging, job: &Job) -> Result<()> {
    let Some(previous) = &staging.previous else { return Ok(()) };
    let (screen, asked) = (&job.design.screen, job.analysis.to_json());
    let arguments = |settings: &serde_json::Value| settings["cells"].as_array().cloned().unwrap_or_default();
    // What the user has stopped asking for is not missed.
    if !arguments(&previous.settings).iter().all(|argument| arguments(&asked).contains(argument)) {
        return Ok(());
    }

    let present: HashSet<&Path> = screen.files().map(|file| &*file.path).collect();
    let mut losses: BTreeMap<&Path, BTreeSet<&str>> = BTreeMap::new();
    for plate in &previous.plates {
        for path in plate.inputs.iter().map(Path::new).filter(|path| path.is_absolute() && !present.contains(path)) {
            if let Some(nearest) = path.ancestors().find(|path| path.symlink_metadata().is_ok()) {
                losses.entry(nearest).or_default().insert(plate.plate.as_str());
            }
        }
    }
    for (place, plates) in losses {
        let state = match place.read_dir().map(|mut entries| entries.next().is_none()) {
            Ok(true) if plates.len() > 1 => "is empty",
            Err(_) if !place.is_file() => "cannot be reached",
            _ => continue,
        };
        return Err(Error::failed(format!("{} held {}, and {state}", place.display(), first_few(plates)))
            .detail("nothing was changed; mount its drive, or remove it if those plates should leave the results"));
    }
    Ok(())
}
