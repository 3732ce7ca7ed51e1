//! From the files, folders and globs that a user names to a list of files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Error, Result};

/// A folder that holds an entry of this name holds results, and is never searched for cells.
pub const RESULTS_MARKER: &str = ".cytofusion";

/// The files under `sources`, sorted, each once however many ways it was named. In a folder, only
/// files that `is_wanted` are taken; `skipped` are never taken from a folder or a glob.
pub(crate) fn find_files(
    sources: &[PathBuf],
    skipped: &[PathBuf],
    is_wanted: fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for source in sources {
        let before = files.len();
        for path in expand(source)? {
            if path.is_dir() {
                walk(&path, is_wanted, &mut files)?;
            } else {
                files.push(path);
            }
        }
        if files.len() == before {
            return Err(Error::failed(format!("no cell tables in {}", source.display()))
                .detail("check the path, and that its drive is mounted"));
        }
    }

    let mut files = files.iter().map(|path| absolute(path)).collect::<Result<Vec<_>>>()?;
    files.sort();
    // Hard links and copies are different files; a symbolic link or a `..` is not.
    let identity = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    let mut seen: BTreeSet<PathBuf> = skipped.iter().filter(|path| !sources.contains(path)).map(identity).collect();
    files.retain(|path| seen.insert(identity(path)));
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
    if pattern.contains("://") {
        return Err(Error::usage(format!("{pattern} is a URL, and only local files can be read"))
            .detail("copy the files here, or mount them"));
    }
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&pattern, options).into_iter().flatten();
    let matches: Vec<PathBuf> =
        matches.collect::<Result<_, _>>().map_err(|error| Error::cannot_open(error.path(), error.error()))?;
    if matches.is_empty() {
        return Err(Error::cannot_open(source, error));
    }
    Ok(matches.into_iter().filter(|path| !path.join(RESULTS_MARKER).exists()).collect())
}

fn walk(folder: &Path, is_wanted: fn(&Path) -> bool, files: &mut Vec<PathBuf>) -> Result<()> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_hidden = name.starts_with('.') || name.starts_with("~$") || name == "_temporary" || name == "__MACOSX";
        let holds_results = entry.file_type().is_dir() && entry.path().join(RESULTS_MARKER).exists();
        (entry.depth() == 0 || !is_hidden) && !holds_results
    };
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_searched) {
        let entry = entry.map_err(|error| Error::cannot_open(error.path().unwrap_or(folder), &error))?;
        if entry.file_type().is_file() && is_wanted(entry.path()) {
            files.push(entry.into_path());
        }
    }
    Ok(())
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}
