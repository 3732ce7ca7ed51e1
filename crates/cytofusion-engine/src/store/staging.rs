//! One run's hold on a results folder.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use cytofusion_screen::bucket::Object;
use cytofusion_screen::{Error, Memo, Result, fingerprint};
use rayon::prelude::*;

use super::lock::WriterLock;
use super::volume::{self, writing};
use super::{Command, Files, Folder, Manifest, PartRecord, Shelf};
use crate::tables;

#[derive(Debug)]
pub(crate) struct Staging {
    pub command: Command,
    pub run: u64,
    pub started: SystemTime,
    pub previous: Option<Manifest>,
    pub shelf: Shelf,
    pub memo: Memo,
    /// What earlier runs left on the shelf.
    found: Mutex<HashSet<String>>,
    /// The fingerprint of the memo as it is stored.
    saved_memo: Mutex<u64>,
    /// Whether the folder was made for this run.
    is_new: bool,
    pub(super) lock: WriterLock,
}

impl Staging {
    pub fn begin(results: &Path, command: Command) -> Result<Self> {
        let (started, folder) = (SystemTime::now(), Folder(results.into()));
        let is_new = Object::at(results)?.is_none() && !results.exists();
        if Manifest::read(&folder.manifest())?.is_none() && folder.runs()?.is_empty() {
            refuse_others_files(&folder)?;
        }
        if folder.is_local() {
            writing(results, fs::create_dir_all(folder.private()))?;
        }
        let lock = WriterLock::take(&folder)?;
        if folder.is_local() {
            // What a killed run left there may be what filled the disk.
            let _ = fs::remove_dir_all(folder.scratch());
            let folders = [folder.shelf(), folder.manifests(), folder.scratch()];
            writing(results, folders.iter().try_for_each(fs::create_dir_all))?;
        }

        let (previous, shelf, memo) =
            (Manifest::read(&folder.manifest())?, Shelf::of(results)?, super::read_memo(results));
        let last = folder.runs()?.into_iter().chain(previous.as_ref().map(|manifest| manifest.run)).max();
        let found = take_stock(&shelf, previous.as_ref().map_or(&[], |manifest| &manifest.parts))?.into();
        let (run, saved_memo) = (last.unwrap_or(0).saturating_add(1), fingerprint(memo.to_saved(true)).into());
        Ok(Self { command, run, started, previous, shelf, memo, found, saved_memo, is_new, lock })
    }

    pub fn results(&self) -> &Path {
        &self.shelf.folder.0
    }

    /// Whether an earlier run made it.
    pub fn has(&self, part: &PartRecord) -> bool {
        self.found.lock().unwrap_or_else(PoisonError::into_inner).contains(&part.stored)
    }

    pub(super) fn forget(&self, names: &[&String]) {
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        names.iter().for_each(|name| _ = found.remove(*name));
    }

    pub fn files(&self, manifest: &Manifest) -> Files {
        super::files(manifest, |part| self.shelf.path(part))
    }

    /// With `unused`, also what this run has not needed so far.
    pub fn save_memo(&self, unused: bool) -> Result<()> {
        let (json, mut saved) =
            (self.memo.to_saved(unused), self.saved_memo.lock().unwrap_or_else(PoisonError::into_inner));
        if std::mem::replace(&mut *saved, fingerprint(&json)) == *saved {
            return Ok(());
        }
        let mut encoder = snap::write::FrameEncoder::new(Vec::new());
        encoder.write_all(&json).map_err(Error::internal)?;
        let bytes = encoder.into_inner().map_err(Error::internal)?;
        volume::replace(&self.shelf.folder.memo(self.command), &bytes, &self.shelf.scratch())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let folder = &self.shelf.folder;
        let _ = fs::remove_dir_all(self.shelf.scratch());
        // A run that was refused leaves no trace.
        if self.is_new && fs::remove_dir(folder.shelf()).is_ok() {
            let _ = fs::remove_dir_all(folder.private()).and_then(|()| fs::remove_dir(&folder.0));
        }
    }
}

/// The names on the shelf, once it agrees with the published `parts`. A file that has been cut short
/// is dropped. One that is only public, as in a copy of the folder, is taken back.
fn take_stock(shelf: &Shelf, parts: &[PartRecord]) -> Result<HashSet<String>> {
    let folder = &shelf.folder;
    let mut sizes = volume::sizes(&folder.shelf())?;
    let mend = |part: &PartRecord| {
        volume::remove(&folder.stored(part))?;
        let is_public = volume::size(&folder.public(part))? == Some(part.bytes);
        if is_public {
            volume::link(&folder.public(part), &folder.stored(part), &shelf.scratch())?;
        }
        Ok((part.stored.clone(), is_public))
    };
    let amiss = parts.par_iter().filter(|part| sizes.get(&part.stored) != Some(&part.bytes));
    for (name, is_there) in amiss.map(mend).collect::<Result<Vec<_>>>()? {
        if is_there {
            sizes.insert(name, 0)
        } else {
            sizes.remove(&name)
        };
    }
    Ok(sizes.into_keys().collect())
}

fn refuse_others_files(folder: &Folder) -> Result<()> {
    for path in tables::names().map(|table| folder.0.join(table)) {
        if path.is_file() || !volume::sizes(&path)?.is_empty() {
            return Err(Error::usage(format!(
                "{} is where a result table would go, and holds other files",
                path.display()
            ))
            .detail("give --out a new or an empty folder"));
        }
    }
    Ok(())
}
