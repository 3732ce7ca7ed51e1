//! A transaction: one run's writing to a results folder.

mod commit;
mod garbage;
mod keeping;
mod repair;

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use cytofusion_core::storage::Lock;
use cytofusion_core::{Error, MetadataCache, Result, fingerprint};

use self::repair::repair_and_list;
use crate::content_store::ContentStore;
use crate::folder::Folder;
use crate::manifest::{Manifest, RunKind};
use crate::part::PartRecord;
use crate::saved_cache::{compressed, read_cache};
use crate::syncer::Syncer;

/// A transaction holds the folder's lock. Readers see nothing that it writes until it is committed.
#[derive(Debug)]
pub struct Transaction {
    pub command: RunKind,
    pub run: u64,
    pub started: SystemTime,
    pub previous: Option<Manifest>,
    pub store: ContentStore,
    pub cache: MetadataCache,
    /// The names of the files that earlier runs left in the content store.
    existing: Mutex<HashSet<String>>,
    /// The fingerprint of the metadata cache as it is stored.
    saved_cache: Mutex<u64>,
    /// Whether the folder was made for this run.
    is_new: bool,
    /// Whether no run has begun to publish here.
    is_first: bool,
    lock: Box<dyn Lock>,
}

impl Transaction {
    /// Locks the folder, and makes it if need be. `tables` names every table that a run may write; their folders must
    /// be ours or empty.
    pub fn begin(results: &Path, command: RunKind, tables: &[&str]) -> Result<Self> {
        let started = SystemTime::now();
        let mut store = ContentStore::of(results)?;
        let folder = &store.folder;
        let storage = &store.folder.storage;
        // A bucket has no folder to make, and may refuse a request for the key that is only the results' prefix.
        let is_new = !storage.is_remote() && storage.size(results)?.is_none();
        let is_first = Manifest::read(&folder.manifest())?.is_none() && folder.runs()?.is_empty();
        if is_first {
            refuse_others_files(folder, tables)?;
        }
        storage.create_folder(results).and_then(|()| storage.create_folder(&folder.private()))?;
        let lock = storage.lock(&folder.private().join("writer.lock"))?.ok_or_else(|| is_taken(results))?;
        // What a killed run left in the scratch folder may be what filled the disk.
        let _ = fs::remove_dir_all(folder.scratch());
        for path in [folder.store(), folder.manifests(), folder.scratch()] {
            storage.create_folder(&path)?;
        }

        let previous = Manifest::read(&folder.manifest())?;
        let cache = read_cache(results);
        let last = folder.runs()?.into_iter().chain(previous.as_ref().map(|manifest| manifest.run)).max();
        if !storage.is_remote() {
            let published: HashSet<&str> =
                previous.iter().flat_map(Manifest::stored_parts).map(|part| &*part.stored).collect();
            let syncer =
                Syncer::start(folder.private().join("unsynced"), &folder.store(), |name| published.contains(name))?;
            store.syncer = Some(syncer.into());
        }
        let existing = repair_and_list(&store, previous.as_ref())?.into();
        let run = last.unwrap_or(0).saturating_add(1);
        let saved_cache = fingerprint(cache.to_saved(true)).into();
        Ok(Self { command, run, started, previous, store, cache, existing, saved_cache, is_new, is_first, lock })
    }

    /// Fails if another run has taken the folder over meanwhile.
    fn confirm_lock(&self) -> Result<()> {
        self.lock.is_held()?.then_some(()).ok_or_else(|| is_taken(self.results()))
    }

    /// The files of the results so far.
    pub fn previous_parts(&self) -> impl Iterator<Item = &PartRecord> + Clone {
        self.previous.iter().flat_map(|manifest| &manifest.parts)
    }

    pub fn results(&self) -> &Path {
        &self.store.folder.root
    }

    /// Whether an earlier run left this file in the content store.
    pub fn has(&self, part: &PartRecord) -> bool {
        self.existing.lock().unwrap_or_else(PoisonError::into_inner).contains(&part.stored)
    }

    fn forget(&self, names: &[&String]) {
        let mut existing = self.existing.lock().unwrap_or_else(PoisonError::into_inner);
        names.iter().for_each(|name| _ = existing.remove(*name));
    }

    /// Saves the metadata cache; with `unused`, also the entries that this run has not needed so far.
    pub fn save_cache(&self, unused: bool) -> Result<()> {
        let json = self.cache.to_saved(unused);
        let version = fingerprint(&json);
        let mut saved = self.saved_cache.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *saved, version) == version {
            return Ok(());
        }
        let folder = &self.store.folder;
        folder.storage.replace(&folder.cache(self.command), &compressed(&json)?, &self.store.scratch())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let folder = &self.store.folder;
        // The files that a failed run has finished are kept for the next run.
        let _ = self.store.sync();
        let _ = fs::remove_dir_all(self.store.scratch());
        // A run that was refused leaves no trace.
        if self.is_first && folder.storage.remove_empty_folder(&folder.store()) {
            let _ = fs::remove_dir_all(folder.private());
            if self.is_new {
                let _ = fs::remove_dir(&folder.root);
            }
        }
    }
}

fn refuse_others_files(folder: &Folder, tables: &[&str]) -> Result<()> {
    for path in tables.iter().map(|table| folder.root.join(table)) {
        if path.is_file() || !folder.storage.sizes(&path)?.is_empty() {
            return Err(Error::usage(format!(
                "{} is where a result table would go, and holds other files",
                path.display()
            ))
            .detail("give --out a new or an empty folder"));
        }
    }
    Ok(())
}

fn is_taken(results: &Path) -> Error {
    Error::failed(format!("another run is writing to {}", results.display()))
        .detail("wait for it to end, or use another --out")
}
