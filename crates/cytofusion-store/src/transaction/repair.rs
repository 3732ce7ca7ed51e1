//! Mending the content store before a run relies on it.

use std::collections::HashSet;

use cytofusion_core::Result;
use itertools::Itertools;
use rayon::prelude::*;

use crate::checksum::is_intact;
use crate::content_store::ContentStore;
use crate::manifest::Manifest;
use crate::part::PartRecord;

/// Checks both names of each published part, mends either from the other, and lists the store's files. A part that
/// is damaged under both is dropped, and so is made again.
pub(super) fn repair_and_list(store: &ContentStore, manifest: Option<&Manifest>) -> Result<HashSet<String>> {
    let folder = &store.folder;
    let storage = &store.folder.storage;
    let sizes = storage.sizes(&folder.store())?;
    let parts = manifest.into_iter().flat_map(Manifest::stored_parts).unique_by(|part| &part.stored).collect_vec();
    // Only a published part can be mended from its public path. Any other part's path may hold a later file.
    let published: HashSet<&String> = manifest.iter().flat_map(|all| &all.parts).map(|part| &part.stored).collect();
    let mend = |part: &&PartRecord| {
        let stored = folder.stored(part);
        let public = folder.public(part);
        let has_its_size =
            || storage.size(&public).map(|size| size == Some(part.bytes) && published.contains(&part.stored));
        if sizes.get(&part.stored) == Some(&part.bytes) && is_intact(&stored, part.crc32)? {
            // In a copy of the folder, and on a disk without hard links, the two names are two files.
            let is_other_file = same_file::is_same_file(&stored, &public).is_ok_and(|is_same| !is_same);
            if is_other_file && has_its_size()? && !is_intact(&public, part.crc32)? {
                storage.link(&stored, &public, &store.scratch())?;
            }
            return Ok(true);
        }
        storage.remove(&stored)?;
        let is_public = has_its_size()? && is_intact(&public, part.crc32)?;
        if is_public {
            storage.link(&public, &stored, &store.scratch())?;
        }
        Ok(is_public)
    };
    let are_there: Vec<bool> = parts.par_iter().map(mend).collect::<Result<_>>()?;
    let mut names: HashSet<String> = sizes.into_keys().collect();
    for (part, is_there) in parts.into_iter().zip(are_there) {
        if is_there {
            names.insert(part.stored.clone());
        } else {
            names.remove(&part.stored);
        }
    }
    Ok(names)
}
