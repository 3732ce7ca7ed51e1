//! Reading the results of one run while others publish.

use std::path::Path;

use cytofusion_core::storage::{Lock, Stamp};
use cytofusion_core::{Error, Result, Warning, first_few, storage};

use crate::folder::Folder;
use crate::manifest::{Manifest, PlateState};
use crate::table_files::TableFiles;

/// The results of one whole run. On a disk they stay readable while the snapshot lives, whatever later runs publish.
#[derive(Debug)]
pub struct Snapshot {
    pub manifest: Manifest,
    stamp: Stamp,
    folder: Folder,
    /// Whether the files are read from the content store. A copy of the folder may lack it, since it is hidden.
    has_content_store: bool,
    _pin: Option<Box<dyn Lock>>,
}

impl Snapshot {
    pub fn open(results: &Path) -> Result<Self> {
        let folder = Folder::new(&storage::of(results)?.canonical(results)?)?;
        loop {
            let stamp = folder.storage.stamp(&folder.manifest());
            let manifest = Manifest::read(&folder.manifest())?.ok_or_else(|| {
                Error::failed(format!("no results in {}", results.display()))
                    .detail("name the --out folder of a run that has finished")
            })?;
            let Ok(stamp) = stamp else { continue };
            let own = folder.manifest_of(manifest.run);
            let pin = folder.storage.pin(&own);
            // The run's files may have been collected between the reading and the pinning.
            let has_content_store = folder.storage.size(&own).is_ok_and(|size| size.is_some());
            if has_content_store || folder.storage.stamp(&folder.manifest())? == stamp {
                return Ok(Self { manifest, stamp, folder, has_content_store, _pin: pin });
            }
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder.root
    }

    /// Whether a later run has published. Results that cannot be reached for now have not changed.
    pub fn is_outdated(&self) -> bool {
        self.folder.storage.stamp(&self.folder.manifest()).is_ok_and(|stamp| stamp != self.stamp)
    }

    /// A warning if some plates are not up to date.
    pub fn warnings(&self) -> Vec<Warning> {
        let behind = self
            .manifest
            .plates
            .iter()
            .filter(|plate| !matches!(plate.state, PlateState::Done | PlateState::Partial | PlateState::Archived));
        let behind = first_few(behind.map(|plate| format!("{} ({})", plate.plate, plate.state.name())));
        let warning =
            Warning::new(format!("some plates are not up to date: {behind}")).detail("the table plates says why");
        if behind.is_empty() { Vec::new() } else { vec![warning] }
    }

    pub fn files(&self) -> TableFiles {
        let place = |part: &_| if self.has_content_store { self.folder.stored(part) } else { self.folder.public(part) };
        TableFiles::new(&self.manifest.parts, self.manifest.renamed_columns.clone(), place)
    }
}
