//! `cytofusion score`.

use std::path::PathBuf;

use crate::settings::Command;
use crate::{Context, Result};
use clap::Args;

use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::status::Status;
use crate::cli::{messages, output, summary};

/// Classify every cell by some rules, and score each well and treatment for enrichment
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Score),
    after_help = "Example:\n  cytofusion score plates/ --rules mitotic.txt --platemap map.csv --treatment gene --out results"
)]
pub struct ScoreArgs {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    /// The folder for the results, which may hold those of `run`
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl ScoreArgs {
    pub fn execute(self) -> Result<Status> {
        super::scheduled::carry_out(&self.settings, &self.cells, self.out, Context::score, |summary, config| {
            let out = config.require_out()?;
            let is_by_well = config.treatment.is_empty();
            messages::warnings(&summary.warnings);
            messages::errors(&summary.failures);
            messages::waiting(&summary.waiting);
            let mut lines = summary::of_phenotypes(summary);
            lines.push(format!("The tables enrichment and treatment_enrichment are in {}", out.display()));
            lines.extend(is_by_well.then(|| "Without --treatment, each well stands alone in both".into()));
            output::report(&lines);
            Ok(if summary.failures.is_empty() { Status::Done } else { Status::PartlyDone })
        })
    }
}
