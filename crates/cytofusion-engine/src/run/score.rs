//! Scoring phenotypes into a results folder, whose other tables stay as they are.

use std::sync::Arc;

use cytofusion_core::{Config, Error, ErrorKind, PlateId, Result, Warning};
use cytofusion_store::tables::{OF_PHENOTYPES, SCREEN, WELLS};
use cytofusion_store::{Command, Manifest};

use super::archive::has_lost_files;
use super::begin::begin;
use super::class_counts::count_classes;
use super::commit::{RunTotals, commit};
use super::enrichment::store_enrichment;
use super::summary::ScoreSummary;
use crate::context::RunContext;

/// Scores the rules of `config` into the folder that it names.
pub fn score(config: &Config, context: &RunContext) -> Result<ScoreSummary> {
    if config.rules.is_empty() {
        return Err(Error::usage("no rules were named")
            .detail("add --rules FILE; cytofusion train and cytofusion label make such files"));
    }
    let (transaction, job) = begin(Command::Score, config, &context.resources)?;
    let job = Arc::new(job);
    let (design, screen) = (&job.design, &job.design.screen);
    let faults = design.unreadable_plates();
    let (waiting, failures): (Vec<Error>, Vec<Error>) = (screen.unreadable.iter().map(|file| &file.error))
        .chain(faults.values())
        .cloned()
        .partition(|fault| fault.kind == ErrorKind::Waiting);
    let plates = design.sound_plates(&faults);
    if plates.is_empty() {
        return Err(failures.into_iter().chain(waiting).next().unwrap_or_else(|| {
            Error::failed("there are no cells to score").detail("check --where and --exclude-wells")
        }));
    }

    let counted = count_classes(&job, &plates, &transaction, context.cluster.as_deref())?;
    let plates_read = counted.read.len();
    let cells_read = counted.read.iter().map(|&plate| screen.cells_of(plate)).sum();
    // Nothing says which plates an unreadable file held, so any that is missing may be one.
    let analysed = transaction.previous.iter().flat_map(|last| &last.plates).filter(|plate| plate.state.has_rows());
    let is_kept = |id: &PlateId| {
        !screen.unreadable.is_empty() || analysed.clone().any(|plate| plate.plate == *id && has_lost_files(plate))
    };
    let has_failed =
        |id: &PlateId| screen.find_plate(id).map_or_else(|| is_kept(id), |plate| faults.contains_key(&plate));
    let (parts, mut summary) =
        context.resources.install(|| store_enrichment(&job, &plates, counted, &transaction, has_failed))?;
    let mut manifest = Manifest::new(transaction.run, config.recorded(), Vec::new());
    match transaction.previous.clone().filter(|previous| !previous.plates.is_empty()) {
        Some(of_run) => manifest = Manifest { run: transaction.run, ..of_run },
        // No run has written the table `wells` yet, and the scores need it to be joined to the plate map.
        None => {
            manifest.parts.push(transaction.store.write(WELLS, SCREEN, &design.wells.rows.batch)?);
            manifest.renamed_columns = Some(design.wells.renamed_columns.clone());
        }
    }
    manifest
        .parts
        .retain(|part| !OF_PHENOTYPES.contains(&part.table.as_str()) && (transaction.has(part) || part.bytes == 0));
    manifest.intermediates.retain(|part| transaction.has(part));
    manifest.parts.extend(parts);
    summary.failures.splice(..0, failures);
    summary.waiting = waiting;
    summary.warnings = Warning::ranked(screen.all_warnings().into_iter().chain(design.condition_warnings()));
    let totals = RunTotals { plates: plates.len(), plates_read, cells_read, errors: summary.failures.len() };
    summary.warnings.extend(commit(&transaction, manifest, totals, screen, context)?);
    Ok(summary)
}
