//! What `profiles` and `evaluate` share.

use std::path::PathBuf;

use clap::Args;
use cytofusion::{Config, Error, Result, Results, Scaling};

use crate::config_flags::ConfigFlags;
use crate::flags::Flags;

#[derive(Args)]
pub struct ProfileFlags {
    /// The folder that `run` wrote; or tables with a row for each well, with --platemap and --controls
    #[arg(value_name = "RESULTS")]
    sources: Vec<PathBuf>,

    #[command(flatten)]
    pub scaling: Flags<Scaling>,
}

impl ProfileFlags {
    /// The settings, and the folder of the results if the sources are not tables of wells.
    pub fn resolve(&self, flags: &ConfigFlags) -> Result<(Config, Option<PathBuf>)> {
        let results = match self.sources.as_slice() {
            [] => Some(flags.config(&[])?.out.ok_or_else(|| {
                Error::usage("no results were named").detail("give the --out folder of a run, or its --config")
            })?),
            [folder] if Results::exist_in(folder) => Some(folder.clone()),
            sources => return Ok((flags.config(sources)?, None)),
        };
        if flags.describes_inputs() {
            return Err(Error::usage("results already have their plate map, controls and features")
                .detail("leave those flags out, or run again with them"));
        }
        Ok((flags.config(&[])?, results))
    }
}
