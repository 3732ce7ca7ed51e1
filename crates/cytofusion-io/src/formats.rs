//! The formats in which cells are read, one to a file.
//!
//! Parquet is read where it lies. The others are parsed into columns in a [`Spool`](cytofusion_core::Spool),
//! and joined as each column is read.

pub(crate) mod arrow_file;
mod cellprofiler;
pub(crate) mod census;
pub(crate) mod context;
pub(crate) mod delimited;
pub(crate) mod format;
pub(crate) mod header;
mod layout;
pub(crate) mod memory;
pub(crate) mod named_wells;
pub(crate) mod parquet;
pub(crate) mod reshaped;
mod spooled;
mod sqlite;
pub(crate) mod stray_words;
pub(crate) mod unread;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use self::format::Format;
use crate::files::paths::stem_without;

/// Every format. A file belongs to the first that knows its extension, or else to the first that recognises it,
/// or else is text.
///
/// Text stays last, because it takes plain tables only from folders in which no other format found cells.
pub(crate) const FORMATS: &[&Format] =
    &[&parquet::PARQUET, &sqlite::SQLITE, &arrow_file::ARROW, &delimited::find::TEXT];

/// The format whose extension the file has.
pub(crate) fn format_by_name(path: &Path) -> Option<&'static Format> {
    FORMATS.iter().copied().find(|format| format.is_named_like(path))
}

/// The file's format, by its first bytes if its name does not say.
pub(crate) fn format_of(path: &Path) -> &'static Format {
    format_by_name(path).unwrap_or_else(|| {
        let mut start = Vec::new();
        let _ = File::open(path).and_then(|file| file.take(16).read_to_end(&mut start));
        FORMATS.iter().find(|format| (format.recognises)(path, &start)).unwrap_or(&&delimited::find::TEXT)
    })
}

/// The file's name without the extensions of its format and compression.
pub(crate) fn stem(path: &Path) -> String {
    let extensions: Vec<&str> = FORMATS.iter().flat_map(|format| format.extensions).copied().collect();
    stem_without(path, &extensions)
}
