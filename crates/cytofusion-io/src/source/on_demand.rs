//! Keeping few parsed sources open at a time, so that memory and temporary disk do not grow with the screen.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::CellSource;

/// A source this large is parsed on all threads. Smaller ones get a thread each.
pub(crate) const LARGE_SOURCE_BYTES: u64 = 32 << 20;

/// Sources are kept while they take less than this together.
const RECENT_BYTES: u64 = 8 << 20;

/// Up to this many sources are kept whatever their size, since threads take turns at reading a little of each.
const RECENT_SOURCES: usize = 4;

/// The sources that stay open when nothing is reading them.
pub(crate) struct OpenSources {
    at_least: usize,
    lasting: Mutex<Vec<Arc<dyn CellSource>>>,
    /// The sources that are kept for now, the oldest first, each with the size of its spool.
    recent: Mutex<VecDeque<(Arc<dyn CellSource>, u64)>>,
}

impl OpenSources {
    pub fn new(threads: usize) -> Self {
        Self { at_least: threads.min(RECENT_SOURCES), lasting: Mutex::default(), recent: Mutex::default() }
    }

    /// Keeps `cells` open for as long as the screen is.
    pub fn keep(&self, cells: Arc<dyn CellSource>) {
        self.lasting.lock().unwrap_or_else(PoisonError::into_inner).push(cells);
    }

    /// Keeps `cells` open until later sources take their place.
    pub fn keep_for_now(&self, cells: Arc<dyn CellSource>, bytes: u64) {
        // A source with few cells still has a description of each column.
        const LEAST_BYTES: u64 = 64 << 10;
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.push_back((cells, bytes.max(LEAST_BYTES)));
        while recent.len() > self.at_least && recent.iter().map(|(_, bytes)| bytes).sum::<u64>() > RECENT_BYTES {
            recent.pop_front();
        }
    }
}

/// Does `work` on each of `sources`, in their order: on the small ones at once, and on the large ones in turn.
pub(crate) fn map_by_size<T: Send, R: Send>(
    sources: Vec<T>,
    is_large: impl Fn(&T) -> bool,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (large, small): (Vec<_>, Vec<_>) = sources.into_iter().enumerate().partition(|(_, source)| is_large(source));
    let work = |(place, source)| (place, work(source));
    let mut outcomes: Vec<(usize, R)> = small.into_par_iter().map(work).collect();
    outcomes.extend(large.into_iter().map(work));
    outcomes.sort_by_key(|(place, _)| *place);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
