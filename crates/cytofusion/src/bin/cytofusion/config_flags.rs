//! The flags of a [`Config`], over the file of `--config`.

use std::path::PathBuf;

use clap::{Arg, Args};
use cytofusion::settings::{Operation, Settings};
use cytofusion::{Config, Input, Result};

use crate::flags::Flags;
use crate::messages;

#[derive(Args)]
pub struct ConfigFlags {
    /// A TOML file in which every flag is a key. Flags win; paths are relative to the file
    #[arg(id = "config", long = "config", value_name = "FILE")]
    pub file: Option<PathBuf>,

    #[command(flatten)]
    flags: Flags<Config, true>,
}

/// Hides the settings that mean nothing to `operation`, which `main` then refuses.
pub fn only_for(operation: Operation) -> impl Fn(Arg) -> Arg {
    let others = Config::declared()
        .into_iter()
        .filter(|setting| !setting.applies_to(operation) && !setting.declaration.has_no_flag);
    let others: Vec<String> = others.map(|setting| setting.name()).collect();
    move |flag| {
        let is_other = others.iter().any(|name| flag.get_id() == name.as_str());
        flag.hide(is_other)
    }
}

impl ConfigFlags {
    /// The file's settings, with the flags and any `cells` over them.
    pub fn config(&self, cells: &[PathBuf]) -> Result<Config> {
        let (config, outcome) = self.sound_part(cells);
        outcome.map(|()| config)
    }

    /// Like [`Self::config`], but a fault leaves the other settings, which say how and where to report it.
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

    /// Whether any flag is about cells or wells, and so comes too late for results.
    pub fn describes_inputs(&self) -> bool {
        self.flags.names().any(|name| !["threads", "memory-limit", "treatment"].contains(&name))
    }
}
