//! The tables of phenotypes: their models, the enrichment of wells and treatments, and the classes of cells.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, StringArray};
use arrow::compute::{concat_batches, filter_record_batch};
use cytofusion_analysis::Treatments;
use cytofusion_analysis::phenotypes::enrichment_tables;
use cytofusion_core::{Config, Error, PlateId, PriorFrom, Result};
use cytofusion_store::tables::{
    CELL_CLASSES, ENRICHMENT, MODELS, OF_PHENOTYPES, TREATMENT_ENRICHMENT, WELLS, Wells, batch, required,
};
use cytofusion_store::{PartRecord, StoredRows, Transaction};
use itertools::Itertools;

use super::class_counts::ClassCounts;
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

/// Scores `plates` with the job's models, and returns their parts with those of the other phenotypes in the results.
/// A plate that `has_failed` keeps the rows that the same model last gave it.
pub(super) fn store_enrichment(
    job: &Job,
    plates: &[usize],
    ClassCounts { counts, faults, .. }: ClassCounts,
    transaction: &Transaction,
    has_failed: impl Fn(&PlateId) -> bool,
) -> Result<(Vec<PartRecord>, ScoreSummary)> {
    let (design, screen, config, store) = (&job.design, &job.design.screen, &job.config, &transaction.store);
    let models = if plates.is_empty() { &[][..] } else { &job.models };
    let earlier = transaction.previous_parts();
    let earlier = earlier.filter(|part| OF_PHENOTYPES.contains(&part.table.as_str()) && transaction.has(part));
    let is_kept = |part: &&PartRecord| models.iter().all(|model| model.name != part.key);
    let mut parts = earlier.clone().filter(is_kept).cloned().collect_vec();
    let mut summary = ScoreSummary::default();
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
    let scored = scored.filter(|&well| !design.wells[well].is_excluded).collect_vec();
    let mut wells = design.wells.clone();
    if !config.has_reference() {
        let controls = recorded_controls(transaction)?;
        for well in 0..wells.facts.len() {
            wells.facts[well].is_control =
                controls.contains(&(wells.plate_name(well).into(), wells.names.value(well).into()));
        }
    }
    let treatments = Treatments::of(&wells, scored.iter().copied(), &config.replicate_columns())?;
    for (model, counts) in models.iter().zip(&counts) {
        let text = batch([
            required("phenotype", StringArray::from(vec![model.name.as_str()])),
            required("rules", StringArray::from(vec![model.text()])),
        ])?;
        let text = store.write(MODELS, &model.name, &text)?;
        let is_same_model = earlier.clone().any(|part| part.stored == text.stored);
        let last =
            |table| earlier.clone().filter(move |part| is_same_model && part.table == table && part.key == model.name);

        let [of_wells, of_treatments] = enrichment_tables(model, counts, &wells, &scored, &treatments, config.prior)?;
        let (of_wells, stale) = match last(ENRICHMENT).next() {
            Some(part) => with_stale_rows(of_wells, &store.read(part)?, has_failed)?,
            None => (of_wells, Vec::new()),
        };
        parts.push(text);
        parts.push(store.write(ENRICHMENT, &model.name, &of_wells)?);
        parts.push(store.write(TREATMENT_ENRICHMENT, &model.name, &of_treatments)?);
        if config.cell_classes {
            let fresh = plates.iter().map(|&plate| classes_part(design, model, plate));
            let paths =
                stale.iter().map(|id| PartRecord::of_pair(CELL_CLASSES, &model.name, Some(id), 0).path).collect_vec();
            parts.extend(fresh.chain(last(CELL_CLASSES).filter(|part| paths.contains(&part.plain_path())).cloned()));
        }
        let totals = (0..=model.classes.len()).map(|class| scored.iter().map(|&well| counts[well][class]).sum());
        let classes = model.classes.iter().cloned().chain([String::new()]);
        summary.phenotypes.push((model.name.clone(), classes.zip(totals).collect()));
    }
    summary.wells = scored.len();
    summary.failures = faults.into_values().dedup().collect();
    Ok((parts, summary))
}

/// Adds the `earlier` rows of the plates that have failed, and names those plates.
fn with_stale_rows(
    rows: RecordBatch,
    earlier: &StoredRows,
    has_failed: impl Fn(&PlateId) -> bool,
) -> Result<(RecordBatch, Vec<PlateId>)> {
    let plates = earlier.texts("plate")?;
    let stale =
        plates.iter().flatten().unique().map(|plate| PlateId::new(plate, None)).filter(has_failed).collect_vec();
    let names: HashSet<&str> = stale.iter().map(PlateId::as_str).collect();
    let is_stale = BooleanArray::from_unary(&plates, |plate| names.contains(plate));
    let (schema, mut columns, count) =
        filter_record_batch(&earlier.in_schema(rows.schema_ref())?, &is_stale)?.into_parts();
    columns[schema.index_of("reason")?] =
        Arc::new(StringArray::new_repeated("stale: the plate failed or was archived when it was last scored", count));
    let all = concat_batches(&schema, [&rows, &RecordBatch::try_new(schema.clone(), columns)?])?;
    Ok((all, stale))
}
