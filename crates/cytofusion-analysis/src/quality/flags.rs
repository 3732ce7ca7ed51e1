//! Verdicts about plates, which several stages reach and the table `plate_flags` gathers.

use arrow::array::{RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_store::StoredRows;
use cytofusion_store::tables::{batch, required};
use serde::{Deserialize, Serialize};

pub const PLATE_FLAGS: &str = "plate_flags";

/// Intermediate tables with the columns of `plate_flags`: what the run found of the plates' files, and what the
/// analysis found of their wells.
pub const FILE_FLAGS: &str = "file_flags";
pub(crate) const ASSAY_FLAGS: &str = "assay_flags";

/// What is wrong with a plate, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FlagKind {
    Failed,
    Stale,
    Waiting,
    NoFile,
    NoSignal,
    TurnedRound,
    ReversedControl,
    MissingControl,
    WeakControl,
    UnlikeReplicates,
    FewCells,
    EmptyWells,
    NoWindow,
    UnevenControls,
    EdgeEffect,
    RowEffect,
    ColumnEffect,
}

/// A row of the table `plate_flags`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlateFlag {
    /// The plate's name, or that of a file whose plate is not known.
    pub plate: String,
    pub kind: FlagKind,
    pub message: String,
}

impl PlateFlag {
    pub fn new(plate: &str, kind: FlagKind, message: impl Into<String>) -> Self {
        Self { plate: plate.into(), kind, message: message.into() }
    }

    pub(super) fn all_of(rows: &StoredRows) -> Result<Vec<Self>> {
        let plates = rows.texts("plate")?;
        let kinds = rows.texts("kind")?;
        let messages = rows.texts("message")?;
        let read = |row: usize| {
            let kind = serde_json::from_value(kinds.value(row).into()).map_err(cytofusion_core::Error::internal)?;
            Ok(Self::new(plates.value(row), kind, messages.value(row)))
        };
        (0..rows.batch.num_rows()).map(read).collect()
    }
}

pub fn flag_table(flags: &[PlateFlag]) -> Result<RecordBatch> {
    let kind = |flag: &PlateFlag| serde_json::json!(flag.kind).as_str().unwrap_or_default().to_owned();
    batch([
        required("plate", StringArray::from_iter_values(flags.iter().map(|flag| &flag.plate))),
        required("kind", StringArray::from_iter_values(flags.iter().map(kind))),
        required("message", StringArray::from_iter_values(flags.iter().map(|flag| &flag.message))),
    ])
}
