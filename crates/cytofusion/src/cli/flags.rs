//! Flags that are made from the library's declarations of settings.

use std::ffi::OsStr;
use std::marker::PhantomData;

use crate::Result;
use crate::settings::{Choice, Given, Group, Json, Scalar, Setting, Settings, Shape};
use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

/// The flags that were given for the settings `T`, as they were typed.
///
/// Where a file may have set a switch, `OVER_A_FILE` lets its flag take a value that turns it off again.
pub struct Flags<T, const OVER_A_FILE: bool = false> {
    given: Vec<(String, Vec<Given>)>,
    settings: PhantomData<T>,
}

impl<T: Settings, const OVER_A_FILE: bool> Flags<T, OVER_A_FILE> {
    /// The defaults, with these flags over them.
    pub fn settings(&self) -> Result<T> {
        let mut settings = T::default();
        self.apply(&mut settings).map(|()| settings)
    }

    /// Applies every valid flag to `settings`, and returns the error of the first invalid one.
    pub fn apply(&self, settings: &mut T) -> Result<()> {
        let outcomes: Vec<Result<()>> = self.given.iter().map(|(name, values)| settings.set(name, values)).collect();
        outcomes.into_iter().collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.given.iter().map(|(name, _)| name.as_str())
    }

    fn flag(setting: &Setting<T>) -> Arg {
        let declaration = &setting.declaration;
        let help = match (setting.get)(&T::default()) {
            Json::String(default) if !default.is_empty() => format!("{} [default: {default}]", setting.help),
            Json::Number(default) => format!("{} [default: {default}]", setting.help),
            _ => setting.help.into(),
        };
        let flag = Arg::new(setting.name())
            .long(setting.name())
            .short(declaration.short)
            .aliases(declaration.aliases)
            .value_name(declaration.value_name)
            .help(help)
            .help_heading(setting.group.heading())
            .hide_short_help(setting.group != Group::Own && !declaration.is_common)
            .required(declaration.is_required)
            .conflicts_with_all(declaration.replaces)
            .value_parser(AsTyped(setting.choices));
        match setting.shape {
            Shape::One => flag,
            Shape::Many => flag.action(ArgAction::Append),
            Shape::Switch if OVER_A_FILE => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
            Shape::Switch => flag.value_name(None).num_args(0).default_missing_value("true"),
        }
    }
}

fn with_flags<T: Settings>() -> impl Iterator<Item = Setting<T>> {
    T::declared().into_iter().filter(|setting| !setting.declaration.has_no_flag)
}

impl<T: Settings, const OVER_A_FILE: bool> Args for Flags<T, OVER_A_FILE> {
    fn augment_args(command: Command) -> Command {
        command.args(with_flags().map(|setting| Self::flag(&setting)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: Settings, const OVER_A_FILE: bool> FromArgMatches for Flags<T, OVER_A_FILE> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = |setting: Setting<T>| Some((setting.name(), matches.get_many(&setting.name())?.cloned().collect()));
        Ok(Self { given: with_flags().filter_map(typed).collect(), settings: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// Leaves the parsing to the library, and gives the help and the shell the words that a setting can be.
#[derive(Clone)]
struct AsTyped(&'static [Choice]);

impl TypedValueParser for AsTyped {
    type Value = Given;

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, text: &OsStr) -> Result<Given, clap::Error> {
        Ok(Given::Text(text.into()))
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let words = self.0.iter().map(|choice| PossibleValue::new(choice.name).help(choice.help));
        (!self.0.is_empty()).then(|| Box::new(words) as _)
    }
}

/// Parses the value of a flag that only the command line has, as a setting of its type is parsed.
pub fn scalar<T: Scalar>(text: &str) -> Result<T, String> {
    T::parse(text.as_ref())
}
