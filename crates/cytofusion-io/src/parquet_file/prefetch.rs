//! The column chunks of a Parquet file in a bucket.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use bytes::Bytes;
use cytofusion_core::Result;
use cytofusion_core::storage::{Stamp, Storage};
use itertools::Itertools;

use super::chunks::ColumnChunk;

/// The bytes of some column chunks, by their start and length in the file.
type Chunks = HashMap<(u64, u64), Bytes>;

#[derive(Debug)]
pub(super) struct Remote {
    storage: Arc<dyn Storage>,
    path: PathBuf,
    held: Mutex<Vec<Weak<Chunks>>>,
}

/// Keeps some columns of a file in a bucket at hand, for as long as it lives.
#[derive(Default)]
pub struct Prefetched(Vec<Arc<Chunks>>);

impl Prefetched {
    pub(super) fn get(&self, start: u64, bytes: u64) -> Option<&Bytes> {
        self.0.iter().find_map(|chunks| chunks.get(&(start, bytes)))
    }
}

impl Remote {
    pub fn new(storage: Arc<dyn Storage>, path: &Path) -> Self {
        Self { storage, path: path.into(), held: Mutex::default() }
    }

    /// The bytes of `chunks`. Only chunks that no living [`Prefetched`] holds are requested.
    pub fn fetch<'a>(&self, chunks: impl Iterator<Item = &'a ColumnChunk>, stamp: Stamp) -> Result<Prefetched> {
        let lock = || self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let wanted = chunks.filter(|chunk| chunk.bytes > 0).map(|chunk| (chunk.start, chunk.bytes)).collect_vec();
        let is_useful = |held: &Arc<Chunks>| wanted.iter().any(|chunk| held.contains_key(chunk));
        let mut found = Prefetched(lock().iter().filter_map(Weak::upgrade).filter(is_useful).collect());
        let missing = wanted.iter().copied().filter(|&(start, bytes)| found.get(start, bytes).is_none()).collect_vec();
        if !missing.is_empty() {
            let ranges = missing.iter().map(|&(start, bytes)| start..start + bytes).collect();
            let fetched =
                Arc::new(missing.into_iter().zip(self.storage.read_ranges(&self.path, ranges, stamp)?).collect());
            let mut held = lock();
            held.retain(|chunks| chunks.strong_count() > 0);
            held.push(Arc::downgrade(&fetched));
            found.0.push(fetched);
        }
        Ok(found)
    }
}
