//! `cytofusion curves`.

use clap::Args;

use super::profile_flags::{FOR_TABLES_OF_WELLS, WellSources};
use crate::cli::config_flags::{ConfigFlags, on_results_for};
use crate::cli::messages;
use crate::cli::output::{self, FormatFlag};
use crate::cli::status::Status;
use crate::settings::Command;
use crate::{Context, Result};

/// Fit dose–response curves to a table with a row for each well, or print those of results. For cells, give --dose to
/// `run`
#[derive(Args)]
#[command(
    mut_args = on_results_for(Command::Curves, FOR_TABLES_OF_WELLS),
    after_help = "Example:\n  cytofusion curves wells.csv --controls \"compound = 'DMSO'\" --treatment compound \\\n    --dose concentration"
)]
pub struct CurvesArgs {
    #[command(flatten)]
    sources: WellSources,
    /// Print each dose's wells and fitted value, in place of the curves
    #[arg(long)]
    points: bool,
    #[command(flatten)]
    output: FormatFlag,
    #[command(flatten)]
    settings: ConfigFlags,
}

impl CurvesArgs {
    pub fn execute(self) -> Result<Status> {
        let found = self.sources.work(&self.settings, Context::curves)?;
        messages::warnings(&found.warnings);
        output::print(if self.points { found.points } else { found.curves }, self.output.format).map(|()| Status::Done)
    }
}
