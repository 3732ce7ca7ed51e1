//! Scoring phenotypes into a results folder, whose other tables stay as they are.

use std::sync::Arc;

use cytofusion_core::{Config, Error, ErrorKind, Result, Warning};
use cytofusion_store::tables::OF_PHENOTYPES;
use cytofusion_store::{Manifest, PlateRecord, RunKind, Transaction};
use itertools::Itertools;

use super::begin::begin;
use super::class_counts::{ClassCounts, count_classes};
use super::commit::{RunTotals, commit};
use super::enrichment::Scoring;
use super::kept::Kept;
use super::plate_status::PlateStatus;
use super::records::{archived_plate, done_plate, inputs};
use super::summary::ScoreSummary;
use super::wells::{all_wells, cell_counts, write_wells};
use crate::context::RunContext;
use crate::operator::Job;

/// Scores the rules of `config` into the folder that it names.
pub fn score(config: &Config, context: &RunContext) -> Result<ScoreSummary> {
    if config.rules.is_empty() {
        return Err(Error::usage("no rules were named")
            .detail("add --rules FILE; cytofusion train and cytofusion label make such files"));
    }
    let (transaction, job) = begin(RunKind::Score, config, &context.resources)?;
    let job = Arc::new(job);
    let design = &job.design;
    let screen = &job.design.screen;
    let status = context.resources.install(|| PlateStatus::new(&job, &transaction))?;
    let faults = screen.unreadable.iter().map(|file| &file.error).chain(status.failures().map(|(_, fault)| fault));
    let (waiting, failures): (Vec<Error>, Vec<Error>) =
        faults.unique_by(ToString::to_string).cloned().partition(|fault| fault.kind == ErrorKind::Waiting);
    let plates = status.sound_plates();
    if plates.is_empty() {
        return Err(failures.into_iter().chain(waiting).next().unwrap_or_else(|| {
            Error::failed("there are no cells to score").detail("check --where and --exclude-wells")
        }));
    }

    let counted = count_classes(&job, &plates, &transaction, context.cluster.as_deref())?;
    let plates_read = counted.read.len();
    let cells_read = counted.read.iter().map(|&plate| screen.cells_of(plate)).sum();
    let (manifest, mut summary) = context.resources.install(|| manifest(&job, &transaction, &status, counted))?;
    summary.failures.splice(..0, failures);
    summary.waiting = waiting;
    summary.warnings = Warning::ranked(
        screen
            .all_warnings()
            .into_iter()
            .chain(design.condition_warnings())
            .chain(status.warning())
            .chain(summary.warnings),
    );
    let totals = RunTotals { plates: plates.len(), plates_read, cells_read, errors: summary.failures.len() };
    summary.warnings.extend(commit(&transaction, manifest, totals, screen, context)?);
    Ok(summary)
}

fn manifest(
    job: &Job,
    transaction: &Transaction,
    status: &PlateStatus,
    counted: ClassCounts,
) -> Result<(Manifest, ScoreSummary)> {
    let design = &job.design;
    let screen = &job.design.screen;
    let plates = status.sound_plates();
    let mut kept = Kept::new(job, transaction, &status.kept())?;
    transaction.keep_phenotypes(&mut kept.plates.iter_mut().map(|plate| &mut plate.record).collect_vec())?;
    let cells = cell_counts(job, &[])?;
    let is_kept = |&plate: &usize| kept.plates.iter().any(|kept| *kept.id() == screen.plates[plate].id);
    let others = (0..screen.plates.len()).filter(|plate| !is_kept(plate)).collect_vec();
    let wells = all_wells(design, &others, cells.clone(), &kept)?;

    let mut manifest = Manifest::new(transaction.run, job.config.recorded(), Vec::new());
    if let Some(of_run) = transaction.previous.clone().filter(Manifest::is_of_run) {
        manifest = Manifest { run: transaction.run, ..of_run };
        manifest.parts.retain(|part| !OF_PHENOTYPES.contains(&part.table.as_str()) && transaction.has(part));
        manifest.intermediates.retain(|part| transaction.has(part));
        for plate in manifest.plates.iter_mut().chain(&mut manifest.shelved).filter(|plate| plate.state.has_rows()) {
            match kept.plates.iter().find(|kept| *kept.id() == plate.plate) {
                Some(kept) => plate.originals.clone_from(&kept.record.originals),
                None if plate.originals.is_some() => {
                    *plate = transaction.with_originals(plate)?;
                    // The plate has just been counted again, and those counts are the ones to keep.
                    let is_counted = screen.find_plate(&plate.plate).is_some_and(|now| plates.contains(&now));
                    plate.originals.iter_mut().filter(|_| is_counted).for_each(|kept| kept.phenotypes.clear());
                }
                None => {}
            }
        }
    } else {
        // No run has written the table `wells` yet, and the scores need it to be joined to the plate map.
        write_wells(&wells, screen, &transaction.store, &mut manifest)?;
        let of_kept = kept.plates.iter().map(|plate| &plate.record);
        manifest.inputs = inputs(screen, transaction.previous.as_ref(), of_kept.clone());
        let mark =
            |plate: PlateRecord| if status.archived.contains(&plate.plate) { archived_plate(plate) } else { plate };
        manifest.plates =
            plates.iter().map(|&plate| done_plate(design, plate, &cells)).chain(of_kept.cloned().map(mark)).collect();
    }
    let scoring = Scoring { wells: &wells, plates: &plates, counted, kept: &kept, archived: &status.archived };
    let summary = scoring.store(job, transaction, &mut manifest)?;
    Ok((manifest, summary))
}
