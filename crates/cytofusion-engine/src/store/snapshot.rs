use std::fs::File;
use std::path::Path;

use cytofusion_screen::{Error, Result, first_few};

use super::{Files, Folder, Manifest, PlateState};

/// The results of one whole run. They stay readable while this lives, whatever later runs publish.
#[derive(Debug)]
pub(crate) struct Snapshot {
    pub manifest: Manifest,
    folder: Folder,
    _lock: Option<File>,
}

impl Snapshot {
    pub fn open(results: &Path) -> Result<Self> {
        let folder = Folder(results.canonicalize().map_err(|error| Error::cannot_open(results, error))?);
        // Before the manifest is read, so that nothing that it names can be removed.
        let lock = File::open(folder.reader_lock()).ok().filter(|lock| lock.lock_shared().is_ok());
        let manifest = Manifest::read(&folder.manifest())?.ok_or_else(|| {
            Error::failed(format!("no results in {}", results.display()))
                .detail("name the --out folder of a run that has finished")
        })?;
        Ok(Self { manifest, folder, _lock: lock })
    }

    /// One if some plates are not up to date.
    pub fn warnings(&self) -> Vec<Error> {
        let behind = self.manifest.plates.iter().filter(|plate| plate.state != PlateState::Done);
        let behind = first_few(behind.map(|plate| format!("{} ({})", plate.plate, plate.state.name())));
        let warning =
            Error::failed(format!("some plates are not up to date: {behind}")).detail("the table plates says why");
        if behind.is_empty() { Vec::new() } else { vec![warning] }
    }

    pub fn files(&self) -> Files {
        self.folder.files(&self.manifest)
    }
}
