//! A [`Config`] as a TOML file holds it, and as results record it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use toml::Spanned;

use super::Config;
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::storage::anchored;
use crate::text::read_text;

impl Config {
    /// Reads a TOML file in which each setting is a key. Relative paths start from the file's folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path)?;
        let refuse = |at: usize, cause: &str| {
            let line = text[..at].matches('\n').count();
            Error::usage(format!("cannot use line {} of {}", line + 1, path.display()))
                .detail(text.lines().nth(line).unwrap_or_default())
                .detail(cause)
                .detail("each flag is a key, as in: bins = 5, or platemap = 'maps/plates.csv'")
        };
        let keys: BTreeMap<Spanned<String>, Value> = toml::from_str(&text)
            .map_err(|error| refuse(error.span().map_or(0, |span| span.start), error.message()).with_source(error))?;

        let mut config = Self::default();
        let mut seen = HashSet::new();
        for (key, value) in &keys {
            if !seen.insert(key.get_ref().replace('_', "-")) {
                return Err(refuse(key.span().start, "that key is given twice"));
            }
            config.set_from_json(key.get_ref(), value).map_err(|cause| refuse(key.span().start, &cause))?;
        }
        config.anchor(path.parent().unwrap_or(Path::new("")));
        Ok(config)
    }

    /// Makes each relative path in the settings start from `folder`. Absolute paths and URLs stay as they are.
    pub fn anchor(&mut self, folder: &Path) {
        // In a glob, brackets in the folder's own name must not be a pattern.
        let escaped = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
        for setting in Self::declared() {
            for path in (setting.paths)(self) {
                let may_be_glob = setting.field == "cells" && !folder.join(&path).exists();
                let is_glob = may_be_glob && path.to_string_lossy().contains(['*', '?', '[']);
                *path = anchored(if is_glob { &escaped } else { folder }, path);
            }
        }
    }

    /// The settings as the manifest records them: the cells as they were typed, and other paths in full.
    pub fn recorded(&self) -> Value {
        let mut config = self.clone();
        for setting in Self::declared().iter().filter(|setting| setting.field != "cells") {
            for path in (setting.paths)(&mut config) {
                *path = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
            }
        }
        config.to_json()
    }
}
