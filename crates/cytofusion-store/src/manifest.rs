//! `manifest.json`, which names every file of the results and says how they came about.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use cytofusion_core::{Error, PlateId, Result, Warning, storage};
use serde::{Deserialize, Serialize};

use crate::originals::{Originals, RenamedColumns};
use crate::part::PartRecord;

/// The table that lists a manifest's plates.
pub const PLATES: &str = "plates";

/// Raise this, with a migration, whenever stored results would no longer open as they are.
const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u64,
    pub written_by: String,
    /// The number of the run that wrote this manifest, counted from the folder's first.
    pub run: u64,
    pub settings: serde_json::Value,
    pub inputs: Vec<InputRecord>,
    pub plates: Vec<PlateRecord>,
    /// The plates that have [`Originals`] but no rows in the tables for now, as when they are excluded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shelved: Vec<PlateRecord>,
    pub parts: Vec<PartRecord>,
    /// Tables that stages hand to each other. They are kept in the content store, and not published.
    #[serde(default)]
    pub intermediates: Vec<PartRecord>,
    /// The user's columns that have other names in the table `wells`; `None` in a manifest that lacks the field.
    #[serde(default)]
    pub renamed_columns: Option<RenamedColumns>,
    /// The names of the plate map's columns; `None` in a manifest that lacks the field.
    #[serde(default)]
    pub map_columns: Option<Vec<String>>,
    /// For each phenotype, the settings that chose its cells. A phenotype that is not listed used those in `settings`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scored_with: BTreeMap<String, serde_json::Value>,
    /// The warnings of the last `run` command; `score` leaves them as they are.
    pub warnings: Vec<Warning>,
    /// The runs on this folder, the latest last.
    pub runs: Vec<RunRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    Run,
    Score,
}

impl RunKind {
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
    pub command: RunKind,
    pub version: String,
    /// When the run started, in seconds since 1970.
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
    /// When the file was last modified, in seconds since 1970.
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
    /// The time point that the plate's cells have, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_point: Option<String>,
    /// What is left of the plate's cells, since they are gone or cannot be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub originals: Option<Originals>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlateState {
    Done,
    /// The plate is up to date, but its wells stop part of the way through the plate map.
    Partial,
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
        matches!(self, Self::Done | Self::Partial | Self::Stale | Self::Archived)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Partial => "partial",
            Self::Stale => "stale",
            Self::Archived => "archived",
            Self::Failed => "failed",
            Self::Waiting => "waiting",
        }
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
            shelved: Vec::new(),
            parts: Vec::new(),
            intermediates: Vec::new(),
            renamed_columns: None,
            map_columns: None,
            scored_with: BTreeMap::new(),
            warnings: Vec::new(),
            runs: Vec::new(),
        }
    }

    /// Every file of the content store that these results need, the published ones first. No other file is kept.
    pub fn stored_parts(&self) -> impl Iterator<Item = &PartRecord> {
        let originals = self.plates.iter().chain(&self.shelved).flat_map(|plate| &plate.originals);
        self.parts.iter().chain(&self.intermediates).chain(originals.flat_map(Originals::all_parts))
    }

    pub(crate) fn stored_parts_mut(&mut self) -> Vec<&mut PartRecord> {
        let originals = self.plates.iter_mut().chain(&mut self.shelved).flat_map(|plate| &mut plate.originals);
        self.parts
            .iter_mut()
            .chain(&mut self.intermediates)
            .chain(originals.flat_map(Originals::all_parts_mut))
            .collect()
    }

    /// The plates of which anything is stored.
    pub fn stored_plates(&self) -> impl Iterator<Item = &PlateRecord> + Clone {
        self.plates.iter().filter(|plate| plate.state.has_rows()).chain(&self.shelved)
    }

    /// The settings that chose the cells of a `phenotype`.
    pub fn filter_of(&self, phenotype: &str) -> serde_json::Value {
        self.scored_with.get(phenotype).cloned().unwrap_or_else(|| Self::filter_in(&self.settings))
    }

    /// Picks out of `settings` the ones that choose which cells are analysed.
    pub fn filter_in(settings: &serde_json::Value) -> serde_json::Value {
        ["where", "clean-cells", "object"]
            .into_iter()
            .filter_map(|name| Some((name, settings.get(name)?.clone())))
            .collect()
    }

    /// Whether `run` has written these results, and not only `score`.
    pub fn is_of_run(&self) -> bool {
        self.parts.iter().any(|part| part.table == PLATES)
    }

    /// Reads and checks the manifest at `path`. Returns `None` when there is no such file.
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
