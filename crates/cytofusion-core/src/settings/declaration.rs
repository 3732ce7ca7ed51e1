//! The declaration of one setting.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde_json::Value;

use super::given::{Given, ValueType};
use super::group::{Command, Group};
use super::value::{Choice, Shape};
use crate::error::Result;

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
    /// The commands that take the setting, if they are not those of its group.
    pub commands: Option<&'static [Command]>,
    /// Whether most uses need the setting, so that the short help shows it.
    pub is_common: bool,
    /// Whether the setting still acts where a command is given results, and not the files that they were made from.
    pub acts_on_results: bool,
    /// Whether each value is a name and a text, with a colon between.
    pub has_names: bool,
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

    /// Gives the setting to these `commands`, in place of those of its group.
    pub fn taken_by(self, commands: &'static [Command]) -> Self {
        Self { commands: Some(commands), ..self }
    }

    /// Shows the setting in the short help.
    pub fn common(self) -> Self {
        Self { is_common: true, ..self }
    }

    /// Lets the setting be given with results too.
    pub fn on_results(self) -> Self {
        Self { acts_on_results: true, ..self }
    }

    /// Marks each value as a name and a text, which Python may give as a dictionary.
    pub fn with_names(self) -> Self {
        Self { has_names: true, ..self }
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
    /// What the setting is about.
    pub group: Group,
    /// How many values the setting takes.
    pub shape: Shape,
    /// The types that each of the setting's values may be given as.
    pub types: &'static [ValueType],
    /// The words that the setting can be; empty if it is not a choice among a few.
    pub choices: &'static [Choice],
    /// The rest of the setting's declaration.
    pub declaration: Declaration,
    /// Returns the field's value as JSON.
    pub get: fn(&T) -> Value,
    /// Puts the given values in the field. The error says what to write instead.
    pub assign: fn(&mut T, &[Given]) -> Result<(), String>,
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

    /// Whether `command` takes this setting.
    pub fn acts_on(&self, command: Command) -> bool {
        match self.declaration.commands {
            Some(commands) => commands.contains(&command),
            None => self.group.acts_on(command),
        }
    }

    /// Gives this setting its `values`. The error says what to write instead.
    pub fn set(&self, settings: &mut T, values: &[Given]) -> Result<(), String> {
        if self.declaration.has_commas {
            (self.assign)(settings, &split_at_commas(values))?;
        } else {
            (self.assign)(settings, values)?;
        }
        let Some(range) = self.declaration.range.as_ref().filter(|_| !values.is_empty()) else { return Ok(()) };
        match (self.get)(settings).as_f64() {
            Some(number) if range.contains(&number) => Ok(()),
            _ => Err(format!("write a number from {} to {}", range.start(), range.end())),
        }
    }
}

fn split_at_commas(lists: &[Given]) -> Vec<Given> {
    let mut items = Vec::new();
    for list in lists.iter().map(Given::to_string) {
        items.extend(list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Given::from));
    }
    items
}
