use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::{FileKind, RESULTS_MARKER, is_hidden};
use crate::bucket::Object;
use crate::{Error, Result};

/// The Parquet files that `url` names: an object, a folder, or failing those a glob.
pub(super) fn tables(url: &Path, object: &Object) -> Result<Vec<PathBuf>> {
    let mut found = listed(url, object.list()?);
    if found.is_empty() && object.stamp()?.is_some() {
        found.push(url.into());
    }
    let is_pattern = |path: &Path| path.to_string_lossy().contains(['*', '?', '[']);
    if let Some(folder) = url.ancestors().find(|folder| found.is_empty() && is_pattern(url) && !is_pattern(folder))
        && let (Some(object), Ok(pattern)) = (Object::at(folder)?, Pattern::new(&url.to_string_lossy()))
    {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        found = listed(folder, object.list()?);
        found.retain(|path| path.ancestors().any(|path| pattern.matches_path_with(path, options)));
    }

    let (parquet, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|path| FileKind::of(path) == FileKind::Parquet);
    match others.first().filter(|_| parquet.is_empty()) {
        Some(other) => {
            Err(Error::usage(format!("{} is not Parquet, the only format read from a bucket", other.display()))
                .detail("copy the export here, and run or import that"))
        }
        None => Ok(parquet),
    }
}

/// The tables among the `objects` of a folder, but for hidden ones and results.
fn listed(folder: &Path, objects: Vec<(PathBuf, u64)>) -> Vec<PathBuf> {
    let markers = objects.iter().filter_map(|(path, _)| path.ancestors().find(|path| path.ends_with(RESULTS_MARKER)));
    let results: BTreeSet<&Path> = markers.filter_map(Path::parent).collect();
    let is_table = |path: &&PathBuf| {
        let mut below = path.strip_prefix(folder).into_iter().flatten();
        FileKind::by_name(path).is_some()
            && !below.any(|name| is_hidden(&name.to_string_lossy()))
            && !path.ancestors().any(|folder| results.contains(folder))
    };
    objects.iter().map(|(path, _)| path).filter(is_table).cloned().collect()
}
