//! `cytofusion sample`.

use std::path::PathBuf;

use crate::settings::Command;
use crate::{Context, Result, SampleOptions};
use clap::Args;

use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::flags::Flags;
use crate::cli::output::FormatFlag;
use crate::cli::status::Status;
use crate::cli::{messages, output};

/// Draw cells to label: at random, the most unusual, of a predicted class, or the most uncertain
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Sample),
    after_help = "Example:\n  cytofusion sample plates/ --rules mitotic.txt --predicted mitotic --labels labels.csv --format csv"
)]
pub struct SampleArgs {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    #[command(flatten)]
    options: Flags<SampleOptions>,

    #[command(flatten)]
    output: FormatFlag,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl SampleArgs {
    pub fn execute(self) -> Result<Status> {
        let options = self.options.settings()?;
        let mut config = self.settings.config(&self.cells)?;
        if !options.needs_rules() && !self.settings.has("rules") {
            config.rules.clear();
        }
        let sample = Context::new(config)?.sample(&options)?;
        messages::warnings(&sample.warnings);
        output::print(sample.rows, self.output.format).map(|()| Status::Done)
    }
}
