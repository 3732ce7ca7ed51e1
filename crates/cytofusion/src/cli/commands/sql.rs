//! `cytofusion sql`.

use std::io::IsTerminal;
use std::io::stdin;
use std::path::{Path, PathBuf};

use crate::settings::Command;
use crate::{Context, Error, Result, Results, Session};
use clap::Args;
use cytofusion_core::read_text;

use super::prompt;
use crate::cli::config_flags::{ConfigFlags, only_for};
use crate::cli::output::FormatFlag;
use crate::cli::status::Status;
use crate::cli::{messages, output, signals};

/// Query the cells and the result tables in SQL; with no query, start a prompt
#[derive(Args)]
#[command(
    mut_args = only_for(Command::Sql),
    after_help = "Example:\n  cytofusion sql --results results \"SELECT * FROM stability ORDER BY stable_fraction DESC\""
)]
pub struct SqlArgs {
    /// One or more statements
    #[arg(conflicts_with = "file", allow_hyphen_values = true)]
    query: Option<String>,

    /// Read the statements from a file
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,

    /// A file, folder or glob for the table `cells`; may be given several times
    #[arg(long, value_name = "CELLS")]
    cells: Vec<PathBuf>,

    /// The folder that `run` wrote
    #[arg(long, value_name = "FOLDER")]
    results: Option<PathBuf>,

    #[command(flatten)]
    output: FormatFlag,

    #[command(flatten)]
    settings: ConfigFlags,
}

impl SqlArgs {
    pub fn execute(self) -> Result<Status> {
        let context = Context::new(self.settings.config(&self.cells)?)?;
        let script = match (self.query, self.file) {
            (Some(query), _) => Some(query),
            (_, Some(file)) => Some(read_text(&file)?),
            _ if stdin().is_terminal() => None,
            _ => Some(
                std::io::read_to_string(stdin())
                    .map_err(|error| Error::cannot_read(Path::new("standard input"), error))?,
            ),
        };

        // A configured folder has no results before the first run.
        let folder = self.results.or(context.config().out.clone().filter(|out| Results::exist_in(out)));
        let results = folder.map(|folder| context.results_in(folder)).transpose()?;
        let session = context.session(results.as_ref())?;
        remove_spills_at_exit(&session);
        let known = session.warnings();
        messages::warnings(&known);
        match script {
            Some(script) => {
                signals::cancel_on_signal(context.cancellation())?;
                output::print_script(&session, &script, self.output.format)?;
            }
            None => prompt::converse(&session, self.output.format)?,
        }
        messages::warnings(
            &session.warnings().into_iter().filter(|warning| !known.contains(warning)).collect::<Vec<_>>(),
        );
        // The program ends here, and freeing a large screen piece by piece would only delay that.
        std::mem::forget(session);
        Ok(Status::Done)
    }
}

/// A stopped query's tasks may still hold its files when the program ends.
fn remove_spills_at_exit(session: &Session) {
    let disk = session.datafusion().runtime_env().disk_manager.clone();
    signals::at_exit(move || disk.temp_dir_paths().iter().for_each(|folder| _ = std::fs::remove_dir_all(folder)));
}
