//! A function's keywords, as the library's settings.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use cytofusion::settings::{Operation, Setting, Settings, Shape};
use cytofusion::{Config, Error, Input, Result};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::table::Table;

/// These say how the command line reports its outcome. A function returns it.
const OF_THE_COMMAND_LINE: [&str; 2] = ["summary", "log-format"];

/// A path or a data frame.
#[derive(FromPyObject)]
pub enum Source {
    Table(String, Py<Table>),
    Path(PathBuf),
}

impl From<&Source> for Input {
    fn from(source: &Source) -> Self {
        match source {
            Source::Table(name, table) => Self::Table { name: name.clone(), batches: table.get().kept() },
            Source::Path(path) => path.into(),
        }
    }
}

/// The arguments of a call. Each setting is a list of texts, as its flag would be given.
#[derive(FromPyObject)]
pub struct Keywords {
    pub sources: Vec<Source>,
    platemap: Option<Source>,
    /// Further tables for SQL.
    pub tables: BTreeMap<String, Py<Table>>,
    settings: BTreeMap<String, Vec<OsString>>,
}

impl Keywords {
    /// The value of an argument that is no declared setting.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.settings.get(name)?.first()?.to_string_lossy().into())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.settings.get(name)?.first()?.into())
    }

    pub fn has(&self, name: &str) -> bool {
        self.settings.contains_key(name)
    }

    /// The names of the settings of [`Config`] that were given.
    pub fn config_names(&self) -> Vec<String> {
        let given = offered::<Config>().map(|setting| setting.name()).filter(|name| self.has(name));
        given.chain(self.platemap.as_ref().map(|_| "platemap".into())).collect()
    }

    pub fn options<T: Settings>(&self) -> Result<T> {
        self.over(T::default())
    }

    /// The file that `config` names, or else `base`, with the keywords over it.
    pub fn config(&self, base: Config) -> Result<Config> {
        let mut config = self.over(self.path("config").map_or(Ok(base), Config::read)?)?;
        if !self.sources.is_empty() {
            config.cells = self.sources.iter().map(Input::from).collect();
        }
        config.platemap = self.platemap.as_ref().map(Input::from).or(config.platemap);
        Ok(config)
    }

    fn over<T: Settings>(&self, mut settings: T) -> Result<T> {
        let is_on = |name: &str| self.settings.get(name).is_some_and(|texts| texts != &["false"]);
        for setting in offered::<T>() {
            let name = setting.name();
            if let Some(other) = setting.declaration.replaces.filter(|other| is_on(other) && is_on(&name)) {
                return Err(
                    Error::usage(format!("--{name} and --{other} exclude each other")).detail("give one of them")
                );
            }
            self.settings.get(&name).map_or(Ok(()), |texts| settings.set(&name, texts))?;
        }
        Ok(settings)
    }
}

fn offered<T: Settings>() -> impl Iterator<Item = Setting<T>> {
    let is_offered = |setting: &Setting<T>| {
        !setting.declaration.has_no_flag && !OF_THE_COMMAND_LINE.contains(&setting.name().as_str())
    };
    T::declared().into_iter().filter(is_offered)
}

/// What Python needs for the signature, the type and the documentation of each setting that `operation` takes.
pub fn describe<T: Settings>(operation: Operation) -> Vec<Value> {
    let defaults = T::default();
    let describe = |setting: Setting<T>| {
        json!({
            "name": setting.name().replace('-', "_"),
            "aliases": setting.declaration.aliases,
            "help": setting.help,
            "default": (setting.get)(&defaults),
            "value_name": setting.declaration.value_name,
            "is_list": setting.shape == Shape::Many,
            "choices": setting.choices.iter().map(|choice| choice.name).collect::<Vec<_>>(),
        })
    };
    offered::<T>().filter(|setting| setting.applies_to(operation)).map(describe).collect()
}
