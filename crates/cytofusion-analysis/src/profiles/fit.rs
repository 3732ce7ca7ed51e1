//! What was fitted to some profiles, kept so that new plates can be put in the same space.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::Path;

use cytofusion_core::storage::replace_file;
use cytofusion_core::{Error, Result};
use cytofusion_stats::Sphere;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Raise this whenever an older program would misread the file.
const FORMAT: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedFit {
    cytofusion_fit_format: u64,
    /// The settings of the kind and of the preparation, under the names of their flags.
    pub kind: Value,
    pub preparation: Value,
    /// The columns that were kept.
    pub columns: Vec<ColumnFit>,
    /// By the name of each batch, which is empty without `--batch`.
    pub spheres: BTreeMap<String, Sphere>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ColumnFit {
    pub name: String,
    /// The centre and the spread, if one scale serves the whole screen.
    pub scale: Option<[f64; 2]>,
    /// What stands for a missing value.
    pub fill: f64,
    pub is_bounded: bool,
}

impl SavedFit {
    pub fn new(kind: Value, preparation: Value) -> Self {
        Self { cytofusion_fit_format: FORMAT, kind, preparation, ..Self::default() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| Error::cannot_open(path, error))?;
        let not_a_fit = |cause: &dyn std::fmt::Display| {
            Error::cannot_read(path, format!("it is not a whole fit of profiles ({cause})"))
                .detail("name a file that profiles --save-fit wrote")
        };
        let fit: Self = serde_json::from_slice(&bytes).map_err(|error| not_a_fit(&error))?;
        if fit.cytofusion_fit_format > FORMAT {
            let cause = format!("it has format {}, and this program reads up to {FORMAT}", fit.cytofusion_fit_format);
            return Err(Error::cannot_read(path, cause).detail("upgrade cytofusion"));
        }
        let is_whole =
            !fit.columns.is_empty() && fit.spheres.values().all(|sphere| sphere.has_width(fit.columns.len()));
        if is_whole { Ok(fit) } else { Err(not_a_fit(&"its parts have different columns")) }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        replace_file(path, |file| {
            let mut out = BufWriter::new(file);
            let written =
                serde_json::to_writer(&mut out, self).map_err(std::io::Error::from).and_then(|()| out.flush());
            written.map_err(|error| Error::cannot_write(path, error))
        })
    }
}
