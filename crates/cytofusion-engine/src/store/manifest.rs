use std::io::ErrorKind;
use std::path::{Component, Path};

use cytofusion_screen::{Error, PlateId, Result};
use serde::{Deserialize, Serialize};

/// Raised, with a migration, whenever stored results would no longer open as they are.
const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format_version: u64,
    pub written_by: String,
    /// Counts the runs on this folder.
    pub run: u64,
    pub settings: serde_json::Value,
    pub inputs: Vec<InputRecord>,
    pub plates: Vec<PlateRecord>,
    pub parts: Vec<PartRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InputRecord {
    pub path: String,
    pub bytes: Option<u64>,
    /// Seconds since 1970.
    pub modified: Option<f64>,
    /// Why it could not be read.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlateRecord {
    pub plate: PlateId,
    pub state: PlateState,
    /// Why it is not done.
    pub reason: Option<String>,
    /// These three describe the rows that the results hold.
    pub cells: Option<u64>,
    pub control_groups: Vec<String>,
    pub inputs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PlateState {
    Done,
    /// It failed, and has the rows of an earlier run.
    Stale,
    /// It failed, and has no rows.
    Failed,
}

impl PlateState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Stale => "stale",
            Self::Failed => "failed",
        }
    }
}

/// One file of one table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartRecord {
    pub table: String,
    /// The plate or control group whose rows it holds, or `screen`.
    pub key: String,
    pub file: String,
    /// The run that wrote it.
    pub run: u64,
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
        }
    }

    /// `None` when there is none.
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            outcome => outcome.map_err(|error| Error::cannot_open(path, error))?,
        };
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
        // These names become paths that are replaced and removed.
        let is_plain =
            |name: &str| matches!(Path::new(name).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        match manifest.parts.iter().find(|part| !is_plain(&part.table) || !is_plain(&part.file)) {
            Some(part) => Err(damaged(&format!("{}/{} is not a file of a table", part.table, part.file))),
            None => Ok(Some(manifest)),
        }
    }
}
