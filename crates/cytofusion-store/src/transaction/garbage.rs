//! Garbage collection: removing from the content store what nobody needs.

use std::collections::HashSet;

use cytofusion_core::Result;
use rayon::prelude::*;

use super::Transaction;
use crate::manifest::Manifest;
use crate::part::PartRecord;

impl Transaction {
    /// Removes every stored file except those of the `current` results, of results that are still being read, and those
    /// that `is_wanted`.
    pub fn collect_garbage(&self, current: Option<&Manifest>, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let folder = &self.store.folder;
        let mut older = folder.runs()?;
        older.retain(|&run| current.is_some_and(|current| run < current.run));
        let mut being_read = Vec::new();
        for &run in &older {
            let path = folder.manifest_of(run);
            // A bucket has no pins, so the previous run's files are kept for its readers until the next run.
            let is_recent = folder.storage.is_remote() && Some(&run) == older.last();
            if is_recent || !folder.storage.remove_unless_pinned(&path)? {
                being_read.extend(Manifest::read(&path)?);
            }
        }

        let parts = being_read.iter().chain(current).flat_map(Manifest::stored_parts);
        let named: HashSet<&str> = parts.map(|part| part.stored.as_str()).collect();
        let is_unused =
            |name: &&String| PartRecord::is_stored_name(name) && !named.contains(&***name) && !is_wanted(name);
        let names: Vec<String> = folder.storage.sizes(&folder.store())?.into_keys().collect();
        let unused: Vec<&String> = names.iter().filter(is_unused).collect();
        self.forget(&unused);
        unused.par_iter().try_for_each(|name| folder.storage.remove(&folder.store().join(name)))
    }
}
