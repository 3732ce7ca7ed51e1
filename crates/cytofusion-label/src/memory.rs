//! What the page remembers from one start to the next, in a hidden file beside the labels.

use std::collections::BTreeMap;
use std::path::Path;

use cytofusion_analysis::phenotypes::class_key;
use cytofusion_core::storage::replace_file;
use cytofusion_core::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::label_store::beside;

const KIND: &str = "page.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    /// The names of the classes, in the order of the page's keyboard keys.
    pub classes: Vec<String>,
    /// What became of each class that is no more, by its [`class_key`]: its new name, or `None` if it was removed. The
    /// command that starts the page may still name it.
    pub retired: BTreeMap<String, Option<String>>,
    /// The page's own record of colours, contrast and width.
    pub display: Value,
    /// The rules of the last training, and how they did on held-out cells.
    pub rules: Vec<String>,
    pub validation: Value,
}

impl Memory {
    /// Nothing here is the user's work, so a file that cannot be read counts as none.
    pub fn read(labels: &Path) -> Self {
        std::fs::read(beside(labels, KIND))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// The present name of `class`; `None` if it was removed.
    pub fn present_name<'a>(&'a self, class: &'a str) -> Option<&'a str> {
        self.retired.get(&class_key(class)).map_or(Some(class), Option::as_deref)
    }

    /// Notes that `class` is now called `successor`, or has been removed.
    pub fn retire(&mut self, class: &str, successor: Option<&str>) {
        for name in self.retired.values_mut().filter(|name| name.as_deref() == Some(class)) {
            *name = successor.map(String::from);
        }
        self.retired.insert(class_key(class), successor.map(String::from));
        if let Some(successor) = successor {
            self.retired.remove(&class_key(successor));
        }
    }

    pub fn save(&self, labels: &Path) -> Result<()> {
        let path = beside(labels, KIND);
        replace_file(&path, |file| serde_json::to_writer(file, self).map_err(|error| Error::cannot_write(&path, error)))
    }
}
