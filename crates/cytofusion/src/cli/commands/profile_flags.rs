//! What the commands on profiles share.

use std::path::PathBuf;

use clap::Args;

use crate::cli::config_flags::ConfigFlags;
use crate::cli::messages;
use crate::cli::progress::with_bar;
use crate::{Account, Context, Error, Result, Results};

/// The heading of the flags that results would refuse.
pub const FOR_TABLES_OF_WELLS: &str = "For tables of wells, in place of results";

#[derive(Args)]
pub struct WellSources {
    /// The folder that `run` wrote; or tables with a row for each well, with --platemap and --controls
    #[arg(value_name = "RESULTS")]
    sources: Vec<PathBuf>,
}

impl WellSources {
    /// Does `work` with the settings of `flags`, and with the results unless the sources are tables of wells.
    pub fn work<T>(
        &self,
        flags: &ConfigFlags,
        work: impl FnOnce(&Context, Option<&Results>) -> Result<T>,
    ) -> Result<T> {
        let no_results =
            || Error::usage("no results were named").detail("give the --out folder of a run, or its --config");
        let folder = match self.sources.as_slice() {
            [] => flags.config(&[])?.out.ok_or_else(no_results)?,
            [folder] if Results::exist_in(folder) => folder.clone(),
            tables => return with_bar(flags.config(tables)?, |context| work(context, None)),
        };
        Results::refuse_settings(flags.names())?;
        with_bar(flags.config(&[])?, |context| work(context, Some(&context.results_in(folder)?)))
    }
}

/// Says on standard error what was done to the wells and the columns.
pub fn tell(account: &Account) {
    messages::warnings(&account.warnings);
    account.notes.iter().for_each(messages::note);
}
