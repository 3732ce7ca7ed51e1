//! Delta, Iceberg and Hudi tables, which keep deleted and overwritten files beside those that count.

use std::collections::BTreeSet;
use std::path::Path;

use cytofusion_core::{Error, Result, storage};
use rayon::prelude::*;

/// A kind of table, the folder of its log, and the endings of the names of the files there.
const LOGS: [(&str, &str, &[&str]); 3] = [
    ("a Delta Lake", "_delta_log", &[".json", ".checkpoint.parquet"]),
    ("an Iceberg", "metadata", &[".metadata.json", ".metadata.json.gz"]),
    ("a Hudi", ".hoodie", &["hoodie.properties"]),
];

/// Refuses Parquet `files` that are part of a Delta, Iceberg or Hudi table. Only the table's log says which of them
/// hold its rows.
pub(super) fn refuse_among<'a>(files: impl Iterator<Item = &'a Path>) -> Result<()> {
    let folders: BTreeSet<&Path> = files.flat_map(possible_roots).collect();
    let found = folders.into_par_iter().find_map_first(|folder| Some((folder, kind_of(folder)?)));
    let Some((folder, kind)) = found else { return Ok(()) };
    Err(Error::usage(format!("{} is {kind} table, which is not read", folder.display()))
        .detail("it keeps deleted and overwritten files, so cells would return or count twice")
        .detail("save its current rows as plain Parquet in another folder, as with Spark, DuckDB or Polars"))
}

/// The folders that may be the top of a table which includes `file`. A table's files lie at its top, in folders of
/// partitions such as `plate=P1`, or below `data` or a short prefix.
fn possible_roots(file: &Path) -> impl Iterator<Item = &Path> {
    let is_partition = |folder: &&Path| folder.file_name().is_some_and(|name| name.to_string_lossy().contains('='));
    file.ancestors().skip(1).skip_while(is_partition).take(2)
}

fn kind_of(folder: &Path) -> Option<&'static str> {
    let storage = storage::of(folder).ok()?;
    let has_log = |(_, log, endings): &(&str, &str, &[&str])| {
        let names = storage.entries(&folder.join(log)).unwrap_or_default();
        names.iter().any(|name| endings.iter().any(|ending| name.ends_with(ending)))
    };
    LOGS.into_par_iter().find_first(has_log).map(|(kind, ..)| kind)
}
