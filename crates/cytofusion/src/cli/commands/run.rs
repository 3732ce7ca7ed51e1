//! `cytofusion run`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use cytofusion_core::first_few;

use crate::cli::config_flags::ConfigFlags;
use crate::cli::status::Status;
use crate::cli::{messages, output, summary};
use crate::{Context, Error, Result};

/// Compare every well with the negative controls, call hits, and write the result tables
#[derive(Args)]
#[command(
    after_help = "Example:\n  cytofusion run plates/ --platemap map.csv --controls \"compound = 'DMSO'\" --out results"
)]
pub struct RunArgs {
    /// Tables of cells or of wells, exports or databases: files, folders, globs or s3:// URLs
    cells: Vec<PathBuf>,

    /// The folder or s3:// URL for the results. Only what has changed since its last run is done again
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl RunArgs {
    pub fn execute(self) -> Result<Status> {
        let started = Instant::now();
        super::scheduled::carry_out(&self.settings, &self.cells, self.out, Context::run, |summary, config| {
            messages::warnings(&summary.warnings);
            messages::errors(&summary.failures);
            messages::waiting(&summary.waiting);
            if !summary.stale.is_empty() {
                messages::note(format!("keeping earlier rows, marked stale: {}", first_few(&summary.stale)));
            }
            match summary.plates {
                0 if summary.failures.is_empty() && !summary.waiting.is_empty() => return Ok(Status::Done),
                0 => return Err(Error::failed("no plate could be analysed")),
                _ => output::report(&summary::of_run(summary, config, started.elapsed())?),
            }
            Ok(if summary.failures.is_empty() { Status::Done } else { Status::PartlyDone })
        })
    }
}
