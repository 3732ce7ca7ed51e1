//! A function's keywords, as the library's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cytofusion::settings::{Command, Given, Group, Setting, Settings, Shape};
use cytofusion::{Config, Error, Input, Result};
use pyo3::prelude::*;
use serde_json::{Number, Value, json};

use crate::table::PyTable;

/// The settings that only say how the command line reports its outcome. A Python function returns its outcome, and so
/// does not take them.
const OF_THE_COMMAND_LINE: [&str; 2] = ["summary", "log-format"];

/// A path or a data frame.
#[derive(FromPyObject)]
pub enum PathOrFrame {
    Table(String, Py<PyTable>),
    Path(PathBuf),
}

impl From<&PathOrFrame> for Input {
    fn from(source: &PathOrFrame) -> Self {
        match source {
            PathOrFrame::Table(name, table) => Self::Table { name: name.clone(), batches: table.get().kept() },
            PathOrFrame::Path(path) => path.into(),
        }
    }
}

/// One value of a setting. The first variant that fits is taken, so their order matters: NumPy's texts would pass for
/// numbers, and integers for floats.
#[derive(FromPyObject)]
enum KeywordValue {
    Text(PathBuf),
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    /// An item of a dictionary of formulas.
    Named(String, String),
}

impl From<&KeywordValue> for Given {
    fn from(value: &KeywordValue) -> Self {
        match value {
            KeywordValue::Bool(is_on) => Self::Bool(*is_on),
            KeywordValue::Unsigned(number) => Self::Number((*number).into()),
            KeywordValue::Signed(number) => Self::Number((*number).into()),
            KeywordValue::Float(number) => {
                Number::from_f64(*number).map_or_else(|| Self::Text(number.to_string().into()), Self::Number)
            }
            KeywordValue::Text(text) => Self::Text(text.into()),
            KeywordValue::Named(name, formula) => Self::Text(format!("{name}: {formula}").into()),
        }
    }
}

/// The arguments that a function names itself, and that are no declared settings.
#[derive(FromPyObject)]
pub struct Arguments {
    pub config: Option<PathBuf>,
    pub out: Option<PathBuf>,
    /// Where results go if nothing else names a folder.
    pub temporary: Option<PathBuf>,
    /// The folder of results to open.
    pub results: Option<PathBuf>,
    pub query: Option<String>,
    /// The one table to export.
    pub table: Option<String>,
    /// The condition that treatments must meet for their wells to be exported.
    pub pick: Option<String>,
    /// Whether an export is of single cells.
    pub of_cells: bool,
    /// Whether the exported cells are returned as well as written.
    pub read_back: bool,
    /// Whether an evaluation also leaves out each class in turn.
    pub left_out: bool,
}

/// All that a call was given.
#[derive(FromPyObject)]
pub struct Keywords {
    pub sources: Vec<PathOrFrame>,
    platemap: Option<PathOrFrame>,
    /// Further tables for SQL.
    pub tables: BTreeMap<String, Py<PyTable>>,
    settings: BTreeMap<String, Vec<KeywordValue>>,
    pub arguments: Arguments,
}

impl Keywords {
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
        let mut config = self.over(self.arguments.config.as_ref().map_or(Ok(base), Config::read)?)?;
        if !self.sources.is_empty() {
            config.cells = self.sources.iter().map(Input::from).collect();
        }
        config.platemap = self.platemap.as_ref().map(Input::from).or(config.platemap);
        Ok(config)
    }

    fn over<T: Settings>(&self, mut settings: T) -> Result<T> {
        let is_on = |name: &str| {
            self.settings.get(name).is_some_and(|values| !matches!(values[..], [KeywordValue::Bool(false)]))
        };
        for setting in offered::<T>() {
            let name = setting.name();
            if let Some(other) = setting.declaration.replaces.filter(|other| is_on(other) && is_on(&name)) {
                return Err(
                    Error::usage(format!("--{name} and --{other} exclude each other")).detail("give one of them")
                );
            }
            if let Some(values) = self.settings.get(&name) {
                settings.set(&name, &values.iter().map(Given::from).collect::<Vec<_>>())?;
            }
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

/// What Python needs for the signature, the type and the documentation of each setting that `command` takes.
pub fn describe<T: Settings>(command: Command) -> Vec<Value> {
    let defaults = T::default();
    let describe = |setting: Setting<T>| {
        json!({
            "name": setting.name().replace('-', "_"),
            "aliases": setting.declaration.aliases,
            "help": setting.help,
            "default": (setting.get)(&defaults),
            "types": setting.types,
            "has_names": setting.declaration.has_names,
            "acts_on_results": matches!(setting.group, Group::Own | Group::Profiles) || setting.declaration.acts_on_results,
            "is_list": setting.shape == Shape::Many,
            "choices": setting.choices.iter().map(|choice| choice.name).collect::<Vec<_>>(),
        })
    };
    offered::<T>().filter(|setting| setting.acts_on(command)).map(describe).collect()
}
