//! The declaration of one setting.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde_json::Value;

use super::value::{Choice, Shape};
use crate::error::Result;

/// The kinds of work that take different settings. The command `inspect` takes those of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// The command `run`, which takes every setting.
    Run,
    /// The command `import`.
    Import,
    /// The command `sql`.
    Sql,
    /// The command `serve`.
    Serve,
    /// The command `export`.
    Export,
    /// The commands `profiles`, `activity`, `similar` and `evaluate`.
    Profiles,
    /// The command `curves`, which takes the settings of `profiles` too.
    Curves,
    /// The command `sample`.
    Sample,
    /// The command `train`.
    Train,
    /// The command `label`, which takes the settings of `train` too.
    Label,
    /// The command `score`.
    Score,
}

/// How a setting is named and given, beyond its type and its help. Start with [`value()`] or [`switch`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Declaration {
    /// The placeholder for the value in the help, such as `FILE`.
    pub value_name: &'static str,
    /// The setting's name, if that is not the name of its field.
    pub name: Option<&'static str>,
    /// Other names for the setting's flag.
    pub aliases: &'static [&'static str],
    /// The setting's flag of one letter.
    pub short: Option<char>,
    /// The numbers that the setting may be.
    pub range: Option<RangeInclusive<f64>>,
    /// The operations that take the setting, besides a run.
    pub operations: &'static [Operation],
    /// The name of a setting that this one excludes: giving this one as a flag clears that one.
    pub replaces: Option<&'static str>,
    /// Whether the setting must be given.
    pub is_required: bool,
    /// Whether one text may list several values, with commas between.
    pub has_commas: bool,
    /// Whether each front end has its own way to give the setting, so that no flag is generated.
    pub has_no_flag: bool,
    /// Whether the setting only says how and where the work is done, so that results do not record it.
    pub is_unrecorded: bool,
}

/// Declares a setting that takes a value, which the help calls `value_name`.
pub fn value(value_name: &'static str) -> Declaration {
    Declaration { value_name, ..Declaration::default() }
}

/// Declares a setting that is on or off.
pub fn switch() -> Declaration {
    value("BOOL")
}

impl Declaration {
    /// Gives the setting another name than that of its field.
    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Gives the setting's flag other names too.
    pub fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Gives the setting a flag of one letter too.
    pub fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    /// Refuses numbers outside `range`.
    pub fn range(self, range: RangeInclusive<f64>) -> Self {
        Self { range: Some(range), ..self }
    }

    /// Lets `operations` take the setting, besides a run.
    pub fn also_for(self, operations: &'static [Operation]) -> Self {
        Self { operations, ..self }
    }

    /// Makes this setting's flag clear the setting named `other`.
    pub fn replaces(self, other: &'static str) -> Self {
        Self { replaces: Some(other), ..self }
    }

    /// Marks the setting as one that must be given.
    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Lets one text list several values, with commas between.
    pub fn with_commas(self) -> Self {
        Self { has_commas: true, ..self }
    }

    /// Generates no flag for the setting.
    pub fn without_flag(self) -> Self {
        Self { has_no_flag: true, ..self }
    }

    /// Keeps the setting out of the manifest.
    pub fn unrecorded(self) -> Self {
        Self { is_unrecorded: true, ..self }
    }
}

/// One field of the settings `T`, as [`settings!`](crate::settings!) describes it.
pub struct Setting<T> {
    /// The name of the field.
    pub field: &'static str,
    /// The field's documentation, which is also the flag's help.
    pub help: &'static str,
    /// How many values the setting takes.
    pub shape: Shape,
    /// The words that the setting can be; empty if it is not a choice among a few.
    pub choices: &'static [Choice],
    /// The rest of the setting's declaration.
    pub declaration: Declaration,
    /// Returns the field's value as JSON.
    pub get: fn(&T) -> Value,
    /// Parses texts into the field. The error says what to write instead.
    pub parse: fn(&mut T, &[OsString]) -> Result<(), String>,
    /// Gives the field its default.
    pub reset: fn(&mut T),
    /// Returns the paths that the field holds.
    pub paths: fn(&mut T) -> Vec<&mut PathBuf>,
}

impl<T> Setting<T> {
    /// The setting's key in a TOML file, which is also its flag without the leading dashes.
    pub fn name(&self) -> String {
        self.declaration.name.unwrap_or(self.field).replace('_', "-")
    }

    /// Whether `operation` takes this setting.
    pub fn applies_to(&self, operation: Operation) -> bool {
        let takes = |operation| self.declaration.operations.contains(&operation);
        operation == Operation::Run
            || takes(operation)
            || (operation == Operation::Curves && takes(Operation::Profiles))
            || (operation == Operation::Label && takes(Operation::Train))
    }

    /// Gives this setting the value that `texts` spell. The error says what to write instead.
    pub fn set(&self, settings: &mut T, texts: &[OsString]) -> Result<(), String> {
        if self.declaration.has_commas {
            let lists: Vec<_> = texts.iter().map(|text| text.to_string_lossy()).collect();
            let items = lists.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty());
            (self.parse)(settings, &items.map(OsString::from).collect::<Vec<_>>())?;
        } else {
            (self.parse)(settings, texts)?;
        }
        match &self.declaration.range {
            Some(range)
                if !texts.is_empty()
                    && !(self.get)(settings).as_f64().is_some_and(|number| range.contains(&number)) =>
            {
                Err(format!("write a number from {} to {}", range.start(), range.end()))
            }
            _ => Ok(()),
        }
    }
}
