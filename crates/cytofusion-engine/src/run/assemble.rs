//! The end of a run: the manifest and the summary.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use arrow::array::Int64Array;
use cytofusion_analysis::stages::STAGES;
use cytofusion_analysis::stages::assay::AssayStage;
use cytofusion_analysis::stages::flags::{FILE_FLAGS, flag_table};
use cytofusion_analysis::stages::plate_qc::PlateQcStage;
use cytofusion_analysis::stages::stability::StabilityStage;
use cytofusion_analysis::{RunScope, Stage, run_stages};
use cytofusion_core::{Error, ErrorKind, PlateId, Result, Warning, first_few};
use cytofusion_io::Screen;
use cytofusion_store::tables::{DERIVED, INPUTS, MODELS, PLATES, SCREEN, STABILITY, WELLS, WellTable, provenance};
use cytofusion_store::{InputRecord, Manifest, PartRecord, PlateRecord, PlateState, RunRecord, Transaction};
use itertools::Itertools;

use super::class_counts::ClassCounts;
use super::enrichment::store_enrichment;
use super::file_flags::file_flags;
use super::plan::Plan;
use super::plate_status::{PlateStatus, owns};
use super::summary::Summary;
use super::wells::{cell_counts, renamed_columns, write_wells};
use crate::design::Design;
use crate::operator::Job;

/// Runs the screen-wide stages, and makes the manifest and the summary. With nothing to publish, there is no manifest.
pub(super) fn manifest(
    job: &Job,
    transaction: &Transaction,
    status: &PlateStatus,
    plan: &Plan,
    counted: ClassCounts,
) -> Result<(Option<Manifest>, Summary)> {
    let (design, done, store) = (&job.design, status.sound_plates(), &transaction.store);
    let read = plan.to_bin.iter().copied().chain(plan.pooled_plates(job)).chain(counted.read.iter().copied());
    let parts = plan.parts(job, &done).collect_vec();
    let cells = cell_counts(job, &parts)?;
    let mut summary = summarise(job, status, &cells, &done, &read.collect());
    let mut manifest = match &transaction.previous {
        _ if !done.is_empty() => Manifest::new(transaction.run, job.config.recorded(), inputs(&design.screen)),
        // A run that finished nothing can only mark plates as stale.
        Some(previous) if !status.previous.is_empty() => {
            Manifest::new(transaction.run, previous.settings.clone(), previous.inputs.clone())
        }
        _ => return Ok((None, summary)),
    };

    let mut plates = if done.is_empty() { status.previous.clone() } else { BTreeMap::new() };
    plates.extend(status.failures().map(|(id, fault)| (id.clone(), failed_plate(id, status, fault))));
    let archived = status.archived.iter().map(|id| archived_plate(&status.previous[id])).collect_vec();
    let is_archived =
        |input: &&InputRecord| !done.is_empty() && archived.iter().any(|plate| plate.inputs.contains(&input.path));
    manifest.inputs.extend(transaction.previous.iter().flat_map(|last| &last.inputs).filter(is_archived).cloned());
    plates.extend(archived.into_iter().map(|plate| (plate.plate.clone(), plate)));
    // Values that were derived by other formulas must not pass for those of the present ones.
    let is_same = |last: &Manifest| {
        ["derive", "gate"].iter().all(|&name| last.settings[name] == manifest.settings[name])
            && phenotypes(last) == phenotypes(&manifest)
    };
    let has_same_formulas = transaction.previous.as_ref().is_some_and(is_same);
    let (kept_wells, kept): (Vec<PartRecord>, Vec<PartRecord>) = transaction
        .previous_parts()
        .filter(|part| plates.values().any(|plate| plate.state.has_rows() && owns(plate, part)))
        .filter(|part| part.table != DERIVED || has_same_formulas)
        .cloned()
        .partition(|part| part.table == WELLS);
    plates
        .extend(done.iter().map(|&plate| (design.screen.plates[plate].id.clone(), done_plate(design, plate, &cells))));
    summary.removed = status.previous.keys().filter(|id| !plates.contains_key(id)).cloned().collect();
    manifest.plates = plates.into_values().collect();
    let kept_features = features_of_kept_tables(job, transaction, &done, &kept)?;
    manifest.parts = [parts, kept, write_wells(design, store, &done, &cells, &kept_wells)?].concat();
    let flags = flag_table(&file_flags(&design.screen, &manifest.plates))?;
    manifest.intermediates.push(store.write(FILE_FLAGS, SCREEN, &flags)?);
    manifest.renamed_columns = Some(renamed_columns(design, transaction, &kept_wells)?);
    manifest.parts.sort_by(|a, b| (&a.table, &a.key).cmp(&(&b.table, &b.key)));

    let features = job.feature_names().filter(|_| !done.is_empty());
    let features = features.chain(kept_features.iter().map(String::as_str)).unique().collect_vec();
    let scope =
        RunScope { features: &features, room: job.budget.room, scratch: store.scratch(), resources: &job.resources };
    let stages = run_stages(STAGES, transaction, &mut manifest, &scope)?;
    summary.stable_fractions = stages.summary(StabilityStage::NAME)?;
    summary.hits = stages.summary(AssayStage::NAME)?;
    summary.plate_flags = stages.summary(PlateQcStage::NAME)?;

    let (scored, mut scores) = store_enrichment(job, &done, counted, transaction, |id| {
        summary.stale.contains(id) || status.archived.contains(id)
    })?;
    summary.failures.append(&mut scores.failures);
    summary.scores = scores;
    summary.warnings.extend(outdated_phenotypes(job, &scored, &summary));
    let own = [
        store.write(PLATES, SCREEN, &provenance::plates(&manifest)?)?,
        store.write(INPUTS, SCREEN, &provenance::inputs(&manifest)?)?,
    ];
    manifest.parts.extend(scored.into_iter().chain(own));
    manifest.warnings = Warning::ranked([&summary.warnings[..], &stages.warnings].concat());
    // If no plate was finished, the stages' warnings and the settings are an earlier run's, and so are no news.
    if !done.is_empty() {
        summary.warnings.clone_from(&manifest.warnings);
        summary.changed_settings =
            transaction.previous.iter().flat_map(|last| changed_settings(last, &manifest)).collect();
    }
    Ok((Some(manifest), summary))
}

/// The names of a run's files of rules, which stay the same when the screen's folder is moved.
fn phenotypes(manifest: &Manifest) -> Vec<&OsStr> {
    let paths = manifest.settings["rules"].as_array().into_iter().flatten();
    paths.filter_map(|path| Path::new(path.as_str()?).file_name()).collect()
}

/// The features of the plates that are `kept` from a table of wells. Such plates cannot be compared with cells.
fn features_of_kept_tables(
    job: &Job,
    transaction: &Transaction,
    done: &[usize],
    kept: &[PartRecord],
) -> Result<Vec<String>> {
    let Some(first) = kept.first() else { return Ok(Vec::new()) };
    let were_wells = kept.iter().all(|part| part.table != WellTable::FineCounts.name());
    if were_wells != job.is_table_of_wells && !done.is_empty() {
        let [earlier, new] =
            [were_wells, !were_wells].map(|is_table| if is_table { "a table of wells" } else { "cells" });
        let out = job.config.require_out()?.display();
        return Err(Error::usage(format!("{out} keeps {} from {earlier}, and these plates are {new}", first.key))
            .detail("the two cannot be compared; use another --out, or --prune to drop the earlier plates"));
    }
    let Some(listed) = transaction.previous_parts().find(|part| were_wells && part.table == STABILITY) else {
        return Ok(Vec::new());
    };
    Ok(transaction.store.read(listed)?.texts("feature")?.iter().flatten().map(String::from).collect())
}

/// The cells of a plate, as far as they were counted.
fn cells_on(screen: &Screen, cells: &Int64Array, plate: usize) -> Option<u64> {
    let wells = &screen.plates[plate].wells;
    let own = cells.slice(wells.start, wells.len());
    Some(own.iter().flatten().sum::<i64>() as u64).filter(|&sum| sum > 0 || own.iter().all(|count| count.is_some()))
}

fn summarise(job: &Job, status: &PlateStatus, cells: &Int64Array, done: &[usize], read: &BTreeSet<usize>) -> Summary {
    let (design, screen) = (&job.design, &job.design.screen);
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
        warnings: Warning::ranked(screen.all_warnings().into_iter().chain(design.warnings())),
        ..Summary::default()
    }
}

/// The names of the settings that differ, except `cells`, since plates come and go. Results that have no plates were
/// written by `score` alone, and are not compared.
fn changed_settings(last: &Manifest, new: &Manifest) -> Vec<String> {
    let settings = new.settings.as_object().filter(|_| !last.plates.is_empty()).into_iter().flatten();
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

fn inputs(screen: &Screen) -> Vec<InputRecord> {
    let is_readable = |path| !screen.unreadable.iter().any(|file| file.path == path);
    let readable = screen.files().filter(|file| is_readable(&*file.path)).map(|file| InputRecord {
        path: file.path.to_string_lossy().into(),
        bytes: Some(file.info.stamp.bytes),
        modified: file.info.stamp.modified.map(RunRecord::time),
        error: None,
    });
    let unreadable = screen.unreadable.iter().map(|file| InputRecord {
        path: file.path.to_string_lossy().into(),
        bytes: None,
        modified: None,
        error: Some(file.error.to_string()),
    });
    readable.chain(unreadable).collect()
}

fn done_plate(design: &Design, plate: usize, cells: &Int64Array) -> PlateRecord {
    let screen = &design.screen;
    PlateRecord {
        plate: screen.plates[plate].id.clone(),
        state: PlateState::Done,
        reason: None,
        cells: cells_on(screen, cells, plate),
        control_groups: design.groups_on(plate).map(|group| design.groups[group].name.clone()).collect(),
        inputs: screen.plates[plate]
            .parts
            .iter()
            .map(|part| screen.file(part.file).path.to_string_lossy().into())
            .collect(),
    }
}

fn archived_plate(previous: &PlateRecord) -> PlateRecord {
    let reason = Some("its files are gone, and its rows are kept until a run with --prune".into());
    PlateRecord { state: PlateState::Archived, reason, ..previous.clone() }
}

fn failed_plate(id: &PlateId, status: &PlateStatus, fault: &Error) -> PlateRecord {
    let reason = fault.to_string();
    match status.previous.get(id) {
        Some(previous) => PlateRecord { state: PlateState::Stale, reason: Some(reason), ..previous.clone() },
        None => PlateRecord {
            plate: id.clone(),
            state: if fault.kind == ErrorKind::Waiting { PlateState::Waiting } else { PlateState::Failed },
            reason: Some(reason),
            cells: None,
            control_groups: Vec::new(),
            inputs: Vec::new(),
        },
    }
}
