use std::fs::File;
use std::path::{Path, PathBuf};

use cytofusion_screen::{Error, Result};
use itertools::Itertools;

use super::{Folder, Manifest};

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

    /// Each table's name and files.
    pub fn tables(&self) -> impl Iterator<Item = (&str, Vec<PathBuf>)> {
        self.manifest
            .parts
            .iter()
            .map(|part| (part.table.as_str(), self.folder.readable(part)))
            .into_group_map()
            .into_iter()
    }
}
