//! The metadata cache, as a results folder keeps it between runs.

use std::io::Write;
use std::path::Path;

use cytofusion_core::{Error, MetadataCache, Result};

use crate::folder::Folder;
use crate::manifest::RunKind;

/// Loads the metadata cache of `results`. The cache only saves time, so a damaged one is read as empty.
pub fn read_cache(results: &Path) -> MetadataCache {
    let read = |command| {
        let folder = Folder::new(results).ok()?;
        let bytes = folder.storage.read(&folder.cache(command)).ok()??;
        let mut json = Vec::new();
        std::io::copy(&mut snap::read::FrameDecoder::new(&bytes[..]), &mut json).ok().map(|_| json)
    };
    MetadataCache::from_saved([RunKind::Run, RunKind::Score].into_iter().filter_map(read))
}

pub(crate) fn compressed(json: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = snap::write::FrameEncoder::new(Vec::new());
    encoder.write_all(json).map_err(Error::internal)?;
    encoder.into_inner().map_err(Error::internal)
}
