//! Asking the system to fetch column chunks before they are read.
//!
//! The system guesses badly on a file of many row groups, whose columns lie in small pieces. On a network share each
//! piece would then be a request, made only when a thread needs it.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use super::chunks::ColumnChunk;

/// Linux takes advice for no more than a device reads at once, and this is the usual least.
const PIECE_BYTES: u64 = 128 << 10;

/// Asks the system to fetch `chunks`. This is only advice, so whatever is wrong with the file is left for its reading
/// to report.
pub(super) fn read_ahead<'a>(path: &Path, file_bytes: u64, chunks: impl Iterator<Item = &'a ColumnChunk>) {
    let Ok(file) = File::open(path) else { return };
    let ranges = chunks.map(|chunk| chunk.start..chunk.start.saturating_add(chunk.bytes).min(file_bytes));
    let join = |first: Range<u64>, next: Range<u64>| match next.start.saturating_sub(first.end) < PIECE_BYTES / 8 {
        true => Ok(first.start..next.end.max(first.end)),
        false => Err((first, next)),
    };
    for range in ranges.sorted_by_key(|range| range.start).coalesce(join) {
        for start in range.clone().step_by(PIECE_BYTES as usize) {
            advise(&file, start, PIECE_BYTES.min(range.end - start));
        }
    }
}

#[cfg(target_os = "linux")]
fn advise(file: &File, start: u64, bytes: u64) {
    let _ = rustix::fs::fadvise(file, start, std::num::NonZero::new(bytes), rustix::fs::Advice::WillNeed);
}

#[cfg(not(target_os = "linux"))]
fn advise(_: &File, _: u64, _: u64) {}
