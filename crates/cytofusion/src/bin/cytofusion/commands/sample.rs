//! `cytofusion sample`.

use std::path::PathBuf;

use clap::Args;
use cytofusion::settings::Operation;
use cytofusion::{Context, Result, SampleOptions};

use crate::config_flags::{ConfigFlags, only_for};
use crate::flags::Flags;
use crate::output::FormatFlag;
use crate::status::Status;
use crate::{messages, output};

/// Draw cells to label: at random, the most unusual, of a predicted class, or the most uncertain
#[derive(Args)]
#[command(
    mut_args = only_for(Operation::Sample),
    after_help = "Example:\n  cytofusion sample plates/ --rules mitotic.txt --predicted positive --labels labels.csv --format csv"
)]
pub struct Sample {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    #[command(flatten)]
    options: Flags<SampleOptions>,

    #[command(flatten)]
    output: FormatFlag,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl Sample {
    pub fn execute(self) -> Result<Status> {
        let (options, mut config) = (self.options.settings()?, self.settings.config(&self.cells)?);
        // A configuration's rules are for its runs, and a random draw needs none.
        if options.predicted.is_none() && !options.uncertain && !self.settings.has("rules") {
            config.rules.clear();
        }
        let sample = Context::new(config)?.sample(&options)?;
        messages::warnings(&sample.warnings);
        output::print(sample.rows, self.output.format).map(|()| Status::Done)
    }
}
