use std::fs::File;
use std::path::Path;

use cytofusion_screen::bucket::Object;
use cytofusion_screen::{Error, Result, Stamp, first_few};

use super::{Files, Folder, Manifest, PlateState, volume};

/// The results of one whole run. On a disk they stay readable while this lives, whatever later runs publish.
#[derive(Debug)]
pub(crate) struct Snapshot {
    pub manifest: Manifest,
    stamp: Stamp,
    folder: Folder,
    /// A copy of the folder may lack its hidden part.
    has_shelf: bool,
    _lock: Option<File>,
}

impl Snapshot {
    pub fn open(results: &Path) -> Result<Self> {
        let folder = Folder(match Object::at(results)? {
            Some(_) => results.into(),
            None => results.canonicalize().map_err(|error| Error::cannot_open(results, error))?,
        });
        loop {
            let stamp = Stamp::of(&folder.manifest());
            let manifest = Manifest::read(&folder.manifest())?.ok_or_else(|| {
                Error::failed(format!("no results in {}", results.display()))
                    .detail("name the --out folder of a run that has finished")
            })?;
            let Ok(stamp) = stamp else { continue };
            let own = folder.manifest_of(manifest.run);
            let lock = File::open(&own).ok().filter(|lock| lock.lock_shared().is_ok());
            // It may have been swept between the reading and the locking.
            let has_shelf = volume::size(&own).is_ok_and(|size| size.is_some());
            if has_shelf || Stamp::of(&folder.manifest())? == stamp {
                return Ok(Self { manifest, stamp, folder, has_shelf, _lock: lock });
            }
        }
    }

    /// Whether a later run has published. Results that cannot be reached for now have not changed.
    pub fn is_outdated(&self) -> bool {
        Stamp::of(&self.folder.manifest()).is_ok_and(|stamp| stamp != self.stamp)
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
        super::files(
            &self.manifest,
            |part| if self.has_shelf { self.folder.stored(part) } else { self.folder.public(part) },
        )
    }
}
