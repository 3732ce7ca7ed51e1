use std::path::PathBuf;

use clap::Args;
use cytofusion_engine::{Error, Progress, Result};
use cytofusion_screen::{counted, first_few};

use crate::progress::Bar;
use crate::settings::{self, Settings};
use crate::{Status, messages, output};

/// Convert exports and databases to Parquet, a file for each plate
#[derive(Args)]
#[command(
    mut_args = settings::only(&[settings::READING]),
    after_help = "Example:\n  cytofusion import plate1.sqlite exports/plate2/ --out cells"
)]
pub struct Import {
    /// CellProfiler CSV or SQLite, Harmony, Columbus, IN Carta or plain tables: files, folders or globs
    sources: Vec<PathBuf>,

    /// The folder for the Parquet files
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,

    #[command(flatten)]
    settings: Settings,
}

impl Import {
    pub fn execute(self) -> Result<Status> {
        let settings = self.settings.with_cells(self.sources)?;
        let (threads, mut inputs) = (settings.threads(), settings.analysis()?.inputs);
        inputs.skipped.extend(inputs.platemap.take());
        let bar = Bar::new();
        bar.start("reading the sources", None);
        let progress =
            |done, plates: usize| if done == 0 { bar.start("writing", Some(plates as u64)) } else { bar.advance(1) };
        let outcome = super::on_threads(threads, |_| cytofusion_screen::import(&inputs, &self.out, &progress));
        bar.clear();
        let import = outcome?;

        messages::warnings(&import.warnings);
        messages::errors(&import.failures);
        if import.files.is_empty() {
            return Err(Error::failed("no plate was imported"));
        }
        let account = &import.account;
        let mut lines = vec![format!(
            "Imported {} ({}): {} read, {} written, {} orphaned",
            counted(import.sources, "source"),
            first_few(&account.formats),
            counted(account.cells_read, "cell"),
            counted(import.cells_written, "cell"),
            counted(account.orphaned, "cell"),
        )];
        lines.extend(account.describe_objects());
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
