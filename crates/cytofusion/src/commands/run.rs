use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use cytofusion_engine::{Error, Result, Summary};
use cytofusion_screen::{counted, first_few};
use itertools::Itertools;

use crate::progress::Bar;
use crate::settings::Settings;
use crate::{Status, messages, output};

/// The share of control wells that must pass for the summary to call a feature stable.
const STABLE: f64 = 0.9;

/// Bin every feature against the negative controls, call hits, and write the result tables
#[derive(Args)]
#[command(
    after_help = "Example:\n  cytofusion run plates/ --platemap map.csv --controls \"compound = 'DMSO'\" --out results"
)]
pub struct Run {
    /// Per-cell tables, exports or databases: files, folders or globs
    cells: Vec<PathBuf>,

    /// The folder for the results
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,

    #[command(flatten)]
    settings: Settings,
}

impl Run {
    pub fn execute(mut self) -> Result<Status> {
        let started = Instant::now();
        self.settings.out = self.out;
        let settings = self.settings.with_cells(self.cells)?;
        let out = settings.results()?;
        let (threads, analysis) = (settings.threads, settings.analysis()?);

        let bar = Arc::new(Bar::new());
        let outcome = super::on_threads(threads, |runtime| {
            runtime.block_on(cytofusion_engine::run(&analysis, &out, bar.clone()))
        });
        bar.clear();
        let summary = outcome?;

        messages::warnings(&summary.warnings);
        messages::errors(&summary.failures);
        if !summary.stale.is_empty() {
            messages::note(format!("keeping earlier rows, marked stale: {}", first_few(&summary.stale)));
        }
        if summary.plates == 0 {
            return Err(Error::failed("no plate could be analysed"));
        }
        let unit = if analysis.treatment.is_empty() { "well" } else { "treatment" };
        output::report(&describe(&summary, unit, &out, started.elapsed()));
        Ok(if summary.failures.is_empty() { Status::Done } else { Status::PartlyDone })
    }
}

fn describe(summary: &Summary, unit: &str, out: &Path, took: Duration) -> Vec<String> {
    let tested = &summary.stable_fractions;
    let stable = tested.iter().filter(|&&fraction| fraction >= STABLE).count();
    let mut lines = vec![
        format!(
            "Analysed {}: {} ({}), {}, {}, in {took:.1?}",
            counted(summary.plates, "plate"),
            counted(summary.wells, "well"),
            counted(summary.control_wells, "control"),
            counted(summary.cells, "cell"),
            counted(summary.features, "feature"),
        ),
        format!(
            "Stable in at least {}% of control wells: {stable} of {}",
            STABLE * 100.0,
            counted(tested.len(), "feature")
        ),
    ];
    if summary.features > tested.len() {
        lines.push(format!(
            "Too tied, constant or empty to test: {}",
            counted(summary.features - tested.len(), "feature")
        ));
    }
    let hits = &summary.hits;
    let among = [
        (hits.toxic, "toxic"),
        (hits.possible_position_effects, "possibly from position"),
        (hits.untested, "without a p-value"),
    ];
    let among = among.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).join("");
    lines.push(format!(
        "Hits at a 5% false discovery rate: {} of {}{among}",
        hits.hits.len(),
        counted(hits.treatments, unit)
    ));
    lines.extend((!hits.hits.is_empty()).then(|| format!("Strongest: {}", first_few(&hits.hits))));
    lines.extend(super::score::describe(&summary.scores));
    if !summary.removed.is_empty() {
        lines.push(format!("No longer among the inputs, and removed: {}", first_few(&summary.removed)));
    }
    if !summary.failures.is_empty() {
        lines.push(format!(
            "Left unfinished by {}; the table plates has each plate's state",
            counted(summary.failures.len(), "error")
        ));
    }
    lines.push(format!("Results are in {}; query them with cytofusion sql --results", out.display()));
    lines
}
