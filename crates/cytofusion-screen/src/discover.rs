//! From the files, folders and globs that a user names to a list of files.

mod in_bucket;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::bucket::{Object, is_url};
use crate::{Error, Result};

/// A folder that holds an entry of this name holds results, and is never searched for cells.
pub const RESULTS_MARKER: &str = ".cytofusion";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Parquet,
    Sqlite,
    Text,
}

const EXTENSIONS: [(FileKind, &[&str]); 3] = [
    (FileKind::Parquet, &["parquet", "parq", "pq"]),
    (FileKind::Sqlite, &["sqlite", "sqlite3", "db"]),
    (FileKind::Text, &["csv", "tsv", "tab", "txt"]),
];

impl FileKind {
    pub fn by_name(path: &Path) -> Option<Self> {
        let unzipped = if has_extension(path, &["gz"]) { &path.with_extension("") } else { path };
        let known = EXTENSIONS.iter().find(|(_, extensions)| has_extension(unzipped, extensions));
        known.map(|(kind, _)| *kind).filter(|_| !path.ends_with("Thumbs.db"))
    }

    /// By its first bytes, if its name does not say.
    pub fn of(path: &Path) -> Self {
        Self::by_name(path).or(is_url(path).then_some(Self::Parquet)).unwrap_or_else(|| {
            let mut start = [0; 4];
            match File::open(path).and_then(|mut file| file.read_exact(&mut start)).map(|()| &start) {
                Ok(b"PAR1") => Self::Parquet,
                Ok(b"SQLi") => Self::Sqlite,
                _ => Self::Text,
            }
        })
    }
}

/// The file's name without the extensions of its format and compression.
pub(crate) fn stem(path: &Path) -> String {
    let mut name = Path::new(path.file_name().unwrap_or_default());
    while FileKind::by_name(name).is_some() || has_extension(name, &["snappy", "zstd", "gz", "xlsx", "xlsm"]) {
        name = Path::new(name.file_stem().unwrap_or_default());
    }
    name.to_string_lossy().into_owned()
}

pub(crate) struct Found {
    pub path: PathBuf,
    /// The argument that led to it.
    pub argument: usize,
    /// Whether that was the file or a glob, rather than a folder.
    pub is_named: bool,
}

/// The files under `sources`, sorted, each once however many ways it was named. Nothing at or under
/// `skipped` is taken.
pub(crate) fn find_files(sources: &[PathBuf], skipped: &[PathBuf]) -> Result<Vec<Found>> {
    // Hard links and copies are different files; a symbolic link or a `..` is not.
    let identity = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    let skipped: Vec<PathBuf> = skipped.iter().map(identity).collect();
    let mut files = Vec::new();
    for (argument, source) in sources.iter().enumerate() {
        let before = files.len();
        let object = Object::at(source)?;
        if let Some(object) = &object {
            files.extend(in_bucket::tables(source, object)?.into_iter().map(|path| Found {
                path,
                argument,
                is_named: true,
            }));
        }
        for path in if object.is_none() { expand(source)? } else { Vec::new() } {
            let is_named = !path.is_dir();
            for path in if is_named { vec![path] } else { walk(&path, usize::MAX)? } {
                if is_named || FileKind::by_name(&path).is_some() {
                    files.push(Found { path: absolute(&path)?, argument, is_named });
                }
            }
        }
        if files.len() == before {
            return Err(Error::failed(format!("no cell tables in {}", source.display()))
                .detail("check the path, that its drive is mounted, and that it is not in the folder of --out"));
        }
    }

    files.sort_by(|a, b| (&a.path, !a.is_named).cmp(&(&b.path, !b.is_named)));
    let mut seen = BTreeSet::new();
    files.retain(|file| {
        let path = identity(&file.path);
        !skipped.iter().any(|skipped| path.starts_with(skipped)) && seen.insert(path)
    });
    Ok(files)
}

/// Resolves the folder but not the file, whose own name may name a plate.
fn absolute(path: &Path) -> Result<PathBuf> {
    let resolve = || {
        let path = std::path::absolute(path)?;
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if path.components().any(|part| part.as_os_str() == "..") => {
                Ok(folder.canonicalize()?.join(name))
            }
            _ => Ok(path),
        }
    };
    resolve().map_err(|error: std::io::Error| Error::cannot_open(path, error))
}

/// A path that exists is itself, whatever brackets it holds.
fn expand(source: &Path) -> Result<Vec<PathBuf>> {
    let Err(error) = source.metadata() else { return Ok(vec![source.into()]) };
    let pattern = source.to_string_lossy();
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&pattern, options).into_iter().flatten();
    let matches: Vec<PathBuf> =
        matches.collect::<Result<_, _>>().map_err(|error| Error::cannot_open(error.path(), error.error()))?;
    if matches.is_empty() {
        return Err(Error::cannot_open(source, error));
    }
    Ok(matches.into_iter().filter(|path| !path.join(RESULTS_MARKER).exists()).collect())
}

/// The files in `folder` and below, but for hidden ones and results.
pub(crate) fn walk(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let is_searched = |entry: &DirEntry| {
        let holds_results = entry.file_type().is_dir() && entry.path().join(RESULTS_MARKER).exists();
        (entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy())) && !holds_results
    };
    for entry in WalkDir::new(folder).max_depth(depth).follow_links(true).into_iter().filter_entry(is_searched) {
        let entry = entry.map_err(|error| Error::cannot_open(error.path().unwrap_or(folder), &error))?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with("~$") || name == "_temporary" || name == "__MACOSX"
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}
