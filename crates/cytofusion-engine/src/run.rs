//! The whole analysis, from inputs to published results. Only what has changed is done again.

mod assemble;
mod findings;
mod ledger;
mod plan;
mod reach;
mod wells;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use cytofusion_screen::{Error, PlateId, Result};
use serde::Serialize;

use self::ledger::Ledger;
use self::plan::Plan;
use crate::conclusion::{Means, conclude};
use crate::operator::remote::to_bytes;
use crate::operator::{Job, OpenScreen, PooledFits, Work, carry_out, write_group};
use crate::phenotypes::{self, Model, ScoreSummary};
use crate::store::{Command, Staging};
use crate::tables::CELL_CLASSES;
use crate::{Analysis, HitSummary, workers};

/// What a run found. The counts are of the plates that are up to date.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub plates: usize,
    /// The others were as an earlier run left them.
    pub plates_read: usize,
    pub cells_read: u64,
    pub wells: usize,
    pub control_wells: usize,
    pub cells: u64,
    pub features: usize,
    /// For each feature that could be tested, the share of control wells that pass.
    #[serde(skip)]
    pub stable_fractions: Vec<f64>,
    pub hits: HitSummary,
    pub scores: ScoreSummary,
    /// Unreadable files, then plates that failed.
    pub failures: Vec<Error>,
    /// Files and plates that have not arrived whole.
    pub waiting: Vec<Error>,
    /// Plates that failed or are waiting, and keep the rows of an earlier run.
    pub stale: Vec<PlateId>,
    /// Plates of the previous results that are no longer among the inputs.
    pub removed: Vec<PlateId>,
    /// Those that are not as the previous results had them, by the names of their flags.
    pub changed_settings: Vec<String>,
    pub warnings: Vec<Error>,
}

/// Analyses a screen and publishes its tables in `results`.
///
/// A plate that fails does not stop the others; see [`Summary::failures`].
pub async fn run(analysis: &Analysis, results: &Path, means: &Means) -> Result<Summary> {
    analysis.require_reference()?;
    let (staging, job) = begin(Command::Run, analysis, results, means).await?;
    let emptied = reach::emptied_files(&staging, &job)?;
    let features = analysis.features.resolve(&job.design.screen.catalog)?;
    let job = Arc::new(job.with_features(features)?);

    let mut ledger = Ledger::new(&job, &staging, &emptied);
    let (plan, job) = fit_pooled_controls(job, &staging, &mut ledger, means).await?;
    let binned = carry_out(&job, ("binning", Work::Bin), plan.units(&job), means.cluster.as_deref()).await?;
    ledger.add_late_faults(binned.faults_in(&job.design));
    let counted = phenotypes::count(&job, &ledger.sound_plates(), &staging, means).await?;

    let held = staging.clone();
    let (manifest, mut summary) =
        workers::spawn(move || assemble::manifest(&job, &held, &ledger, &plan, counted)).await??;
    if let Some(manifest) = manifest {
        let done = (summary.plates, summary.plates_read, summary.cells_read, summary.failures.len());
        summary.warnings.extend(conclude(staging, manifest, done, means).await?);
    }
    Ok(summary)
}

/// Takes the results folder, and opens the screen with what it remembers.
pub(crate) async fn begin(
    command: Command,
    analysis: &Analysis,
    results: &Path,
    means: &Means,
) -> Result<(Arc<Staging>, Job)> {
    let models = Model::read_all(&analysis.rules)?;
    means.progress.start("reading the sources", None);
    let (analysis, results, progress) = (analysis.clone(), results.to_owned(), means.progress.clone());
    workers::spawn(move || {
        let staging = Arc::new(Staging::begin(&results, command)?);
        phenotypes::check_prior(&analysis, &staging)?;
        let job = Job::new(OpenScreen::for_results(&analysis, &staging)?, &analysis)?;
        models.iter().try_for_each(|model| model.columns(&job.design.screen.catalog).map(drop))?;
        let shelf = Some(staging.shelf.clone());
        Ok((staging, Job { models, progress, shelf, ..job }))
    })
    .await?
}

/// A plate that turns out to be faulty changes what is pooled, and so what is left to do.
async fn fit_pooled_controls(
    job: Arc<Job>,
    staging: &Arc<Staging>,
    ledger: &mut Ledger,
    means: &Means,
) -> Result<(Plan, Arc<Job>)> {
    let (stage, cluster) = (("reading the pooled controls", Work::Fit), means.cluster.as_deref());
    let mut suspects = ledger.failed_before();
    loop {
        let plan = Plan::new(&job, &ledger.sound_plates(), staging);
        // Those that failed last time go first, so that a broken plate does not cost a pass over all every night.
        let first = plan.pooled_plates(&job).into_iter().filter(|plate| suspects.contains(plate)).collect::<Vec<_>>();
        suspects.clear();
        let mut outcome = carry_out(&job, stage.clone(), plan.fits(&job, &first, means), cluster).await?;
        if outcome.faults.is_empty() {
            let wanted: HashSet<String> = plan.parts(&job, &ledger.sound_plates()).map(|part| part.stored).collect();
            staging.sweep(staging.previous.as_ref(), |name| wanted.contains(name) || name.starts_with(CELL_CLASSES))?;
            if first != plan.pooled_plates(&job) {
                outcome =
                    carry_out(&job, stage.clone(), plan.fits(&job, &plan.pooled_plates(&job), means), cluster).await?;
            }
        }
        if !outcome.faults.is_empty() {
            ledger.faults.extend(outcome.faults_in(&job.design));
            ledger.settle();
            continue;
        }

        let mut fits = PooledFits::new();
        outcome.fits.into_iter().for_each(|(group, more)| fits.entry(group).or_default().extend(more));
        for (name, version) in plan.pooled_groups(&job) {
            write_group(
                &job,
                &name,
                version,
                fits.get(&name).ok_or_else(|| Error::internal("a group was not fitted"))?,
            )?;
        }
        let shared = cluster.map(|_| staging.shelf.write_document("fits", &to_bytes(&fits)?));
        let job = Job { pooled_file: shared.transpose()?, pooled: Arc::new(fits.into()), ..Job::clone(&job) };
        return Ok((plan, Arc::new(job)));
    }
}
