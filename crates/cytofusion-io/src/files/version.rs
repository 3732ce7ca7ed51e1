//! Telling a file that has changed from one that has only been given other permissions, or another link.
//!
//! The system records both with one time, which is the only sign of a file that was replaced by one of the same size
//! and date.

use std::fs::{File, Metadata};
use std::path::Path;

use cytofusion_core::storage::{self, Stamp};
use cytofusion_core::{MetadataCache, fingerprint};
use positioned_io::ReadAt;
use serde::{Deserialize, Serialize};

/// A file is sampled at so many evenly spaced places, from its start to its end.
const SAMPLES: u64 = 4;
const SAMPLE_BYTES: u64 = 16 << 10;

/// A file as it was last seen.
#[derive(Serialize, Deserialize)]
struct Sighting {
    tag: Option<u64>,
    /// The tag that the file had when its present content was first seen.
    first_tag: Option<u64>,
    /// A hash of the file's permissions, owner and links. `content` is a hash of its inode and samples.
    attributes: u64,
    content: u64,
}

/// A strict `stamp`, with the tag that the file had before if only its attributes have changed since.
pub(crate) fn lasting_stamp(path: &Path, stamp: Stamp, cache: &MetadataCache) -> Stamp {
    if !cache.is_kept() || stamp.tag.is_none() || storage::is_url(path) {
        return stamp;
    }
    let key = fingerprint(("sighting", path, stamp.bytes, stamp.modified));
    let last: Option<Sighting> = cache.get(key);
    if let Some(last) = last.as_ref().filter(|last| last.tag == stamp.tag) {
        return Stamp { tag: last.first_tag, ..stamp };
    }
    let Ok(mut now) = look_at(path, stamp) else { return stamp };
    // Samples may miss an edit, so they count only where something else explains the new time.
    let is_all_sampled = stamp.bytes <= SAMPLES * SAMPLE_BYTES;
    if let Some(last) =
        last.filter(|last| last.content == now.content && (is_all_sampled || last.attributes != now.attributes))
    {
        now.first_tag = last.first_tag;
    }
    cache.set(key, &now);
    Stamp { tag: now.first_tag, ..stamp }
}

fn look_at(path: &Path, stamp: Stamp) -> std::io::Result<Sighting> {
    let file = File::open(path)?;
    let length = stamp.bytes.min(SAMPLE_BYTES);
    let mut samples = vec![vec![0_u8; length as usize]; SAMPLES as usize];
    for (sample, place) in samples.iter_mut().zip(0..) {
        file.read_exact_at((stamp.bytes - length) * place / (SAMPLES - 1), sample)?;
    }
    let (inode, attributes) = identity(&file.metadata()?);
    Ok(Sighting { tag: stamp.tag, first_tag: stamp.tag, attributes, content: fingerprint((inode, samples)) })
}

/// The file's inode, and a hash of its attributes.
#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), fingerprint((file.mode(), file.uid(), file.gid(), file.nlink())))
}

/// Elsewhere a tag is the time at which the file was made, which its attributes do not change.
#[cfg(not(unix))]
fn identity(_: &Metadata) -> (u64, u64) {
    (0, 0)
}
