//! `manifest.json`, which names every file of the results and says how they came about.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::time::SystemTime;

use cytofusion_core::{Error, PlateId, Result, Warning, fingerprint, storage};
use cytofusion_io::file_stem_for;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Raise this, with a migration, whenever stored results would no longer open as they are.
const FORMAT_VERSION: u64 = 1;

/// For each of the user's columns that has another name in the table `wells`: that name, and the user's.
pub type RenamedColumns = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u64,
    pub written_by: String,
    /// The number of the run that wrote this manifest, counted from the folder's first.
    pub run: u64,
    pub settings: serde_json::Value,
    pub inputs: Vec<InputRecord>,
    pub plates: Vec<PlateRecord>,
    pub parts: Vec<PartRecord>,
    /// Tables that stages hand to each other. They are kept in the content store, and not published.
    #[serde(default)]
    pub intermediates: Vec<PartRecord>,
    /// `None` in a manifest that lacks the field.
    #[serde(default)]
    pub renamed_columns: Option<RenamedColumns>,
    /// The warnings of the last `run` command; `score` leaves them as they are.
    pub warnings: Vec<Warning>,
    /// The runs on this folder, the latest last.
    pub runs: Vec<RunRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Run,
    Score,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Score => "score",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub run: u64,
    pub command: Command,
    pub version: String,
    /// Seconds since 1970.
    pub started: f64,
    pub seconds: f64,
    pub plates: usize,
    pub plates_read: usize,
    pub cells_read: u64,
    pub errors: usize,
}

impl RunRecord {
    pub fn time(time: SystemTime) -> f64 {
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputRecord {
    pub path: String,
    pub bytes: Option<u64>,
    /// Seconds since 1970.
    pub modified: Option<f64>,
    /// Why the file could not be read.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlateRecord {
    pub plate: PlateId,
    pub state: PlateState,
    /// Why the plate is not done.
    pub reason: Option<String>,
    /// This field and the next two describe the plate's rows in the results, which may be an earlier run's.
    pub cells: Option<u64>,
    pub control_groups: Vec<String>,
    pub inputs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlateState {
    Done,
    /// The plate failed or is arriving anew, and has the rows of an earlier run.
    Stale,
    /// The plate's files are gone, and it keeps the rows of an earlier run.
    Archived,
    /// The plate failed, and has no rows.
    Failed,
    /// The plate is still arriving, and has no rows.
    Waiting,
}

impl PlateState {
    pub fn has_rows(self) -> bool {
        matches!(self, Self::Done | Self::Stale | Self::Archived)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Stale => "stale",
            Self::Archived => "archived",
            Self::Failed => "failed",
            Self::Waiting => "waiting",
        }
    }
}

/// One file of one table, or a document.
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
    /// `version` changes whenever the rows would.
    pub fn new(table: &str, key: &str, version: u64) -> Self {
        Self::of_pair(table, key, None, version)
    }

    /// The record of one of several files that have the same key, and a `plate` each.
    pub fn of_pair(table: &str, key: &str, plate: Option<&PlateId>, version: u64) -> Self {
        let plate = plate.map_or(String::new(), |plate| format!(".{}", file_stem_for(plate.as_str())));
        let stem = file_stem_for(key) + &plate;
        // Some disks take `p1` for `P1`, and the version keeps such files apart in the store.
        let version = fingerprint((version, &stem));
        let (path, stored) = (format!("{table}/{stem}.parquet"), format!("{table}.{stem}.{version:016x}.parquet"));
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
    fn is_safe(&self) -> bool {
        let is_plain =
            |name: &str| matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        let file = self.path.strip_prefix(&self.table).and_then(|rest| rest.strip_prefix('/'));
        is_plain(&self.table) && is_plain(&self.stored) && (!self.is_table() || file.is_some_and(is_plain))
    }
}

impl Manifest {
    pub fn new(run: u64, settings: serde_json::Value, inputs: Vec<InputRecord>) -> Self {
        let written_by = concat!("cytofusion ", env!("CARGO_PKG_VERSION")).into();
        Self {
            format_version: FORMAT_VERSION,
            written_by,
            run,
            settings,
            inputs,
            plates: Vec::new(),
            parts: Vec::new(),
            intermediates: Vec::new(),
            renamed_columns: None,
            warnings: Vec::new(),
            runs: Vec::new(),
        }
    }

    /// Every file of the content store that these results need.
    pub fn stored_parts(&self) -> impl Iterator<Item = &PartRecord> {
        self.parts.iter().chain(&self.intermediates)
    }

    /// `None` when there is no such file.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = storage::of(path)?.read(path)? else { return Ok(None) };
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::cannot_read(path, format!("it is not a manifest of cytofusion results ({cause})"))
                .detail("use another folder; or, if these are damaged results, remove the file and run again")
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
        if let Some(version) = json["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION) {
            let cause = format!("these results have format {version}, and this program reads up to {FORMAT_VERSION}");
            return Err(Error::cannot_read(path, cause).detail("upgrade cytofusion"));
        }
        let manifest: Self = serde_json::from_value(json).map_err(|error| damaged(&error))?;
        if let Some(part) = manifest.stored_parts().find(|part| !part.is_safe()) {
            return Err(damaged(&format!("{} is not a file of a table", part.path)));
        }
        Ok(Some(manifest))
    }
}
