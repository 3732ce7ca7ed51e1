//! The record of one stored file, and its names.

use std::path::{Component, Path};

use cytofusion_core::{PlateId, fingerprint};
use cytofusion_io::file_stem_for;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// A part: one file of one table, or a document such as the report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartRecord {
    /// The table's name; for a document, its file name.
    pub table: String,
    /// The plate, control group or phenotype whose rows the file holds, or `screen`.
    pub key: String,
    /// The file's public path, relative to the results folder.
    pub path: String,
    /// The file's name in the content store.
    pub stored: String,
    /// The file's size; zero until the commit.
    pub bytes: u64,
    /// The file's CRC-32. Files in a bucket, and those of results that were written without one, have none.
    #[serde(default)]
    pub crc32: Option<u32>,
}

impl PartRecord {
    /// The record of a table's file for one `key`. `version` must change whenever the rows would.
    pub fn new(table: &str, key: &str, version: u64) -> Self {
        Self::of_pair(table, key, None, version)
    }

    /// The record of one of several files that have the same key, and a `plate` each.
    pub fn of_pair(table: &str, key: &str, plate: Option<&PlateId>, version: u64) -> Self {
        let plate = plate.map_or(String::new(), |plate| format!(".{}", file_stem_for(plate.as_str())));
        let stem = file_stem_for(key) + &plate;
        // Some disks take `p1` for `P1`, and the version keeps such files apart in the store.
        let version = fingerprint((version, &stem));
        let path = format!("{table}/{stem}.parquet");
        let stored = format!("{table}.{stem}.{version:016x}.parquet");
        Self { table: table.into(), key: key.into(), path, stored, bytes: 0, crc32: None }
    }

    pub(crate) fn of_document(name: &str, version: u64) -> Self {
        let stored = format!("{name}.{version:016x}.part");
        Self { table: name.into(), key: String::new(), path: name.into(), stored, bytes: 0, crc32: None }
    }

    /// The public path, without the mark that tells it from one in another letter case.
    pub fn plain_path(&self) -> String {
        self.path.split_once('~').map_or(self.path.clone(), |(stem, _)| format!("{stem}.parquet"))
    }

    /// Gives a mark of its own to each public path that differs from another only in letter case.
    pub(crate) fn mark_case(parts: &mut [Self]) {
        let counts = parts.iter().counts_by(|part| part.plain_path().to_lowercase());
        for part in parts {
            let plain = part.plain_path();
            part.path = match plain.strip_suffix(".parquet").filter(|_| counts[&plain.to_lowercase()] > 1) {
                Some(stem) => format!("{stem}~{:016x}.parquet", fingerprint(stem)),
                None => plain,
            };
        }
    }

    pub fn is_table(&self) -> bool {
        self.path != self.table
    }

    /// The table of the file that has this name in the content store.
    pub fn table_of(stored: &str) -> &str {
        stored.split_once('.').map_or(stored, |(table, _)| table)
    }

    pub(crate) fn is_stored_name(name: &str) -> bool {
        name.rsplit('.').nth(1).is_some_and(|version| version.len() == 16 && u64::from_str_radix(version, 16).is_ok())
    }

    /// Whether the names stay within the results folder. They become paths that are replaced and removed.
    pub(crate) fn is_safe(&self) -> bool {
        let is_plain =
            |name: &str| matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        let file = self.path.strip_prefix(&self.table).and_then(|rest| rest.strip_prefix('/'));
        is_plain(&self.table) && is_plain(&self.stored) && (!self.is_table() || file.is_some_and(is_plain))
    }
}
