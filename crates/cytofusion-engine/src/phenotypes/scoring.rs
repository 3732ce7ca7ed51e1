//! Scoring phenotypes into a results folder, alone or as part of a run.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::{concat_batches, filter_record_batch};
use cytofusion_screen::{Error, ErrorKind, PlateId, Result, as_text};
use itertools::Itertools;
use serde::Serialize;

use super::recall::classes_part;
use super::{Counted, Model, PriorFrom, count, enrichment};
use crate::conclusion::conclude;
use crate::operator::Job;
use crate::store::{Command, Files, Manifest, PartRecord, Staging, damaged_part, read_part};
use crate::stored::{Wells, column};
use crate::tables::{
    CELL_CLASSES, ENRICHMENT, MODELS, OF_PHENOTYPES, SCREEN, TREATMENT_ENRICHMENT, WELLS, batch, required,
};
use crate::treatments::Treatments;
use crate::{Analysis, Means, workers};

#[derive(Debug, Default, Serialize)]
pub struct ScoreSummary {
    pub wells: usize,
    /// Each phenotype's name, and its cells of each class; last, under an empty name, the unclassified.
    pub phenotypes: Vec<(String, Vec<(String, u64)>)>,
    pub failures: Vec<Error>,
    pub waiting: Vec<Error>,
    pub warnings: Vec<Error>,
}

pub(crate) fn check_prior(analysis: &Analysis, staging: &Staging) -> Result<()> {
    if analysis.prior == PriorFrom::Controls && analysis.controls.is_none() && recorded_controls(staging)?.is_empty() {
        return Err(Error::usage("--prior controls needs the negative controls").detail("name them with --controls"));
    }
    Ok(())
}

/// The plate and the name of each well that is a negative control in the results so far.
fn recorded_controls(staging: &Staging) -> Result<HashSet<(String, String)>> {
    let parts = staging.previous.iter().flat_map(|manifest| &manifest.parts);
    let mut controls = HashSet::new();
    for part in parts.filter(|part| part.table == WELLS && staging.has(part)) {
        for rows in staging.shelf.read(part)? {
            let wells = Wells::new(rows)?;
            let named = |well: usize| (wells.plate_name(well).to_owned(), wells.names.value(well).to_owned());
            controls.extend(wells.facts.iter().positions(|well| well.is_control).map(named));
        }
    }
    Ok(controls)
}

/// Scores `plates`, and returns the parts of every phenotype: these, and those of earlier results.
/// Another plate keeps what the same model last found on it if it `has_failed`.
pub(crate) fn stage(
    job: &Job,
    plates: &[usize],
    Counted { counts, faults, .. }: Counted,
    staging: &Staging,
    has_failed: impl Fn(&PlateId) -> bool,
) -> Result<(Vec<PartRecord>, ScoreSummary)> {
    let (design, screen, analysis, shelf) = (&job.design, &job.design.screen, &job.analysis, &staging.shelf);
    let models = if plates.is_empty() { &[][..] } else { &job.models };
    let earlier = staging.previous.iter().flat_map(|manifest| &manifest.parts);
    let earlier = earlier.filter(|part| OF_PHENOTYPES.contains(&part.table.as_str()) && staging.has(part));
    let is_kept = |part: &&PartRecord| models.iter().all(|model| model.name != part.key);
    let (mut parts, mut summary) = (earlier.clone().filter(is_kept).cloned().collect_vec(), ScoreSummary::default());
    if models.is_empty() {
        return Ok((parts, summary));
    }
    if let Some(fault) = faults.values().next().filter(|_| faults.len() >= plates.len()) {
        return Err(fault.clone());
    }

    let has_failed =
        |id: &PlateId| has_failed(id) || screen.find_plate(id).is_some_and(|plate| faults.contains_key(&plate));
    let plates = plates.iter().copied().filter(|plate| !faults.contains_key(plate)).collect_vec();
    let scored = plates.iter().flat_map(|&plate| screen.plates[plate].wells.clone());
    let scored = scored.filter(|&well| !design.is_excluded[well]).collect_vec();
    let mut wells = Wells::new(design.wells_table()?)?;
    if !analysis.has_reference() {
        let controls = recorded_controls(staging)?;
        for well in 0..wells.facts.len() {
            wells.facts[well].is_control =
                controls.contains(&(wells.plate_name(well).into(), wells.names.value(well).into()));
        }
    }
    let treatments = Treatments::of(&wells, scored.iter().copied(), &analysis.treatment)?;
    for (model, counts) in models.iter().zip(&counts) {
        let text = batch([
            required("phenotype", StringArray::from(vec![model.name.as_str()])),
            required("rules", StringArray::from(vec![model.text()])),
        ])?;
        let text = shelf.write(MODELS, &model.name, &text)?;
        let is_same_model = earlier.clone().any(|part| part.stored == text.stored);
        let last =
            |table| earlier.clone().filter(move |part| is_same_model && part.table == table && part.key == model.name);

        let [of_wells, of_treatments] =
            enrichment::tables(model, counts, &wells, &scored, &treatments, analysis.prior)?;
        let rows = last(ENRICHMENT).next().map(|part| shelf.read(part)).transpose()?.unwrap_or_default();
        let names: Vec<StringArray> =
            rows.iter().map(|rows| Ok::<_, Error>(as_text(column(rows, "plate")?)?)).try_collect()?;
        let stale = names
            .iter()
            .flatten()
            .flatten()
            .unique()
            .map(|plate| PlateId::new(plate, None))
            .filter(has_failed)
            .collect_vec();
        let of_wells = with_stale_rows(of_wells, &rows, &stale)?;
        parts.push(text);
        parts.push(shelf.write(ENRICHMENT, &model.name, &of_wells)?);
        parts.push(shelf.write(TREATMENT_ENRICHMENT, &model.name, &of_treatments)?);
        if analysis.cell_classes {
            let fresh = plates.iter().map(|&plate| classes_part(design, model, plate));
            let paths =
                stale.iter().map(|id| PartRecord::of_pair(CELL_CLASSES, &model.name, Some(id), 0).path).collect_vec();
            parts.extend(fresh.chain(last(CELL_CLASSES).filter(|part| paths.contains(&part.path)).cloned()));
        }
        let totals = (0..=model.classes.len()).map(|class| scored.iter().map(|&well| counts[well][class]).sum());
        let classes = model.classes.iter().cloned().chain([String::new()]);
        summary.phenotypes.push((model.name.clone(), classes.zip(totals).collect()));
    }
    summary.wells = scored.len();
    summary.failures = faults.into_values().dedup().collect();
    Ok((parts, summary))
}

/// Adds the `earlier` rows of the `stale` plates.
fn with_stale_rows(rows: RecordBatch, earlier: &[RecordBatch], stale: &[PlateId]) -> Result<RecordBatch> {
    let stale: HashSet<&str> = stale.iter().map(PlateId::as_str).collect();
    let mut all = vec![rows.clone()];
    for earlier in earlier {
        let is_stale =
            BooleanArray::from_unary(column(earlier, "plate")?.as_string::<i32>(), |plate| stale.contains(plate));
        let (schema, mut columns, count) = filter_record_batch(earlier, &is_stale)?.into_parts();
        columns[schema.index_of("reason")?] =
            Arc::new(StringArray::new_repeated("stale: the plate failed when it was last scored", count));
        all.push(RecordBatch::try_new(rows.schema(), columns)?);
    }
    Ok(concat_batches(rows.schema_ref(), &all)?)
}

/// Scores the models of `analysis` into `results`, whose other tables stay as they are.
pub async fn score(analysis: &Analysis, results: &Path, means: &Means) -> Result<ScoreSummary> {
    if analysis.rules.is_empty() {
        return Err(Error::usage("no rules were named")
            .detail("add --rules FILE; cytofusion train and cytofusion label make such files"));
    }
    let (staging, job) = crate::run::begin(Command::Score, analysis, results, means).await?;
    let (job, design) = (Arc::new(job.clone()), job.design);
    let (screen, faults) = (&design.screen, design.unreadable_plates());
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

    let counted = count(&job, &plates, &staging, means).await?;
    let (all, read, cells) =
        (plates.len(), counted.read.len(), counted.read.iter().map(|&plate| screen.cells_of(plate)).sum());
    let held = staging.clone();
    let work = move || {
        // Nothing says which plates an unreadable file held, so any that is missing may be one.
        let screen = &job.design.screen;
        let has_failed = |id: &PlateId| {
            screen.find_plate(id).map_or(!screen.unreadable.is_empty(), |plate| faults.contains_key(&plate))
        };
        stage(&job, &plates, counted, &held, has_failed)
    };
    let (parts, mut summary) = workers::spawn(work).await??;
    let mut manifest = Manifest::new(staging.run, analysis.to_json(), Vec::new());
    match staging.previous.clone().filter(|previous| !previous.plates.is_empty()) {
        Some(of_run) => manifest = Manifest { run: staging.run, ..of_run },
        // Until a run writes it, so that the scores can be joined to the plate map.
        None => manifest.parts.push(staging.shelf.write(WELLS, SCREEN, &design.wells_table()?)?),
    }
    manifest
        .parts
        .retain(|part| !OF_PHENOTYPES.contains(&part.table.as_str()) && (staging.has(part) || part.bytes == 0));
    manifest.parts.extend(parts);
    summary.failures.splice(..0, failures);
    summary.waiting = waiting;
    summary.warnings = screen.warnings.iter().cloned().chain(design.idle_conditions()).collect();
    summary.warnings.extend(conclude(staging, manifest, (all, read, cells, summary.failures.len()), means).await?);
    Ok(summary)
}

/// The models that results were scored with.
pub(crate) fn stored_models(files: &Files) -> Result<Vec<Model>> {
    let read = |(name, path): &(String, std::path::PathBuf)| {
        let rows = read_part(path)?;
        let text = rows
            .first()
            .map(|rows| column(rows, "rules"))
            .transpose()?
            .and_then(|texts| texts.as_string_opt::<i32>()?.iter().next()?);
        Model::parse(name, text.unwrap_or("")).map_err(|cause| damaged_part(path, cause))
    };
    files.get(MODELS).into_iter().flatten().map(read).collect()
}
