//! Finding the tables that a URL names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cytofusion_core::{Error, Result, storage};
use glob::{MatchOptions, Pattern};
use itertools::Itertools;
use rayon::prelude::*;

use crate::files::paths::{RESULTS_MARKER, has_extension, is_hidden};
use crate::formats::parquet::PARQUET;
use crate::formats::{format_by_name, format_of};

const IMAGE_EXTENSIONS: &[&str] = &["tif", "tiff", "png", "jpg", "flex", "c01"];

/// The Parquet files that `url` names: an object, a folder, or failing those a glob. Each counts as named in full.
pub(super) fn tables(url: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let mut found = named(url)?;
    if found.is_empty() && is_pattern(url) {
        found = matching(url)?.par_iter().map(|path| named(path)).collect::<Result<Vec<_>>>()?.concat();
        found.retain(|path| format_by_name(path).is_some());
    }

    let (parquet, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|path| format_of(path).name == PARQUET.name);
    match others.first().filter(|_| parquet.is_empty()) {
        Some(other) => {
            Err(Error::usage(format!("{} is not Parquet, the only format read from a bucket", other.display()))
                .detail("copy the export here, and run or import that"))
        }
        None => Ok(parquet.into_iter().map(|path| (path, true)).collect()),
    }
}

fn is_pattern(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '['])
}

/// The tables of a folder, or else the object itself.
fn named(url: &Path) -> Result<Vec<PathBuf>> {
    let found = listed(url)?;
    let is_object = found.is_empty() && storage::of(url)?.size(url)?.is_some();
    Ok(if is_object { vec![url.into()] } else { found })
}

/// The paths that a glob may match. It is followed a folder at a time, so that the images beside the tables are
/// not listed; only `**` takes a listing of everything below it.
fn matching(glob: &Path) -> Result<Vec<PathBuf>> {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let (Some(above), Some(name), true) = (glob.parent(), glob.file_name(), is_pattern(glob)) else {
        return Ok(vec![glob.into()]);
    };
    if let Some(folder) = glob.ancestors().filter(|path| path.ends_with("**")).last().and_then(Path::parent) {
        let pattern = Pattern::new(&glob.to_string_lossy()).unwrap_or_default();
        let mut found = matching(folder)?.par_iter().map(|folder| listed(folder)).collect::<Result<Vec<_>>>()?.concat();
        found.retain(|path| path.ancestors().any(|path| pattern.matches_path_with(path, options)));
        return Ok(found);
    }
    let pattern = Pattern::new(&name.to_string_lossy()).unwrap_or_default();
    let within = |folder: PathBuf| {
        if !is_pattern(name.as_ref()) {
            return Ok(vec![folder.join(name)]);
        }
        let mut entries = storage::of(&folder)?.entries(&folder)?;
        if entries.iter().any(|entry| entry == RESULTS_MARKER) {
            entries.clear();
        }
        // Images may match too, and none is worth a request.
        let may_hold_cells = |entry: &&String| !is_hidden(entry) && !has_extension(entry.as_ref(), IMAGE_EXTENSIONS);
        let found = entries.iter().filter(may_hold_cells).filter(|entry| pattern.matches(entry));
        Ok(found.sorted().dedup().map(|entry| folder.join(entry)).collect())
    };
    Ok(matching(above)?.into_par_iter().map(within).collect::<Result<Vec<Vec<_>>>>()?.concat())
}

/// The tables in a folder and below, but for hidden ones and results.
fn listed(folder: &Path) -> Result<Vec<PathBuf>> {
    let sizes = storage::of(folder)?.sizes(folder)?;
    let objects = sizes.keys().sorted().map(|name| folder.join(name)).collect_vec();
    let markers = objects.iter().filter_map(|path| path.ancestors().find(|path| path.ends_with(RESULTS_MARKER)));
    let results: BTreeSet<&Path> = markers.filter_map(Path::parent).collect();
    let is_table = |path: &&PathBuf| {
        let mut below = path.strip_prefix(folder).into_iter().flatten();
        format_by_name(path).is_some()
            && !below.any(|name| is_hidden(&name.to_string_lossy()))
            && !path.ancestors().any(|folder| results.contains(folder))
    };
    Ok(objects.iter().filter(is_table).cloned().collect())
}
