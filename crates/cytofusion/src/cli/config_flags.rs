//! The flags of a [`Config`], over the file of `--config`.

use std::path::PathBuf;

use crate::settings::{Command, Setting, Settings};
use crate::{Config, Input, Result};
use clap::{Arg, Args};

use crate::cli::flags::Flags;
use crate::cli::messages;

#[derive(Args)]
pub struct ConfigFlags {
    /// A TOML file in which every flag is a key. Flags win; paths are relative to the file
    #[arg(id = "config", long = "config", value_name = "FILE")]
    pub file: Option<PathBuf>,

    #[command(flatten)]
    flags: Flags<Config, true>,
}

/// Hides the settings that do not act on `command`. If one is given, `main` says that it does not apply.
pub fn only_for(command: Command) -> impl Fn(Arg) -> Arg {
    let settings = Config::declared();
    move |flag| match setting_of(&flag, &settings) {
        Some(setting) if !setting.acts_on(command) => flag.hide(true),
        _ => flag,
    }
}

/// Like [`only_for`], for a command that is usually given results. The settings that come too late for results go
/// under a `heading` of their own, which says when they do act.
pub fn on_results_for(command: Command, heading: &'static str) -> impl Fn(Arg) -> Arg {
    let settings = Config::declared();
    move |flag| match setting_of(&flag, &settings) {
        Some(setting) if !setting.acts_on(command) => flag.hide(true),
        Some(setting) if !setting.declaration.acts_on_results => flag.help_heading(heading).hide_short_help(true),
        _ => flag,
    }
}

fn setting_of<'a>(flag: &Arg, settings: &'a [Setting<Config>]) -> Option<&'a Setting<Config>> {
    settings.iter().find(|setting| !setting.declaration.has_no_flag && flag.get_id() == setting.name().as_str())
}

impl ConfigFlags {
    /// The file's settings, with the flags and any `cells` over them.
    pub fn config(&self, cells: &[PathBuf]) -> Result<Config> {
        let (config, outcome) = self.sound_part(cells);
        outcome.map(|()| config)
    }

    /// Like [`Self::config`], but returns the settings that are valid beside any error, since they say how and where to
    /// report it.
    pub fn sound_part(&self, cells: &[PathBuf]) -> (Config, Result<()>) {
        let from_file = self.file.as_ref().map_or(Ok(Config::default()), Config::read);
        let mut config = from_file.clone().unwrap_or_default();
        let applied = self.flags.apply(&mut config);
        if !cells.is_empty() {
            config.cells = cells.iter().map(Input::from).collect();
        }
        messages::use_format(config.log_format);
        (config, from_file.and(applied))
    }

    /// Whether the setting of this name was given as a flag.
    pub fn has(&self, name: &str) -> bool {
        self.flags.names().any(|given| given == name)
    }

    /// The names of the settings that were given as flags.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.flags.names()
    }

    /// Sets the flags over `config`.
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        self.flags.apply(config)
    }
}
