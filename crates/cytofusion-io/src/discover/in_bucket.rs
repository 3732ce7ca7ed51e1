//! Finding the tables that a URL names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cytofusion_core::{Error, Result, storage};
use glob::{MatchOptions, Pattern};
use itertools::Itertools;

use crate::formats::parquet::PARQUET;
use crate::formats::{format_by_name, format_of};
use crate::paths::{RESULTS_MARKER, is_hidden};

/// The Parquet files that `url` names: an object, a folder, or failing those a glob. Each counts as named in full.
pub(super) fn tables(url: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let mut found = listed(url)?;
    if found.is_empty() && storage::of(url)?.size(url)?.is_some() {
        found.push(url.into());
    }
    let is_pattern = |path: &Path| path.to_string_lossy().contains(['*', '?', '[']);
    if let Some(folder) = url.ancestors().find(|folder| found.is_empty() && is_pattern(url) && !is_pattern(folder))
        && let Ok(pattern) = Pattern::new(&url.to_string_lossy())
    {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        found = listed(folder)?;
        found.retain(|path| path.ancestors().any(|path| pattern.matches_path_with(path, options)));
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
