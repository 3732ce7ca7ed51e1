//! Removing from the shelf what nobody needs.

use std::collections::HashSet;
use std::fs::File;

use cytofusion_screen::Result;
use rayon::prelude::*;

use super::{Manifest, PartRecord, Staging, volume};

impl Staging {
    /// Keeps the files of the `current` results, of those that are still being read, and those that `is_wanted`.
    pub fn sweep(&self, current: Option<&Manifest>, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let folder = &self.shelf.folder;
        let mut older = folder.runs()?;
        older.retain(|&run| current.is_some_and(|current| run < current.run));
        let mut being_read = Vec::new();
        for &run in &older {
            let path = folder.manifest_of(run);
            // A bucket has no locks for readers, who get the time until the next run but one.
            let is_recent = !folder.is_local() && Some(&run) == older.last();
            let lock = File::options().append(true).open(&path).ok().filter(|file| file.try_lock().is_ok());
            if is_recent || (folder.is_local() && lock.is_none()) {
                being_read.extend(Manifest::read(&path)?);
            } else {
                volume::remove(&path)?;
            }
        }

        let parts = being_read.iter().chain(current).flat_map(|manifest| &manifest.parts);
        let named: HashSet<&str> = parts.map(|part| part.stored.as_str()).collect();
        let is_unused =
            |name: &&String| PartRecord::is_stored_name(name) && !named.contains(&***name) && !is_wanted(name);
        let names: Vec<String> = volume::sizes(&folder.shelf())?.into_keys().collect();
        let unused: Vec<&String> = names.iter().filter(is_unused).collect();
        self.forget(&unused);
        unused.par_iter().try_for_each(|name| volume::remove(&folder.shelf().join(name)))
    }
}
