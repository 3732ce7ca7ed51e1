//! `cytofusion train`.

use std::path::PathBuf;

use crate::settings::Command;
use crate::{Context, Result, TrainOptions, Trained, aligned};
use clap::Args;
use cytofusion_core::{counted, first_few};
use itertools::Itertools;

use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::flags::Flags;
use crate::cli::status::Status;
use crate::cli::{messages, output};

/// Learn rules for a phenotype from labelled cells
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Train),
    after_help = "Example:\n  cytofusion train plates/ --labels labels.csv --out mitotic.txt"
)]
pub struct TrainArgs {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    #[command(flatten)]
    options: Flags<TrainOptions>,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl TrainArgs {
    pub fn execute(self) -> Result<Status> {
        let options = self.options.settings()?;
        let Trained { training, warnings } = Context::new(self.settings.config(&self.cells)?)?.train(&options)?;
        messages::warnings(&warnings);

        if !training.withheld.is_empty() {
            messages::note(format!("not using {}, which would give the classes away", first_few(&training.withheld)));
        }
        let model = &training.model;

        let mut classes = model
            .classes
            .iter()
            .zip(&training.sizes)
            .map(|(class, &cells)| format!("{class} ({})", counted(cells, "cell")));
        let mut lines = model.rules();
        lines.extend([
            format!("\nThe scores are of {}", classes.join(", ")),
            format!(
                "\nCross-validated, holding out {}:",
                if training.is_by_well { "whole wells" } else { "single cells, as some class is in one well only" }
            ),
            aligned(&[training.accuracy_table()?])?,
            format!(
                "\nHeld-out cells by true class (rows) and predicted class, with {}:",
                counted(model.stumps.len(), "rule")
            ),
            aligned(&[training.confusion_table()?])?,
        ]);
        lines.extend(
            options.out.map(|path| format!("\nSaved to {}; apply it with cytofusion score --rules", path.display())),
        );
        output::report(&lines);
        Ok(Status::Done)
    }
}
