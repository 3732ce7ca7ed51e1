//! How `run` and `score` both end: the record of the run, the report, and the commit.

use std::sync::Arc;
use std::time::SystemTime;

use cytofusion_analysis::hits::HITS;
use cytofusion_core::{Cancellation, Result, Warning};
use cytofusion_io::Screen;
use cytofusion_store::tables::{RUNS, SCREEN, provenance};
use cytofusion_store::{Manifest, PlateState, REPORT, RunRecord, Transaction};

use crate::context::{PendingResults, RunContext};
use crate::datafusion_setup::plain_context;
use crate::sql::register_results;

/// The most runs that the manifest and the table `runs` list: three years of nights.
const MAX_RUNS: usize = 1000;

/// What the table `runs` says of a run.
pub(super) struct RunTotals {
    /// The plates that are up to date, whether or not they had to be read.
    pub plates: usize,
    pub plates_read: usize,
    pub cells_read: u64,
    pub errors: usize,
}

/// Records the run, writes the report and commits. A report that cannot be made is no reason to lose the tables,
/// so it is returned as a warning.
pub(super) fn commit(
    transaction: &Transaction,
    mut manifest: Manifest,
    totals: RunTotals,
    screen: &Arc<Screen>,
    context: &RunContext,
) -> Result<Vec<Warning>> {
    let resources = &context.resources;
    let store = &transaction.store;
    let RunTotals { plates, plates_read, cells_read, errors } = totals;
    let run = transaction.run;
    let command = transaction.command;
    let version = env!("CARGO_PKG_VERSION").into();
    let started = RunRecord::time(transaction.started);
    let seconds = RunRecord::time(SystemTime::now()) - started;
    let earlier = transaction.previous.as_ref().map_or(&[][..], |previous| &previous.runs);
    manifest.runs = earlier[earlier.len().saturating_sub(MAX_RUNS - 1)..].into();
    manifest.runs.push(RunRecord { run, command, version, started, seconds, plates, plates_read, cells_read, errors });
    manifest.parts.retain(|part| part.table != RUNS && part.table != REPORT);
    manifest.parts.push(store.write(RUNS, SCREEN, &provenance::runs(&manifest)?)?);

    let mut warnings = Vec::new();
    if let Some(report) = context.report.filter(|_| manifest.parts.iter().any(|part| part.table == HITS)) {
        resources.progress.start("writing the report", None);
        let page = resources.block_on(async || {
            let context = plain_context(resources.threads());
            register_results(&context, &store.files(&manifest.parts, &manifest)).await?;
            let inputs = manifest.inputs.iter().map(|input| input.path.clone()).collect();
            let results = PendingResults {
                context,
                inputs,
                settings: manifest.settings.clone(),
                warnings: manifest.warnings.clone(),
                screen: screen.clone(),
                resources: resources.clone(),
            };
            Ok(report(results).await)
        })?;
        match page {
            Ok((page, lacks)) => {
                manifest.parts.push(store.write_document(REPORT, page.as_bytes())?);
                warnings = lacks;
            }
            Err(error) => warnings.push(Warning::new(format!("{REPORT} was not written")).detail(error)),
        }
    }

    resources.progress.start("publishing", None);
    // The cache entries of a stale plate went unused, but are wanted when its files are back.
    let keeps_unused = manifest.plates.iter().any(|plate| plate.state == PlateState::Stale);
    // A commit that has begun is finished, so that a cancelled run is always one that published nothing.
    resources.cancellation.check()?;
    let mut resources = resources.clone();
    resources.cancellation = Cancellation::default();
    resources.install(|| transaction.save_cache(keeps_unused).and_then(|()| transaction.commit(manifest)))?;
    Ok(warnings)
}
