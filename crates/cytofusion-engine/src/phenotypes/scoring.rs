//! Scoring phenotypes into a results folder, alone or as part of a run.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::{concat_batches, filter_record_batch};
use cytofusion_screen::{Error, Result};
use itertools::Itertools;

use super::counting::Pass;
use super::{Model, PriorFrom, enrichment};
use crate::design::{Design, Faults};
use crate::store::{Encoder, Files, Manifest, PartRecord, PartWriter, Staging, damaged_part, read_part};
use crate::stored::{Wells, column};
use crate::tables::{CELL_CLASSES, ENRICHMENT, MODELS, OF_PHENOTYPES, TREATMENT_ENRICHMENT, WELLS, batch, required};
use crate::treatments::Treatments;
use crate::{Analysis, Progress};

/// The models of an analysis.
pub(crate) struct Phenotypes(Vec<Model>);

#[derive(Debug, Default)]
pub struct ScoreSummary {
    pub wells: usize,
    /// Each phenotype's name, and its cells of each class; last, under an empty name, the unclassified.
    pub phenotypes: Vec<(String, Vec<(String, u64)>)>,
    pub failures: Vec<Error>,
    pub warnings: Vec<Error>,
}

impl Phenotypes {
    pub fn read(analysis: &Analysis) -> Result<Self> {
        if analysis.prior == PriorFrom::Controls && analysis.controls.is_none() {
            return Err(
                Error::usage("--prior controls needs the negative controls").detail("name them with --controls")
            );
        }
        Model::read_all(&analysis.rules).map(Self)
    }

    /// Refuses rules that use a column which the cells lack.
    pub fn check(&self, design: &Design) -> Result<()> {
        self.0.iter().try_for_each(|model| model.columns(&design.screen.catalog).map(drop))
    }

    /// Scores `plates`, and returns the parts of every phenotype: these, and those of earlier results.
    pub fn stage(
        &self,
        design: &Design,
        plates: &[usize],
        analysis: &Analysis,
        staging: &Staging,
        progress: &dyn Progress,
    ) -> Result<(Vec<PartRecord>, ScoreSummary)> {
        let models = if plates.is_empty() { &[][..] } else { &self.0 };
        let earlier = staging.previous.iter().flat_map(|manifest| &manifest.parts);
        let is_kept = |part: &&PartRecord| {
            OF_PHENOTYPES.contains(&part.table.as_str())
                && models.iter().all(|model| model.name != part.key)
                && staging.still_has(part)
        };
        let (mut parts, mut summary) = (earlier.filter(is_kept).cloned().collect_vec(), ScoreSummary::default());
        if models.is_empty() {
            return Ok((parts, summary));
        }

        let screen = &design.screen;
        let is_scored = screen
            .wells
            .iter()
            .zip(&design.is_excluded)
            .map(|(well, is_excluded)| !is_excluded && plates.binary_search(&well.plate).is_ok())
            .collect_vec();
        let (mut faults, mut writers) =
            (Faults::new(), models.iter().map(|_| None::<(Encoder, PartWriter)>).collect_vec());
        let write = |model: usize, rows: &RecordBatch| {
            let (encoder, writer) = match &mut writers[model] {
                Some(open) => open,
                none => {
                    let encoder = Encoder::new(rows.schema())?;
                    let writer = encoder.create(staging.path(CELL_CLASSES, &models[model].name))?;
                    none.insert((encoder, writer))
                }
            };
            writer.append(encoder.encode(rows)?)
        };
        let counts = Pass::new(screen, models, analysis.cell_classes)?.run(&is_scored, &mut faults, progress, write)?;
        // The classes of a plate's first cells may have been written before it failed.
        if let Some(fault) = faults.values().next().filter(|_| analysis.cell_classes || faults.len() >= plates.len()) {
            return Err(fault.clone());
        }

        let scored = (0..is_scored.len())
            .filter(|&well| is_scored[well] && !faults.contains_key(&screen.wells[well].plate))
            .collect_vec();
        let wells = Wells::new(design.wells_table()?)?;
        let treatments = Treatments::of(&wells, scored.iter().copied(), &analysis.treatment)?;
        for ((model, counts), writer) in models.iter().zip(&counts).zip(writers) {
            let text = batch([
                required("phenotype", StringArray::from(vec![model.name.as_str()])),
                required("rules", StringArray::from(vec![model.text()])),
            ])?;
            let [of_wells, of_treatments] =
                enrichment::tables(model, counts, &wells, &scored, &treatments, analysis.prior)?;
            let has_failures =
                !(faults.is_empty() && screen.unreadable.is_empty() && plates == design.sound_plates(&Faults::new()));
            let of_wells = if has_failures { with_stale_rows(of_wells, model, staging)? } else { of_wells };
            for (table, rows) in [(MODELS, text), (ENRICHMENT, of_wells), (TREATMENT_ENRICHMENT, of_treatments)] {
                staging.write(table, &model.name, &rows)?;
                parts.push(staging.part(table, &model.name));
            }
            if let Some((_, writer)) = writer {
                writer.finish()?;
                parts.push(staging.part(CELL_CLASSES, &model.name));
            }
            let totals = (0..=model.classes.len()).map(|class| scored.iter().map(|&well| counts[well][class]).sum());
            summary
                .phenotypes
                .push((model.name.clone(), model.classes.iter().cloned().chain([String::new()]).zip(totals).collect()));
        }
        summary.wells = scored.len();
        summary.failures = faults.into_values().dedup().collect();
        Ok((parts, summary))
    }
}

/// Adds what the same model last found on the plates that `rows` lack, so that a plate that fails loses nothing.
fn with_stale_rows(rows: RecordBatch, model: &Model, staging: &Staging) -> Result<RecordBatch> {
    let Some(previous) = &staging.previous else { return Ok(rows) };
    let part = previous
        .parts
        .iter()
        .find(|part| part.table == ENRICHMENT && part.key == model.name && staging.still_has(part));
    let Some(part) =
        part.filter(|_| stored_models(&staging.files(previous)).is_ok_and(|models| models.contains(model)))
    else {
        return Ok(rows);
    };
    let fresh: HashSet<&str> = column(&rows, "plate")?.as_string::<i32>().iter().flatten().collect();
    let mut all = vec![rows.clone()];
    for earlier in staging.read(part)? {
        let is_stale =
            BooleanArray::from_unary(column(&earlier, "plate")?.as_string::<i32>(), |plate| !fresh.contains(plate));
        let (schema, mut columns, count) = filter_record_batch(&earlier, &is_stale)?.into_parts();
        columns[schema.index_of("reason")?] =
            Arc::new(StringArray::new_repeated("stale: the plate failed when it was last scored", count));
        all.push(RecordBatch::try_new(rows.schema(), columns)?);
    }
    Ok(concat_batches(rows.schema_ref(), &all)?)
}

/// Scores the models of `analysis` into `results`, whose other tables stay as they are. It blocks.
pub fn score(analysis: &Analysis, results: &Path, progress: &dyn Progress) -> Result<ScoreSummary> {
    let phenotypes = Phenotypes::read(analysis)?;
    if phenotypes.0.is_empty() {
        return Err(Error::usage("no rules were named")
            .detail("add --rules FILE; cytofusion train and cytofusion label make such files"));
    }
    progress.start("reading the sources", None);
    let mut analysis = analysis.clone();
    analysis.inputs.use_disk_of(results);
    let design = Design::new(Arc::new(analysis.open_screen()?), &analysis)?;
    phenotypes.check(&design)?;
    let (screen, faults) = (&design.screen, design.unreadable_plates());
    let failures =
        screen.unreadable.iter().map(|file| file.error.clone()).chain(faults.values().cloned()).collect_vec();
    let plates = design.sound_plates(&faults);
    if plates.is_empty() {
        return Err(failures.into_iter().next().unwrap_or_else(|| {
            Error::failed("there are no cells to score").detail("check --where and --exclude-wells")
        }));
    }

    let staging = Staging::begin(results)?;
    let (parts, mut summary) = phenotypes.stage(&design, &plates, &analysis, &staging, progress)?;
    let mut manifest = Manifest::new(staging.run, analysis.to_json(), Vec::new());
    match staging.previous.clone().filter(|previous| !previous.plates.is_empty()) {
        Some(of_run) => manifest = Manifest { run: staging.run, ..of_run },
        // Until a run writes it, so that the scores can be joined to the plate map.
        None => {
            staging.write(WELLS, "screen", &design.wells_table()?)?;
            manifest.parts.push(staging.part(WELLS, "screen"));
        }
    }
    manifest.parts.retain(|part| !OF_PHENOTYPES.contains(&part.table.as_str()));
    manifest.parts.extend(parts);
    staging.publish(&manifest)?;
    summary.failures.splice(..0, failures);
    summary.warnings.clone_from(&screen.warnings);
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
