//! What the page remembers from one start to the next, in a hidden file beside the labels.

use std::path::{Path, PathBuf};

use cytofusion_core::storage::replace_file;
use cytofusion_core::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// The names of the classes, in the order of the page's keyboard keys.
    pub classes: Vec<String>,
    /// The page's own record of colours, contrast and width.
    pub display: Value,
    /// The rules of the last training, and how they did on held-out cells.
    pub rules: Vec<String>,
    pub validation: Value,
}

fn path(labels: &Path) -> PathBuf {
    labels.with_file_name(format!(".{}.page.json", labels.file_name().unwrap_or_default().display()))
}

impl Memory {
    /// Nothing here is the user's work, so a file that cannot be read counts as none.
    pub fn read(labels: &Path) -> Self {
        std::fs::read(path(labels)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn save(&self, labels: &Path) -> Result<()> {
        let path = path(labels);
        replace_file(&path, |file| serde_json::to_writer(file, self).map_err(|error| Error::cannot_write(&path, error)))
    }
}
