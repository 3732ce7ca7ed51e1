//! The whole analysis, from inputs to committed results. Only what has changed is done again.

mod assemble;
mod begin;
mod class_counts;
mod commit;
mod earlier_files;
mod enrichment;
mod file_flags;
mod kept;
mod meaning;
mod missing_inputs;
mod other_screens;
mod plan;
mod plate_status;
mod records;
mod score;
mod shrinking;
mod stored_counts;
mod summary;
mod wells;

use std::collections::HashSet;
use std::sync::Arc;

use cytofusion_analysis::design::Doses;
use cytofusion_core::{Config, Error, Result};
use cytofusion_io::FeatureChoice;
use cytofusion_store::tables::CELL_CLASSES;
use cytofusion_store::{PartRecord, PlateState, RunKind, Transaction};

use self::begin::begin;
use self::class_counts::count_classes;
use self::commit::{RunTotals, commit};
use self::kept::Kept;
use self::other_screens::refuse_another_screen;
use self::plan::RunPlan;
use self::plate_status::PlateStatus;
pub use self::score::score;
pub use self::summary::{ScoreSummary, Summary};
use crate::context::{Cluster, RunContext};
use crate::operator::{Derived, Job, PooledFits, Work, carry_out, write_group};
use crate::remote::wire::to_bytes;

/// Analyses a screen and commits its tables to the folder that `config` names.
///
/// A plate that fails does not stop the others; see [`Summary::failures`].
pub fn run(config: &Config, context: &RunContext) -> Result<Summary> {
    let resources = &context.resources;
    let cluster = context.cluster.as_deref();
    config.require_out().and(config.require_reference())?;
    if let Some(folder) = &config.images {
        folder.read_dir().map_err(|error| Error::cannot_open(folder, error))?;
    }
    if config.reagent.is_some() && config.treatment.is_empty() {
        return Err(Error::usage("--reagent needs the genes that the reagents are of")
            .detail("name their column with --treatment"));
    }
    let (transaction, job) = begin(RunKind::Run, config, resources)?;
    let (job, mut status, kept) = resources.install(|| {
        let mut status = PlateStatus::new(&job, &transaction)?;
        if let Some(previous) = transaction.previous.as_ref().filter(|_| !config.prune) {
            refuse_another_screen(previous, transaction.results(), &job)?;
        }
        let features = features_of(&job)?;
        if cluster.is_some() {
            // Executors find the percentiles of the controls in the saved metadata cache.
            transaction.save_cache(true)?;
        }
        config.dose.iter().try_for_each(|column| Doses::read(&job.design.wells, column).map(drop))?;
        let job = Arc::new(job.with_features(features)?);
        let kept = kept_plates(&job, &transaction, &mut status)?;
        status.propagate_faults();
        Ok((job, status, kept))
    })?;

    // A table of wells is too small to be worth sending.
    let cluster = cluster.filter(|_| !job.is_table_of_wells);
    let (plan, job) = fit_pooled_controls(job, &transaction, &mut status, cluster)?;
    let binned = carry_out(&job, Work::Bin, &plan.units(&job), cluster)?;
    status.add_late_faults(binned.faults_in(&job.design));
    let counted = count_classes(&job, &status.sound_plates(), &transaction, cluster)?;

    let (manifest, mut summary) = resources.install(|| {
        let kept = if kept.are_these(&status.kept()) { kept } else { kept_plates(&job, &transaction, &mut status)? };
        assemble::manifest(&job, &transaction, &mut status, kept, &plan, counted)
    })?;
    if let Some(manifest) = manifest {
        let Summary { plates, plates_read, cells_read, .. } = summary;
        let totals = RunTotals { plates, plates_read, cells_read, errors: summary.failures.len() };
        summary.warnings.extend(commit(&transaction, manifest, totals, &job.design.screen, context)?);
    }
    Ok(summary)
}

/// The *kept* plates, which cannot be read and so are made from their stored files. Any that is wholly excluded, or was
/// only scored, is *shelved* instead: it stays stored, but has no rows in the tables.
fn kept_plates(job: &Job, transaction: &Transaction, status: &mut PlateStatus) -> Result<Kept> {
    let mut kept = Kept::new(job, transaction, &status.kept())?;
    kept.settle_conflicts(job, status)?;
    for plate in kept.plates.extract_if(.., |plate| plate.is_excluded() || !plate.was_analysed()) {
        status.shelve(&plate.record, job.config.prune);
    }
    Ok(kept)
}

/// The columns of the catalogue that are analysed. A table's cell count is a readout, and may be all that it has.
fn features_of(job: &Job) -> Result<Vec<usize>> {
    let catalog = &job.design.screen.catalog;
    let count = job.count_column();
    let mut choice = FeatureChoice::of(&job.config);
    choice.may_be_empty = count.is_some();
    let mut features = choice.resolve(catalog)?;
    features.extend(Derived::new(job)?.readout_features()?);
    features.retain(|&feature| Some(feature) != count);
    features.sort_unstable();
    features.dedup();
    Ok(features)
}

/// Plans the run, and fits the control groups that span plates. A plate that turns out to be faulty changes what is
/// pooled, so the plan is then made again.
fn fit_pooled_controls(
    job: Arc<Job>,
    transaction: &Transaction,
    status: &mut PlateStatus,
    cluster: Option<&dyn Cluster>,
) -> Result<(RunPlan, Arc<Job>)> {
    let fit = |plan: &RunPlan, plates: &[usize]| {
        carry_out(&job, Work::Fit, &plan.fits(&job, plates, cluster.is_some()), cluster)
    };
    let earlier = transaction.previous.iter().flat_map(|manifest| &manifest.plates);
    let failed = earlier.filter(|plate| matches!(plate.state, PlateState::Failed | PlateState::Stale));
    let mut suspects: HashSet<usize> = failed.filter_map(|plate| job.design.screen.find_plate(&plate.plate)).collect();
    loop {
        let plan = RunPlan::new(&job, &status.sound_plates(), &Derived::new(&job)?, transaction);
        // Plates that failed last time are read first, so that a broken one does not cost a pass over all every night.
        let first = plan.pooled_plates(&job).into_iter().filter(|plate| suspects.contains(plate)).collect::<Vec<_>>();
        suspects.clear();
        let mut outcome = fit(&plan, &first)?;
        if outcome.faults.is_empty() {
            let wanted: HashSet<String> = plan.parts(&job, &status.sound_plates()).map(|part| part.stored).collect();
            let is_wanted = |name: &str| wanted.contains(name) || PartRecord::table_of(name) == CELL_CLASSES;
            job.resources.install(|| transaction.collect_garbage(transaction.previous.as_ref(), is_wanted))?;
            if first != plan.pooled_plates(&job) {
                outcome = fit(&plan, &plan.pooled_plates(&job))?;
            }
        }
        if !outcome.faults.is_empty() {
            status.faults.extend(outcome.faults_in(&job.design));
            status.propagate_faults();
            continue;
        }

        let mut fits = PooledFits::new();
        outcome.fits.into_iter().for_each(|(group, more)| fits.entry(group).or_default().extend(more));
        for (name, version) in plan.pooled_groups(&job) {
            let of_group = fits.get(&name).ok_or_else(|| Error::internal("a group was not fitted"))?;
            write_group(&job, &name, version, of_group)?;
        }
        let shared = cluster.map(|_| transaction.store.write_document("fits", &to_bytes(&fits)?));
        let job = Job { pooled_file: shared.transpose()?, pooled: Arc::new(fits.into()), ..Job::clone(&job) };
        return Ok((plan, Arc::new(job)));
    }
}
