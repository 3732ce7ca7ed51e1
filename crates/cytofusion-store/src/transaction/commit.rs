//! Committing: making files of the content store the results.

use std::collections::{HashMap, HashSet};

use cytofusion_core::{Error, Result};
use itertools::Itertools;
use rayon::prelude::*;

use super::Transaction;
use crate::checksum::checksum;
use crate::manifest::Manifest;
use crate::part::PartRecord;

impl Transaction {
    /// Replaces each public file that has changed in one step, and the manifest last.
    pub fn commit(&self, mut manifest: Manifest) -> Result<()> {
        let folder = &self.store.folder;
        let scratch = self.store.scratch();
        let sizes = folder.storage.sizes(&folder.store())?;
        let checked = self.previous.iter().flat_map(Manifest::stored_parts).filter(|part| self.has(part));
        let mut checked: HashMap<&str, u32> = checked.filter_map(|part| Some((&*part.stored, part.crc32?))).collect();
        let synced = self.store.sync()?;
        checked.extend(synced.iter().filter_map(|(name, &sum)| Some((name.as_str(), sum?))));
        manifest.stored_parts_mut().into_par_iter().try_for_each(|part| {
            let path = folder.stored(part);
            let lost = || Error::failed(format!("{} was not written", path.display())).detail("run again");
            part.bytes = *sizes.get(&part.stored).ok_or_else(lost)?;
            part.crc32 = checked.get(&*part.stored).map_or_else(|| checksum(&path), |&known| Ok(Some(known)))?;
            Ok::<_, Error>(())
        })?;
        PartRecord::mark_case(&mut manifest.parts);

        let interrupted = self.interrupted()?;
        let earlier = self.previous.iter().chain(&interrupted).flat_map(|manifest| &manifest.parts);
        let earlier = earlier.into_group_map_by(|part| part.path.as_str());
        let public = self.public_sizes(&manifest.parts)?;
        let is_in_the_way = |part: &&PartRecord| public.contains_key(&part.path) && !earlier.contains_key(&*part.path);
        if let Some(path) = manifest.parts.iter().find(is_in_the_way).map(|part| folder.public(part)) {
            return Err(Error::failed(format!("{} is in the way, and is not a file of these results", path.display()))
                .detail("move it, and run again"));
        }

        // From here on the next run must be able to tell which files are ours, however this one ends.
        let json = serde_json::to_vec_pretty(&manifest).map_err(Error::internal)?;
        self.confirm_lock()?;
        folder.storage.sync(&folder.store());
        folder.storage.replace(&folder.manifest_of(self.run), &json, &scratch)?;

        // Files are removed first, since a plate that has changed its name must not be there under both.
        let wanted: HashSet<&str> = manifest.parts.iter().map(|part| part.path.as_str()).collect();
        for (_, parts) in earlier.iter().filter(|(path, _)| !wanted.contains(*path)) {
            folder.storage.remove(&folder.public(parts[0]))?;
            // Readers fail on a table's folder that is empty.
            folder.storage.remove_empty_folder(&folder.root.join(&parts[0].table));
        }
        let published: HashSet<&str> =
            self.previous.iter().flat_map(|manifest| &manifest.parts).map(|part| part.stored.as_str()).collect();
        let is_in_place = |part: &PartRecord| {
            public.get(&part.path) == Some(&part.bytes)
                && self.has(part)
                && published.contains(&*part.stored)
                && earlier[&*part.path].iter().all(|earlier| earlier.stored == part.stored)
        };
        let changed = manifest.parts.par_iter().filter(|part| !is_in_place(part));
        changed.try_for_each(|part| folder.storage.link(&folder.stored(part), &folder.public(part), &scratch))?;

        self.confirm_lock()?;
        folder.storage.replace(&folder.manifest(), &json, &scratch)?;
        folder.storage.sync(&folder.root);
        // The commit has succeeded, so a failure here is ignored. The next run collects whatever garbage is left.
        let _ = self.collect_garbage(Some(&manifest), |_| false);
        Ok(())
    }

    /// The manifests of runs that stopped while publishing.
    fn interrupted(&self) -> Result<Vec<Manifest>> {
        let folder = &self.store.folder;
        let later = folder.runs()?.into_iter().filter(|&run| self.previous.as_ref().is_none_or(|last| run > last.run));
        later.filter_map(|run| Manifest::read(&folder.manifest_of(run)).transpose()).collect()
    }

    /// The sizes of the public files at the paths of `parts`, and beside them.
    fn public_sizes(&self, parts: &[PartRecord]) -> Result<HashMap<String, u64>> {
        let folder = &self.store.folder;
        let mut sizes = HashMap::new();
        for part in parts.iter().unique_by(|part| &part.table) {
            if part.is_table() {
                let files = folder.storage.sizes(&folder.root.join(&part.table))?;
                sizes.extend(files.into_iter().map(|(name, bytes)| (format!("{}/{name}", part.table), bytes)));
            } else {
                sizes.extend(
                    folder.storage.size(&folder.root.join(&part.path))?.map(|bytes| (part.path.clone(), bytes)),
                );
            }
        }
        Ok(sizes)
    }
}
