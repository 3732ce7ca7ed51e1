//! The tables of phenotypes: their models, the enrichment of wells and treatments, and the classes of cells.

use std::collections::{BTreeSet, HashMap, HashSet};

use arrow::array::{AsArray, BooleanArray, RecordBatch, StringArray};
use arrow::compute::kernels::zip::zip;
use cytofusion_analysis::design::Treatments;
use cytofusion_analysis::phenotypes::{Model, WellClassCounts, enrichment_tables};
use cytofusion_core::{Config, Error, PlateId, PriorFrom, Result};
use cytofusion_store::tables::{
    CELL_CLASSES, ENRICHMENT, MODELS, OF_PHENOTYPES, TREATMENT_ENRICHMENT, WELLS, Wells, batch, required,
};
use cytofusion_store::{Manifest, PartRecord, PlateRecord, Transaction};
use itertools::Itertools;

use super::class_counts::ClassCounts;
use super::kept::{Kept, lacking};
use super::stored_counts::StoredCounts;
use super::summary::ScoreSummary;
use crate::operator::{Job, classes_part};

pub(super) fn check_prior(config: &Config, transaction: &Transaction) -> Result<()> {
    if config.prior == PriorFrom::Controls && config.controls.is_none() && recorded_controls(transaction)?.is_empty() {
        return Err(Error::usage("--prior controls needs the negative controls").detail("name them with --controls"));
    }
    Ok(())
}

/// The plate and the name of each well that is a negative control in the results so far.
fn recorded_controls(transaction: &Transaction) -> Result<HashSet<(String, String)>> {
    let parts = transaction.previous_parts();
    let mut controls = HashSet::new();
    for part in parts.filter(|part| part.table == WELLS && transaction.has(part)) {
        let wells = Wells::new(transaction.store.read(part)?, None)?;
        let named = |well: usize| (wells.plate_name(well).to_owned(), wells.names.value(well).to_owned());
        controls.extend(wells.facts.iter().positions(|well| well.is_control).map(named));
    }
    Ok(controls)
}

/// The wells whose enrichment is to be scored, and where their plates' counts come from.
pub(super) struct Scoring<'a> {
    pub wells: &'a Wells,
    /// The plates of the screen that were to be counted, and their counts.
    pub plates: &'a [usize],
    pub counted: ClassCounts,
    pub kept: &'a Kept,
    pub archived: &'a BTreeSet<PlateId>,
}

/// One model's counts of every well.
struct Gathered<'a> {
    counts: WellClassCounts,
    /// The wells that get rows.
    scored: Vec<usize>,
    classes: Vec<PartRecord>,
    /// The plates that have the counts of an earlier run although their files are there, and those that have none.
    stale: HashSet<&'a str>,
    uncounted: Vec<&'a PlateId>,
}

/// The files of the phenotypes that are in the results, and that are not scored now.
pub(super) fn other_phenotypes<'a>(
    models: &'a [Model],
    transaction: &'a Transaction,
) -> impl Iterator<Item = PartRecord> {
    let earlier = transaction
        .previous_parts()
        .filter(|part| OF_PHENOTYPES.contains(&part.table.as_str()) && transaction.has(part));
    earlier.filter(|part| models.iter().all(|model| model.name != part.key)).cloned()
}

/// A model's file of `models`.
pub(super) fn write_model(model: &Model, transaction: &Transaction) -> Result<PartRecord> {
    let text = batch([
        required("phenotype", StringArray::from(vec![model.name.as_str()])),
        required("rules", StringArray::from(vec![model.text()])),
    ])?;
    transaction.store.write(MODELS, &model.name, &text)
}

impl Scoring<'_> {
    /// Scores the job's models, and adds their files to `manifest` with those of the other phenotypes in the results.
    pub fn store(self, job: &Job, transaction: &Transaction, manifest: &mut Manifest) -> Result<ScoreSummary> {
        let config = &job.config;
        let store = &transaction.store;
        let faults = &self.counted.faults;
        manifest.parts.extend(other_phenotypes(&job.models, transaction));
        let others = manifest.parts.iter().filter(|part| part.table == MODELS).map(|part| &part.key);
        let filter_of = |name: &String| Some((name.clone(), transaction.previous.as_ref()?.filter_of(name)));
        manifest.scored_with = others.filter_map(filter_of).collect();
        let mut summary = ScoreSummary::default();
        if job.models.is_empty() {
            return Ok(summary);
        }
        if let Some(fault) = faults.values().next().filter(|_| faults.len() >= self.plates.len()) {
            return Err(fault.clone());
        }

        let mut wells = self.wells.clone();
        if !config.has_reference() {
            let controls = recorded_controls(transaction)?;
            for well in 0..wells.facts.len() {
                wells.facts[well].is_control =
                    controls.contains(&(wells.plate_name(well).into(), wells.names.value(well).into()));
            }
        }
        let failed = self.failed_plates(job, transaction)?;
        for (number, model) in job.models.iter().enumerate() {
            let Gathered { counts, scored, classes, stale, uncounted } =
                self.gather(job, number, &failed, transaction)?;
            let counted = scored.iter().copied().filter(|&well| !counts[well].is_empty()).collect_vec();
            let treatments = Treatments::of(&wells, counted.iter().copied(), &config.replicate_columns())?;
            let [of_wells, of_treatments] =
                enrichment_tables(model, &counts, &wells, &scored, &treatments, config.prior)?;
            manifest.parts.push(write_model(model, transaction)?);
            manifest.parts.push(store.write(ENRICHMENT, &model.name, &marked_stale(of_wells, &stale)?)?);
            manifest.parts.push(store.write(TREATMENT_ENRICHMENT, &model.name, &of_treatments)?);
            manifest.parts.extend(classes);
            manifest.scored_with.insert(model.name.clone(), Manifest::filter_in(&config.recorded()));

            let totals = (0..=model.classes.len()).map(|class| counted.iter().map(|&well| counts[well][class]).sum());
            let classes = model.classes.iter().cloned().chain([String::new()]);
            summary.phenotypes.push((model.name.clone(), classes.zip(totals).collect()));
            summary.wells = summary.wells.max(counted.len());
            summary.warnings.extend(lacking(&format!("the phenotype {}", model.name), uncounted.into_iter()));
        }
        summary.failures = faults.values().dedup().cloned().collect();
        Ok(summary)
    }

    /// What is stored of the plates that turned out to be unreadable only in the columns that the rules use.
    fn failed_plates(&self, job: &Job, transaction: &Transaction) -> Result<Vec<PlateRecord>> {
        let has_failed = |plate: &&PlateRecord| {
            job.design.screen.find_plate(&plate.plate).is_some_and(|plate| self.counted.faults.contains_key(&plate))
        };
        let earlier = transaction.previous.iter().flat_map(Manifest::stored_plates);
        let failed = earlier.filter(|_| !self.counted.faults.is_empty()).filter(has_failed);
        let mut failed = failed.filter_map(|plate| transaction.with_originals(plate).ok()).collect_vec();
        transaction.keep_phenotypes(&mut failed.iter_mut().collect_vec())?;
        Ok(failed)
    }

    fn gather<'a>(
        &'a self,
        job: &Job,
        number: usize,
        failed: &'a [PlateRecord],
        transaction: &Transaction,
    ) -> Result<Gathered<'a>> {
        let screen = &job.design.screen;
        let model = &job.models[number];
        let wells = self.wells;
        let fresh = self.plates.iter().copied().filter(|plate| !self.counted.faults.contains_key(plate));
        let fresh: HashMap<&str, usize> = fresh.map(|plate| (screen.plates[plate].id.as_str(), plate)).collect();
        let mut stored = StoredCounts::new(job, model, transaction);
        let mut all = Gathered {
            counts: vec![Vec::new(); wells.facts.len()],
            scored: Vec::new(),
            classes: Vec::new(),
            stale: HashSet::new(),
            uncounted: Vec::new(),
        };
        for (name, own) in &wells.plates {
            let included = own.clone().filter(|&well| !wells[well].is_excluded);
            if let Some(&plate) = fresh.get(name.as_str()) {
                all.counts[own.clone()]
                    .clone_from_slice(&self.counted.counts[number][screen.plates[plate].wells.clone()]);
                all.classes.extend(job.config.cell_classes.then(|| classes_part(&job.design, model, plate)));
                all.scored.extend(included);
                continue;
            }
            let kept = self.kept.plates.iter().find(|plate| plate.id().as_str() == name);
            let failed = failed.iter().find(|plate| plate.plate.as_str() == name);
            let Some(record) = kept.map(|plate| &plate.record).or(failed) else { continue };
            all.scored.extend(included.clone());
            let Some(classified) = stored.find(record)? else {
                all.uncounted.push(&record.plate);
                continue;
            };
            let mut counts = stored.counts(classified)?;
            for well in included.clone() {
                let of_no_cells = (wells[well].cells == 0).then(|| vec![0; model.classes.len() + 1]);
                all.counts[well] = counts.remove(wells.names.value(well)).or(of_no_cells).unwrap_or_default();
            }
            all.uncounted.extend(included.clone().any(|well| all.counts[well].is_empty()).then_some(&record.plate));
            all.stale.extend((!self.archived.contains(&record.plate)).then_some(name.as_str()));
            // Classes that cannot be made again stay in their table, also when no others are asked for.
            match (classified.part(CELL_CLASSES), kept) {
                (Some(original), Some(plate)) => all.classes.push(plate.classes(original, &model.name, transaction)?),
                (original, _) => all.classes.extend(original.filter(|part| part.key == model.name).cloned()),
            }
        }
        Ok(all)
    }
}

fn marked_stale(rows: RecordBatch, stale: &HashSet<&str>) -> Result<RecordBatch> {
    if stale.is_empty() {
        return Ok(rows);
    }
    let (schema, mut columns, _) = rows.into_parts();
    let plate = schema.index_of("plate")?;
    let reason = schema.index_of("reason")?;
    let is_stale = BooleanArray::from_unary(columns[plate].as_string::<i32>(), |plate| stale.contains(plate));
    let mark = StringArray::new_scalar("stale: the plate failed when it was last scored");
    columns[reason] = zip(&is_stale, &mark, &columns[reason])?;
    Ok(RecordBatch::try_new(schema, columns)?)
}
