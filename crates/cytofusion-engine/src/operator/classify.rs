//! Counting a unit's cells of each class.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use arrow::array::RecordBatch;
use cytofusion_analysis::phenotypes::{ClassifyingPass, Model, WellClassCounts};
use cytofusion_core::{PlateId, Result, fingerprint};
use cytofusion_io::Faults;
use cytofusion_io::parquet_file::{Contents, Encoder};
use cytofusion_store::tables::CELL_CLASSES;
use cytofusion_store::{PartRecord, PartWriter};
use itertools::Itertools;

use super::assignment::TaskOutcome;
use super::job::Job;
use cytofusion_analysis::design::Design;

/// Adds the counts of `plates` to the outcome, with a fault for each plate that cannot be read.
pub(super) async fn classify_unit(job: &Arc<Job>, plates: Vec<usize>, outcome: &mut TaskOutcome) -> Result<()> {
    let own = job.clone();
    let (counts, faults) = job.resources.spawn(move || classify(&own, &plates)).await??;
    outcome.counts = counts;
    outcome.add_faults(&job.design, faults);
    Ok(())
}

/// For each plate and then each model, the counts of the plate's wells that have cells.
type OfPlates = Vec<(PlateId, Vec<WellClassCounts>)>;

/// Applies the job's models to `plates`. If `cell_classes` is wanted, its files are put in the content store.
fn classify(job: &Job, plates: &[usize]) -> Result<(OfPlates, Faults)> {
    let design = &job.design;
    let screen = &job.design.screen;
    let store = job.store()?;
    let mut faults = Faults::new();
    let mut writers = BTreeMap::<(usize, usize), (Encoder, PartWriter)>::new();
    let write = |model: usize, plate: usize, rows: &RecordBatch| {
        let (encoder, writer) = match writers.entry((model, plate)) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let encoder = Encoder::new(rows.schema(), Contents::Results)?;
                let writer = store.create(&encoder)?;
                place.insert((encoder, writer))
            }
        };
        writer.append(encoder.encode(rows)?)
    };
    let is_scored = |well: usize| !design.wells[well].is_excluded && plates.contains(&screen.wells[well].plate);
    let pass = ClassifyingPass::new(screen, &job.models, job.config.cell_classes)?;
    let mut counts = pass.run(plates, &is_scored, &mut faults, &*job.resources.progress, write)?;
    for ((model, plate), (_, writer)) in writers.into_iter().filter(|((_, plate), _)| !faults.contains_key(plate)) {
        store.finish(writer, &classes_part(design, &job.models[model], plate))?;
    }
    let of_plate = |&plate: &usize| {
        let of_model = |counts: &mut BTreeMap<usize, Vec<u64>>| {
            screen.wells_with_cells(plate).map(|well| counts.remove(&well).unwrap_or_default()).collect()
        };
        (screen.plates[plate].id.clone(), counts.iter_mut().map(of_model).collect())
    };
    Ok((plates.iter().filter(|plate| !faults.contains_key(plate)).map(of_plate).collect(), faults))
}

/// The file of a plate's rows of `cell_classes`.
pub(crate) fn classes_part(design: &Design, model: &Model, plate: usize) -> PartRecord {
    let catalog = &design.screen.catalog;
    let keys =
        catalog.cell_keys().0.into_iter().map(|key| (&catalog.columns[key].name, &catalog.columns[key].data_type));
    let version = fingerprint((counts_version(design, model, plate), keys.collect_vec()));
    PartRecord::of_pair(CELL_CLASSES, &model.name, Some(&design.screen.plates[plate].id), version)
}

/// A fingerprint that changes whenever a plate's counts under `model` may have changed.
pub(crate) fn counts_version(design: &Design, model: &Model, plate: usize) -> u64 {
    let excluded = design.screen.wells_with_cells(plate).map(|well| design.wells[well].is_excluded).collect_vec();
    fingerprint(("classes", model.text(), design.screen.version_of(plate), excluded))
}
