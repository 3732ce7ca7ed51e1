//! The whole analysis, from inputs to published results.

mod assemble;
mod ledger;

use std::path::Path;
use std::sync::Arc;

use cytofusion_screen::{Error, PlateId, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::collect;

use self::ledger::Ledger;
use crate::design::Design;
use crate::operator::{BinningExec, Job, Output, read_faults, write_group};
use crate::phenotypes::{Phenotypes, ScoreSummary};
use crate::store::Staging;
use crate::{Analysis, HitSummary, Progress, from_datafusion, workers};

/// What a run found. The counts are of the plates that it finished.
#[derive(Debug, Default)]
pub struct Summary {
    pub plates: usize,
    pub wells: usize,
    pub control_wells: usize,
    pub cells: u64,
    pub features: usize,
    /// For each feature that could be tested, the share of control wells that pass.
    pub stable_fractions: Vec<f64>,
    pub hits: HitSummary,
    pub scores: ScoreSummary,
    /// Unreadable files, then plates that failed.
    pub failures: Vec<Error>,
    /// Plates that failed and keep the rows of an earlier run.
    pub stale: Vec<PlateId>,
    /// Plates of the previous results that are no longer among the inputs.
    pub removed: Vec<PlateId>,
    pub warnings: Vec<Error>,
}

/// Analyses a screen and publishes its tables in `results`.
///
/// A plate that fails does not stop the others; see [`Summary::failures`].
pub async fn run(analysis: &Analysis, results: &Path, progress: Arc<dyn Progress>) -> Result<Summary> {
    analysis.require_reference()?;
    let phenotypes = Phenotypes::read(analysis)?;
    progress.start("reading the sources", None);
    let mut to_open = analysis.clone();
    to_open.inputs.use_disk_of(results);
    let job = workers::spawn(move || {
        let design = Design::new(Arc::new(to_open.open_screen()?), &to_open)?;
        let features = to_open.features.resolve(&design.screen.catalog)?;
        Ok::<_, Error>(Job::new(Arc::new(design), features, to_open.bins, to_open.medians, progress))
    })
    .await??;

    phenotypes.check(&job.design)?;

    let staging = Arc::new(Staging::begin(results)?);
    let mut ledger = Ledger::new(job.design.clone(), &staging);
    let context = crate::sql::context().task_ctx();
    fit_pooled_controls(&job, &staging, &mut ledger, &context).await?;

    let plates = ledger.sound_plates();
    job.start_stage("binning", &plates);
    let failed = |error| from_datafusion("the analysis failed", &error);
    let operator = BinningExec::new(job.clone(), &plates, Output::Files(staging.clone())).map_err(failed)?;
    ledger.add_late_faults(read_faults(&collect(Arc::new(operator), context).await.map_err(failed)?)?);

    let analysis = analysis.clone();
    workers::spawn(move || assemble::publish(&job, &staging, &ledger, &analysis, &phenotypes)).await?
}

async fn fit_pooled_controls(
    job: &Arc<Job>,
    staging: &Staging,
    ledger: &mut Ledger,
    context: &TaskContext,
) -> Result<()> {
    let spill = job.spill_controls(&staging.scratch(), &mut ledger.faults, context).await?;
    ledger.settle();
    let fits = spill.fit(job, &ledger.faults).await?;
    fits.iter().try_for_each(|(&group, fits)| write_group(job, staging, group, fits))?;
    job.pooled.set(fits).map_err(|_| Error::internal("the pooled controls were fitted twice"))
}
