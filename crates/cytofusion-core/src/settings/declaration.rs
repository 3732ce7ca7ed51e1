//! What is said of one setting.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde_json::Value;

use super::value::{Choice, Shape};
use crate::error::Result;

/// The kinds of work that take different settings. `inspect` takes those of a run, `evaluate` those of
/// profiles, and `label` those of training.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the command of that name")]
pub enum Operation {
    Run,
    Import,
    Sql,
    Serve,
    Profiles,
    Sample,
    Train,
    Score,
}

/// What the type and the documentation of a setting do not say. Start with [`value`] or [`switch`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Declaration {
    /// What stands for its value in the help.
    pub value_name: &'static str,
    /// Its name, if that is not its field's.
    pub name: Option<&'static str>,
    /// Other names that its flag has.
    pub aliases: &'static [&'static str],
    /// Its flag of one letter.
    pub short: Option<char>,
    /// The numbers that it may be.
    pub range: Option<RangeInclusive<f64>>,
    /// The operations that take it, besides a run.
    pub operations: &'static [Operation],
    /// A setting that it takes the place of: giving this one as a flag clears that one.
    pub replaces: Option<&'static str>,
    /// Whether it has no default.
    pub is_required: bool,
    /// Whether one text may list several values, with commas between.
    pub has_commas: bool,
    /// Whether each front end has its own way to give it, so that it gets no flag.
    pub has_no_flag: bool,
    /// Whether it only says how and where the work is done, so that results do not record it.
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

#[allow(missing_docs, reason = "each sets one documented field")]
impl Declaration {
    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    pub fn range(self, range: RangeInclusive<f64>) -> Self {
        Self { range: Some(range), ..self }
    }

    pub fn also_for(self, operations: &'static [Operation]) -> Self {
        Self { operations, ..self }
    }

    pub fn replaces(self, other: &'static str) -> Self {
        Self { replaces: Some(other), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn with_commas(self) -> Self {
        Self { has_commas: true, ..self }
    }

    pub fn without_flag(self) -> Self {
        Self { has_no_flag: true, ..self }
    }

    pub fn unrecorded(self) -> Self {
        Self { is_unrecorded: true, ..self }
    }
}

/// One field of the settings `T`, as [`settings!`](crate::settings!) describes it.
pub struct Setting<T> {
    /// The name of its field.
    pub field: &'static str,
    /// Its documentation.
    pub help: &'static str,
    /// How many values it takes.
    pub shape: Shape,
    /// The words that it can be; empty if it is not one of a few.
    pub choices: &'static [Choice],
    /// The rest of its declaration.
    pub declaration: Declaration,
    /// Its value.
    pub get: fn(&T) -> Value,
    /// Parses texts into it.
    pub parse: fn(&mut T, &[OsString]) -> Result<(), String>,
    /// Gives it its default.
    pub reset: fn(&mut T),
    /// The paths in it.
    pub paths: fn(&mut T) -> Vec<&mut PathBuf>,
}

impl<T> Setting<T> {
    /// Its key in a file, and its flag without the dashes.
    pub fn name(&self) -> String {
        self.declaration.name.unwrap_or(self.field).replace('_', "-")
    }

    /// Whether it means anything to `operation`.
    pub fn applies_to(&self, operation: Operation) -> bool {
        operation == Operation::Run || self.declaration.operations.contains(&operation)
    }

    /// Gives it the value that `texts` spell. The error says what to write instead.
    pub fn set(&self, settings: &mut T, texts: &[OsString]) -> Result<(), String> {
        if self.declaration.has_commas {
            let lists: Vec<_> = texts.iter().map(|text| text.to_string_lossy()).collect();
            let items = lists.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty());
            (self.parse)(settings, &items.map(OsString::from).collect::<Vec<_>>())?;
        } else {
            (self.parse)(settings, texts)?;
        }
        self.check(settings)
    }

    /// Refuses a number that is out of its range.
    pub fn check(&self, settings: &T) -> Result<(), String> {
        match &self.declaration.range {
            Some(range) if !(self.get)(settings).as_f64().is_some_and(|number| range.contains(&number)) => {
                Err(format!("write a number from {} to {}", range.start(), range.end()))
            }
            _ => Ok(()),
        }
    }
}
