//! What a format must provide.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cytofusion_core::storage::Stamp;
use cytofusion_core::{Result, Warning, counted, first_few, storage};

use super::census::{Census, ObjectPolicy};
use super::context::FormatContext;
use crate::files::paths::has_extension_unzipped;
use crate::source::Source;

/// A kind of file that holds cells.
pub(crate) struct Format {
    pub name: &'static str,
    /// A search of a folder takes the files that have one of these extensions, gzipped or not.
    pub extensions: &'static [&'static str],
    /// Whether a file with this path and these first bytes has the format. Only asked if no format knows the extension.
    pub recognises: fn(&Path, &[u8]) -> bool,
    /// Adds the exports that some files of this format make.
    pub find: fn(Vec<FoundFile>, &FormatContext, &mut FoundExports) -> Result<()>,
}

impl Format {
    pub fn is_named_like(&self, path: &Path) -> bool {
        has_extension_unzipped(path, self.extensions) && !path.ends_with("Thumbs.db")
    }
}

/// A file that an argument led to.
pub(crate) struct FoundFile {
    pub path: PathBuf,
    /// The place, among the user's arguments, of the one that led to the file.
    pub argument: usize,
    /// Whether the argument was the file or a glob, rather than a folder.
    pub is_named: bool,
}

pub(crate) type Stamps = Vec<(PathBuf, Stamp)>;

pub(crate) fn stamps_of(file: &Path) -> Result<Stamps> {
    Ok(vec![(file.into(), storage::strict_stamp(file)?)])
}

/// One or more files that together make one table of cells, found but not yet read.
pub(crate) trait Export: Send + Sync {
    /// Reads as much of the export as shows its columns and rows. `path` is the one under which it was found.
    fn open(&self, path: &Path, policy: &ObjectPolicy, context: &FormatContext) -> Result<Source>;

    /// The files that the export is read from, as they are now. A change to any of them has it read again.
    fn stamps(&self, path: &Path) -> Result<Stamps> {
        stamps_of(path)
    }

    /// A number that changes whenever the cells do, where the stamps of files would not show that.
    fn content_version(&self) -> u64 {
        0
    }

    /// Whether [`Self::open`] parses all the cells, in a way that depends on the key columns and the chosen object.
    fn is_parsed(&self) -> bool {
        true
    }

    /// Whether the export holds several kinds of object, and so has a [`Self::census`].
    fn has_objects(&self) -> bool {
        false
    }

    /// Counts the export's objects, from which the policy for the whole screen is made.
    fn census(&self, _path: &Path, _context: &FormatContext) -> Result<Census> {
        Ok(Census::default())
    }
}

/// What the formats have found so far.
#[derive(Default)]
pub(crate) struct FoundExports {
    /// Each export, under the path that stands for it in messages.
    pub exports: Vec<(PathBuf, Result<Box<dyn Export>>)>,
    /// The arguments that are known to hold cells.
    pub recognised: BTreeSet<usize>,
    pub warnings: Vec<Warning>,
}

impl FoundExports {
    pub fn add(&mut self, argument: usize, path: PathBuf, export: Result<Box<dyn Export>>) {
        self.recognised.insert(argument);
        self.exports.push((path, export));
    }

    /// Names the files that are not read, though a user might expect them to be.
    pub fn pass_over(&mut self, paths: &[PathBuf]) {
        if !paths.is_empty() {
            let names = first_few(paths.iter().map(|path| path.display()));
            let warning = Warning::new(format!("passed over {}: {names}", counted(paths.len(), "file")));
            self.warnings.push(warning.detail("if one holds cells, name it in full"));
        }
    }
}
