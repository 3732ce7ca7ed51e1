//! From the files, folders and globs that a user names to a list of files.

mod in_bucket;
mod versioned_tables;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use cytofusion_core::{Error, Input, Result, storage};

use super::paths::{holds_results, is_hidden, walk};
use crate::formats::format::FoundFile;
use crate::formats::format_by_name;
use crate::formats::parquet::PARQUET;
use crate::formats::unread::unread_among;
use crate::sheets::workbook::{is_exported_results, is_workbook};

/// The files under `sources`, sorted, each once however many ways it was named. Nothing at or under
/// `skipped` is taken.
pub(crate) fn find_files(sources: &[&Path], skipped: &[&Path]) -> Result<Vec<FoundFile>> {
    // Hard links and copies are different files; a symbolic link or a `..` is not.
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let skipped: Vec<PathBuf> = skipped.iter().copied().map(identity).collect();
    let mut files = Vec::new();
    // A shell turns `cells/*` into a list that may have a recycle bin in it.
    let is_housekeeping = |name: &str| is_hidden(name) && !name.starts_with('.');
    let is_meant = |source: &Path| {
        sources.len() == 1 || !source.file_name().is_some_and(|name| is_housekeeping(&name.to_string_lossy()))
    };
    for (argument, source) in sources.iter().enumerate().filter(|(_, source)| is_meant(source)) {
        let before = files.len();
        let tables = if storage::of(source)?.is_remote() { in_bucket::tables(source)? } else { on_disk(source)? };
        files.extend(tables.into_iter().map(|(path, is_named)| FoundFile { path, argument, is_named }));
        if files.len() == before {
            let unread = walk(source, usize::MAX).ok().and_then(|files| unread_among(&files));
            let remedy = "check the path, that its drive is mounted, and that it is not in the folder of --out";
            return Err(Error::failed(format!("no cell tables in {}", source.display()))
                .detail(unread.as_deref().unwrap_or(remedy)));
        }
    }

    files.sort_by(|a, b| (&a.path, !a.is_named).cmp(&(&b.path, !b.is_named)));
    let mut seen = BTreeSet::new();
    files.retain(|file| {
        let path = identity(&file.path);
        !skipped.iter().any(|skipped| path.starts_with(skipped)) && seen.insert(path)
    });
    let paths = files.iter().map(|file| &*file.path);
    versioned_tables::refuse_among(paths.filter(|path| PARQUET.is_named_like(path)))?;
    Ok(files)
}

/// Whether the local file `path` is one that a search for `cells` takes.
pub fn is_among_cells(path: &Path, cells: &[Input]) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    let is_it = |other: &Path| other.canonicalize().is_ok_and(|other| other == path);
    let leads_to_it = |source: &Path| on_disk(source).is_ok_and(|files| files.iter().any(|(file, _)| is_it(file)));
    let is_table = format_by_name(&path).is_some();
    cells.iter().filter_map(Input::as_path).any(|source| is_it(source) || (is_table && leads_to_it(source)))
}

/// The files that `source` leads to, each with whether it was named rather than found in a folder.
fn on_disk(source: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let mut files = Vec::new();
    for path in expand(source)? {
        let is_named = !path.is_dir();
        for path in if is_named { vec![path] } else { tables_in(&path)? } {
            files.push((absolute(&path)?, is_named));
        }
    }
    Ok(files)
}

/// The files in a folder that may be tables. Workbooks beside Parquet are notes, or results.
fn tables_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = walk(folder, usize::MAX)?;
    let has_parquet = files.iter().any(|file| PARQUET.is_named_like(file));
    files.retain(|file| {
        format_by_name(file).is_some() && !(is_workbook(file) && (has_parquet || is_exported_results(file)))
    });
    Ok(files)
}

/// An absolute path without `..`. A link to a file is not followed, because the link's name may name a plate.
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

/// The paths that a glob matches. A path that exists is not a glob, whatever brackets it holds.
fn expand(source: &Path) -> Result<Vec<PathBuf>> {
    let Err(error) = source.metadata() else { return Ok(vec![source.into()]) };
    let pattern = source.to_string_lossy();
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(&pattern, options).into_iter().flatten();
    let matches: Vec<PathBuf> = matches.collect::<Result<_, _>>().map_err(|error| Error::cannot_open(source, error))?;
    if matches.is_empty() {
        return Err(Error::cannot_open(source, error));
    }
    let is_housekeeping =
        |name: &OsStr| is_hidden(&name.to_string_lossy()) && !source.iter().any(|typed| typed == name);
    Ok(matches.into_iter().filter(|path| !path.iter().any(is_housekeeping) && !holds_results(path)).collect())
}
