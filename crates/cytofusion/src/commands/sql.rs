use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

use clap::Args;
use cytofusion_engine::sql::{Session, parse, session};
use cytofusion_engine::{Error, Result};

use super::prompt;
use crate::output::Format;
use crate::settings::{self, Settings};
use crate::{Status, messages};

/// Query the cells and the result tables in SQL; with no query, start a prompt
#[derive(Args)]
#[command(
 mut_args = settings::only(&[settings::READING, settings::DESIGN, &["bins", "rules", "cluster"]]),
    after_help = "Example:\n  cytofusion sql --results results \"SELECT * FROM stability ORDER BY stable_fraction DESC\""
)]
pub struct Sql {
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

    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,

    #[command(flatten)]
    settings: Settings,
}

impl Sql {
    pub fn execute(mut self) -> Result<Status> {
        self.settings.cells = self.cells;
        let settings = self.settings.with_config()?;
        // A configured folder has no results before the first run.
        let results = self.results.or(settings.out.clone().filter(|out| cytofusion_engine::has_results(out)));
        let (url, threads, analysis) = (settings.cluster.clone(), settings.threads(), settings.analysis()?);
        if analysis.inputs.cells.is_empty() && analysis.inputs.platemap.is_some() {
            return Err(Error::usage("--platemap describes cells, and none were named")
                .detail("add --cells, or query the table wells of --results"));
        }
        let script = match (self.query, self.file) {
            (Some(query), _) => Some(query),
            (_, Some(file)) => Some(cytofusion_screen::read_text(&file)?),
            _ if stdin().is_terminal() => None,
            _ => Some(
                std::io::read_to_string(stdin())
                    .map_err(|error| Error::cannot_read(Path::new("standard input"), error))?,
            ),
        };

        super::on_threads(threads, |runtime| {
            let cluster = runtime.block_on(super::scheduled::connect(url.as_deref()))?;
            let session = runtime.block_on(session(&analysis, results.as_deref(), cluster))?;
            messages::warnings(&session.warnings);
            match script {
                Some(script) => runtime.block_on(run_script(&session, &script, self.format)),
                None => prompt::converse(runtime, &session, self.format),
            }
        })?;
        Ok(Status::Done)
    }
}

pub(super) async fn run_script(session: &Session, script: &str, format: Format) -> Result<()> {
    let statements = parse(script)?;
    if statements.is_empty() {
        return Err(Error::usage("there is no SQL statement to run").detail("see cytofusion sql --help"));
    }
    let mut has_written = false;
    for statement in statements {
        let rows = session.plan(statement).await?;
        if rows.schema().fields().is_empty() {
            continue;
        }
        if has_written && format == Format::Parquet {
            return Err(
                Error::usage("a Parquet file holds the rows of one query").detail("run the others one at a time")
            );
        }
        format.print(session.execute(rows).await?).await?;
        has_written = true;
    }
    Ok(())
}
