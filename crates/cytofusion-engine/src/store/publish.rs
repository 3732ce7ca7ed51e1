//! Making a run's files the results.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cytofusion_screen::{Error, Result};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Manifest, Staging};

impl Staging {
    /// Replaces each public file in one step, and the manifest last.
    pub fn publish(&self, manifest: &Manifest) -> Result<()> {
        let folder = &self.folder;
        let ours = self.public_files_of_any_run();
        let wanted: HashSet<PathBuf> = manifest.parts.iter().map(|part| folder.public(part)).collect();
        if let Some(path) = wanted.iter().find(|path| !ours.contains(*path) && path.exists()) {
            return Err(Error::failed(format!("{} is in the way, and is not a file of these results", path.display()))
                .detail("move it, and run again"));
        }
        // A manifest must not outlive, in a power cut, the data that it names.
        let written = manifest.parts.par_iter().filter(|part| part.run == self.run).map(|part| folder.stored(part));
        written.try_for_each(|path| {
            writing(&path, File::options().append(true).open(&path).and_then(|file| file.sync_all()))
        })?;
        // From here on the next run must be able to tell that these files are ours, however this one ends.
        writing(&self.scratch(), File::create(self.scratch().join(PUBLISHING)).map(drop))?;

        // First, since a plate that has changed its name must not be there under both.
        for path in ours.difference(&wanted) {
            writing(path, remove_if_there(path))?;
        }
        let temporary = self.scratch().join("link");
        for part in &manifest.parts {
            let (stored, public) = (folder.stored(part), folder.public(part));
            if stored.exists() {
                writing(
                    &public,
                    fs::create_dir_all(folder.0.join(&part.table)).and_then(|()| link(&stored, &temporary, &public)),
                )?;
            }
        }

        let json = serde_json::to_vec_pretty(manifest).map_err(Error::internal)?;
        let replace = File::create(&temporary)
            .and_then(|mut file| file.write_all(&json).and_then(|()| file.sync_all()))
            .and_then(|()| fs::rename(&temporary, folder.manifest()));
        writing(&folder.manifest(), replace)
    }

    /// The public names of the previous results, and of runs that stopped while publishing.
    fn public_files_of_any_run(&self) -> HashSet<PathBuf> {
        let previous = self.previous.iter().flat_map(|manifest| &manifest.parts).map(|part| self.folder.public(part));
        let stored = self.runs().filter(|run| run.join(PUBLISHING).exists()).flat_map(|run| {
            let files = WalkDir::new(&run).min_depth(2).max_depth(2).into_iter().flatten();
            files.filter_map(move |file| Some(self.folder.0.join(file.path().strip_prefix(&run).ok()?)))
        });
        previous.chain(stored).collect()
    }

    fn runs(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.folder.runs()).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Removes the stored files that the manifest on disk does not name. What a reader may still
    /// need, or cannot be removed now, is left for the next run.
    pub(super) fn remove_unused_files(&self) {
        let Ok(manifest) = Manifest::read(&self.folder.manifest()) else { return };
        let is_published = manifest.as_ref().is_some_and(|manifest| manifest.run == self.run);
        let readers = File::open(self.folder.reader_lock()).ok().filter(|lock| lock.try_lock().is_ok());
        let named: HashSet<PathBuf> =
            manifest.iter().flat_map(|manifest| &manifest.parts).map(|part| self.folder.stored(part)).collect();
        for run in self.runs() {
            let was_ever_public = run.join(PUBLISHING).exists();
            if was_ever_public && !(is_published && readers.is_some()) {
                continue;
            }
            let is_kept = named.iter().any(|path| path.starts_with(&run));
            for entry in WalkDir::new(&run).contents_first(true).into_iter().flatten() {
                if !(named.contains(entry.path()) || is_kept && entry.file_name() == PUBLISHING) {
                    let _ = if entry.file_type().is_dir() {
                        fs::remove_dir(entry.path())
                    } else {
                        fs::remove_file(entry.path())
                    };
                }
            }
        }
    }
}

/// Marks the folder of a run that has begun to publish.
const PUBLISHING: &str = "published";

fn link(stored: &Path, temporary: &Path, public: &Path) -> io::Result<()> {
    // Some file systems have no hard links.
    fs::hard_link(stored, temporary).or_else(|_| fs::copy(stored, temporary).map(drop))?;
    fs::rename(temporary, public)?;
    // Renaming onto another link to the same file does nothing.
    remove_if_there(temporary)
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn writing(path: &Path, outcome: io::Result<()>) -> Result<()> {
    outcome.map_err(|error| Error::cannot_write(path, error))
}
