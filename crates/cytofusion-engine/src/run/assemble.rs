//! The end of a run: the manifest and the summary.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::Int64Array;
use cytofusion_analysis::quality::flags::{FILE_FLAGS, flag_table};
use cytofusion_analysis::quality::plate_qc::PlateQcStage;
use cytofusion_analysis::stages::STAGES;
use cytofusion_analysis::stages::assay::AssayStage;
use cytofusion_analysis::stages::{RunScope, Stage, run_stages};
use cytofusion_core::{ErrorKind, PlateId, Result, Warning, first_few};
use cytofusion_store::tables::{INPUTS, MODELS, PLATES, SCREEN, STABILITY, WellTable, provenance};
use cytofusion_store::{Manifest, PartRecord, PlateRecord, PlateState, Transaction};
use itertools::Itertools;
use rayon::prelude::*;

use super::class_counts::ClassCounts;
use super::enrichment::{Scoring, other_phenotypes, write_model};
use super::file_flags::file_flags;
use super::kept::Kept;
use super::plan::RunPlan;
use super::plate_status::PlateStatus;
use super::records::{archived_plate, cells_on, done_plate, failed_plate, inputs};
use super::summary::Summary;
use super::wells::{all_wells, cell_counts, write_wells};
use crate::operator::Job;

/// Runs the screen-wide stages, and makes the manifest and the summary. With nothing to publish, there is no manifest.
pub(super) fn manifest(
    job: &Job,
    transaction: &Transaction,
    status: &mut PlateStatus,
    mut kept: Kept,
    plan: &RunPlan,
    counted: ClassCounts,
) -> Result<(Option<Manifest>, Summary)> {
    let design = &job.design;
    let done = status.sound_plates();
    let store = &transaction.store;
    let read = plan.to_bin.iter().copied().chain(plan.pooled_plates(job)).chain(counted.read.iter().copied());
    let read = read.collect();
    let parts = plan.parts(job, &done).collect_vec();
    let cells = cell_counts(job, &parts)?;
    let mut summary = summarise(job, status, &cells, &done, &read);
    let mut manifest = match transaction.previous.as_ref().filter(|previous| previous.is_of_run()) {
        _ if !done.is_empty() => Manifest::new(transaction.run, job.config.recorded(), Vec::new()),
        Some(previous) if !status.previous.is_empty() => marked_only(previous, status, transaction)?,
        _ => return Ok((None, summary)),
    };

    if !done.is_empty() {
        let records = kept.plates.iter_mut().map(|plate| &mut plate.record).chain(&mut status.shelved);
        transaction.keep_phenotypes(&mut records.collect_vec())?;
        let records = kept
            .plates
            .iter()
            .map(|plate| PlateRecord { control_groups: plate.control_groups(), ..plate.record.clone() });
        manifest.plates =
            with_states(records.chain(done.iter().map(|&plate| done_plate(design, plate, &cells))), status);
        manifest.shelved.clone_from(&status.shelved);
        let all_kept = kept.plates.iter().map(|plate| &plate.record).chain(&status.shelved);
        manifest.inputs = inputs(&design.screen, transaction.previous.as_ref(), all_kept);

        let of_kept = kept.plates.par_iter().map(|plate| plate.parts(transaction)).collect::<Result<Vec<_>>>()?;
        let (derived, lacking) = kept.derived(job, transaction)?;
        manifest.parts =
            parts.into_iter().chain(of_kept.concat()).chain(derived).unique_by(PartRecord::plain_path).collect();
        summary.warnings.extend(lacking.into_iter().chain(kept.warnings(&job.config)));
        let wells = all_wells(design, &done, cells, &kept)?;
        write_wells(&wells, &design.screen, store, &mut manifest)?;
        // The plates' formulas may use the rules, so the run keeps its own record of them: `score` may replace those in
        // the table `models`.
        manifest.intermediates = job.models.iter().map(|model| write_model(model, transaction)).try_collect()?;

        let scoring = Scoring { wells: &wells, plates: &done, counted, kept: &kept, archived: &status.archived };
        summary.scores = scoring.store(job, transaction, &mut manifest)?;
        summary.failures.append(&mut summary.scores.failures);
        summary.warnings.append(&mut summary.scores.warnings);
    }
    let is_listed = |id: &PlateId| manifest.plates.iter().any(|plate| plate.plate == *id);
    let earlier =
        transaction.previous.iter().flat_map(|previous| &previous.plates).filter(|plate| plate.state.has_rows());
    summary.removed = earlier.map(|plate| plate.plate.clone()).filter(|id| !is_listed(id)).collect();
    summary.shelved = manifest.shelved.iter().map(|plate| plate.plate.clone()).collect();
    summary.removed.retain(|id| !summary.shelved.contains(id));
    summary.warnings.extend(outdated_phenotypes(job, &manifest.parts, &summary));

    let flags = flag_table(&file_flags(&design.screen, &manifest))?;
    manifest.intermediates.push(store.write(FILE_FLAGS, SCREEN, &flags)?);
    manifest.parts.sort_by(|a, b| (&a.table, &a.key).cmp(&(&b.table, &b.key)));
    let kept_features = features_of_kept_tables(transaction, &done, &manifest)?;
    let features = job.feature_names().filter(|_| !done.is_empty());
    let features = features.chain(kept_features.iter().map(String::as_str)).unique().collect_vec();
    let scope =
        RunScope { features: &features, room: job.budget.room, scratch: store.scratch(), resources: &job.resources };
    let stages = run_stages(STAGES, transaction, &mut manifest, &scope)?;
    summary.hits = stages.summary(AssayStage::NAME)?;
    summary.plate_flags = stages.summary(PlateQcStage::NAME)?;

    manifest.parts.push(store.write(PLATES, SCREEN, &provenance::plates(&manifest)?)?);
    manifest.parts.push(store.write(INPUTS, SCREEN, &provenance::inputs(&manifest)?)?);
    manifest.warnings = Warning::ranked([&summary.warnings[..], &stages.warnings].concat());
    // If no plate was finished, the stages' warnings and the settings are an earlier run's, and so are no news.
    if !done.is_empty() {
        summary.warnings.clone_from(&manifest.warnings);
        summary.changed_settings =
            transaction.previous.iter().flat_map(|last| changed_settings(last, &manifest)).collect();
    }
    Ok((Some(manifest), summary))
}

/// The `plates` that have rows, in the states that this run found, and the plates that fail without any.
fn with_states(plates: impl Iterator<Item = PlateRecord>, status: &PlateStatus) -> Vec<PlateRecord> {
    let marked = plates.map(|plate| if status.archived.contains(&plate.plate) { archived_plate(plate) } else { plate });
    let mut all: BTreeMap<PlateId, PlateRecord> = marked.map(|plate| (plate.plate.clone(), plate)).collect();
    for (id, doubt) in status.partial_plates() {
        all.entry(id.clone())
            .and_modify(|plate| (plate.state, plate.reason) = (PlateState::Partial, Some(doubt.to_string())));
    }
    for (id, fault) in status.failures() {
        let record = failed_plate(id, all.remove(id), fault);
        all.insert(id.clone(), record);
    }
    all.into_values().collect()
}

/// The manifest of a run that finished no plate. It only marks plates as stale or archived, and their rows stay as they
/// are.
fn marked_only(previous: &Manifest, status: &PlateStatus, transaction: &Transaction) -> Result<Manifest> {
    let is_whole = |plate: &&PlateRecord| previous.parts_of(plate).all(|part| transaction.has(part));
    let mut plates =
        previous.plates.iter().filter(|plate| plate.state.has_rows()).filter(is_whole).cloned().collect_vec();
    let kept = status.kept();
    for plate in plates.iter_mut().filter(|plate| kept.iter().any(|kept| kept.plate == plate.plate)) {
        *plate = transaction.with_originals(plate)?;
    }
    // An archived plate whose published files are damaged is shelved. The next run that finishes a plate makes its rows
    // again from its originals.
    let is_left_out =
        |plate: &&PlateRecord| plate.originals.is_some() && plates.iter().all(|own| own.plate != plate.plate);
    let shelved =
        previous.stored_plates().filter(is_left_out).filter_map(|plate| transaction.with_originals(plate).ok());
    let parts = plates.iter().flat_map(|plate| previous.parts_of(plate)).unique_by(|part| &part.stored).cloned();
    let rules = previous.intermediates.iter().filter(|part| part.table == MODELS && transaction.has(part));
    let mut manifest = Manifest::new(transaction.run, previous.settings.clone(), previous.inputs.clone());
    manifest.shelved = shelved.collect();
    manifest.parts = parts.chain(other_phenotypes(&[], transaction)).collect();
    manifest.intermediates = rules.cloned().collect();
    manifest.renamed_columns.clone_from(&previous.renamed_columns);
    manifest.map_columns.clone_from(&previous.map_columns);
    manifest.scored_with.clone_from(&previous.scored_with);
    manifest.plates = with_states(plates.into_iter(), status);
    Ok(manifest)
}

/// The features of the plates that are kept from a table of wells.
fn features_of_kept_tables(transaction: &Transaction, done: &[usize], manifest: &Manifest) -> Result<Vec<String>> {
    let keeps_any = done.is_empty() || manifest.plates.iter().any(|plate| plate.originals.is_some());
    let were_wells = keeps_any && manifest.parts.iter().all(|part| part.table != WellTable::FineCounts.name());
    let Some(listed) = transaction.previous_parts().find(|part| were_wells && part.table == STABILITY) else {
        return Ok(Vec::new());
    };
    Ok(transaction.store.read(listed)?.texts("feature")?.iter().flatten().map(String::from).collect())
}

fn summarise(job: &Job, status: &PlateStatus, cells: &Int64Array, done: &[usize], read: &BTreeSet<usize>) -> Summary {
    let design = &job.design;
    let screen = &job.design.screen;
    let wells = || done.iter().flat_map(|&plate| screen.plates[plate].wells.clone());
    let faults = screen.unreadable.iter().map(|file| &file.error).chain(status.failures().map(|(_, fault)| fault));
    let (waiting, failures) =
        faults.unique_by(ToString::to_string).cloned().partition(|fault| fault.kind == ErrorKind::Waiting);
    Summary {
        plates: done.len(),
        plates_read: done.iter().filter(|plate| read.contains(plate)).count(),
        cells_read: done
            .iter()
            .filter(|plate| read.contains(plate))
            .filter_map(|&plate| cells_on(screen, cells, plate))
            .sum(),
        wells: wells().count(),
        control_wells: wells().filter(|&well| design.wells[well].is_control).count(),
        cells: done.iter().filter_map(|&plate| cells_on(screen, cells, plate)).sum(),
        is_table_of_wells: job.is_table_of_wells,
        features: job.features.len(),
        failures,
        waiting,
        stale: status.failures().map(|(id, _)| id).filter(|id| status.previous.contains_key(id)).cloned().collect(),
        archived: status.archived.iter().cloned().collect(),
        warnings: Warning::ranked(screen.all_warnings().into_iter().chain(design.warnings()).chain(status.warning())),
        ..Summary::default()
    }
}

/// The names of the settings that differ, except `cells`, since plates come and go. Results that `score` alone wrote
/// are not compared.
fn changed_settings(last: &Manifest, new: &Manifest) -> Vec<String> {
    let settings = new.settings.as_object().filter(|_| last.is_of_run()).into_iter().flatten();
    let changed =
        settings.filter(|&(name, value)| name != "cells" && last.settings.get(name).is_some_and(|last| last != value));
    changed.map(|(name, _)| name.clone()).collect()
}

/// A warning about phenotypes that `score` added, and that this run leaves as they were although plates changed.
fn outdated_phenotypes(job: &Job, parts: &[PartRecord], summary: &Summary) -> Option<Warning> {
    let others =
        parts.iter().filter(|part| part.table == MODELS && job.models.iter().all(|model| model.name != part.key));
    let names = first_few(others.map(|part| &part.key));
    (!names.is_empty() && summary.plates_read + summary.removed.len() > 0).then(|| {
        Warning::new(format!("the enrichment of {names} is as it was last scored"))
            .detail("score it again, or give its file to --rules so that every run does")
    })
}
