//! `cytofusion inspect`.

use std::path::PathBuf;

use crate::{Context, Inspection, Result, aligned};
use clap::Args;
use cytofusion_core::{counted, first_few};

use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::output;
use crate::cli::progress::with_bar;
use crate::cli::status::Status;
use crate::settings::Command;

/// Show what `run` would see and what would spoil it, without running
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Inspect),
    after_help = "Example:\n  cytofusion inspect plates/ --platemap map.csv"
)]
pub struct InspectArgs {
    /// Tables of cells or of wells, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl InspectArgs {
    pub fn execute(self) -> Result<Status> {
        let config = self.settings.config(&self.cells)?;
        let has_controls = config.controls.is_some();
        let inspection = with_bar(config, Context::inspect)?;
        let status = if inspection.unreadable_sources == 0 { Status::Done } else { Status::PartlyDone };
        output::report(&describe(inspection, has_controls)?);
        Ok(status)
    }
}

/// What matters most comes last, where a terminal leaves it in sight.
fn describe(inspection: Inspection, has_controls: bool) -> Result<Vec<String>> {
    let summary = format!(
        "{} ({}): {}, {}, {}, {}",
        counted(inspection.sources, "source"),
        first_few(&inspection.stats.formats),
        counted(inspection.plates.num_rows(), "plate"),
        counted(inspection.wells, "well"),
        counted(inspection.cells, "cell"),
        counted(inspection.features, "feature"),
    );
    let mut lines = vec![aligned(&[inspection.columns])?, aligned(&[inspection.plates])?, summary];
    lines.extend(inspection.stats.describe_objects());
    if !inspection.possible_controls.is_empty() {
        lines.push("\nConditions that could be given to --controls:".into());
        lines.extend(
            inspection
                .possible_controls
                .iter()
                .map(|(condition, wells)| format!("  {condition}    ({})", counted(wells, "well"))),
        );
    } else if !has_controls {
        lines.push("\nNo column tells controls from other wells: add --platemap, or list wells, as in --controls \"well IN ('A01', 'B01')\"".into());
    }
    lines.push(match inspection.problems.len() {
        0 => "\nNo problems found".into(),
        count => format!("\n{}:", counted(count, "problem")),
    });
    lines.extend(inspection.problems.iter().map(|problem| format!("- {problem}")));
    Ok(lines)
}
