//! `cytofusion import`.

use std::path::PathBuf;

use crate::settings::Command;
use crate::{Error, Result};
use clap::Args;
use cytofusion_core::{counted, first_few};

use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::progress::with_bar;
use crate::cli::status::Status;
use crate::cli::{messages, output};

/// Convert exports and databases to Parquet, a file for each plate
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Import),
    after_help = "Example:\n  cytofusion import plate1.sqlite exports/plate2/ --out cells"
)]
pub struct ImportArgs {
    /// CellProfiler CSV or SQLite, Harmony, Columbus, IN Carta or plain tables: files, folders or globs
    sources: Vec<PathBuf>,

    /// The folder for the Parquet files
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl ImportArgs {
    pub fn execute(self) -> Result<Status> {
        let import = with_bar(self.settings.config(&self.sources)?, |context| context.import(&self.out))?;

        messages::warnings(&import.warnings);
        messages::errors(&import.failures);
        if import.files.is_empty() {
            return Err(Error::failed("no plate was imported"));
        }
        let stats = &import.stats;
        let mut lines = vec![format!(
            "Imported {} ({}): {} read, {} written, {} orphaned",
            counted(import.sources, "source"),
            first_few(&stats.formats),
            counted(stats.cells_read, "cell"),
            counted(import.cells_written, "cell"),
            counted(stats.orphaned, "cell"),
        )];
        lines.extend(stats.describe_objects());
        lines.push(format!(
            "Wrote {}: {}",
            counted(import.files.len(), "plate"),
            first_few(import.files.iter().map(|path| path.display()))
        ));
        if import.replaced > 0 {
            lines.push(format!("That replaced {} of an earlier import", counted(import.replaced, "file")));
        }
        output::report(&lines);
        Ok(if import.failures.is_empty() { Status::Done } else { Status::PartlyDone })
    }
}
