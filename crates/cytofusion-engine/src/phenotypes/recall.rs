//! Each well's cells of each class: remembered for the plates and models that have not changed, and counted for the others.

use std::sync::Arc;

use cytofusion_screen::{Result, fingerprint};
use itertools::Itertools;

use super::{Counts, Model};
use crate::Means;
use crate::design::{Design, Faults};
use crate::operator::{Assignment, Job, Work, carry_out};
use crate::store::{PartRecord, Staging};
use crate::tables::CELL_CLASSES;

pub(crate) struct Counted {
    /// For each model, of all the screen's wells.
    pub counts: Vec<Counts>,
    pub faults: Faults,
    /// The plates that had to be read.
    pub read: Vec<usize>,
}

pub(crate) async fn count(job: &Arc<Job>, plates: &[usize], staging: &Staging, means: &Means) -> Result<Counted> {
    let (design, screen, models) = (&job.design, &job.design.screen, &job.models);
    let recall = |model: &Model, plate: usize| {
        let has_classes = !job.analysis.cell_classes || staging.has(&classes_part(design, model, plate));
        staging.memo.get::<Counts>(version(design, model, plate)).filter(|_| has_classes)
    };
    let read =
        plates.iter().copied().filter(|&plate| models.iter().any(|model| recall(model, plate).is_none())).collect_vec();
    let units = Assignment::of_units(job, &read).map(|(mut assignment, _)| {
        // Progress goes by cells.
        assignment.features = 0..1;
        assignment
    });
    let outcome = carry_out(job, ("classifying", Work::Classify), units.collect(), means.cluster.as_deref()).await?;
    for (plate, counts) in outcome.counts.iter().filter_map(|(id, counts)| Some((screen.find_plate(id)?, counts))) {
        models.iter().zip(counts).for_each(|(model, counts)| staging.memo.set(version(design, model, plate), counts));
    }

    let of_model = |model: &Model| {
        let mut all = vec![vec![0; model.classes.len() + 1]; screen.wells.len()];
        for &plate in plates {
            let counts: Counts = staging.memo.get(version(design, model, plate)).unwrap_or_default();
            let counts = screen.wells_with_cells(plate).zip(counts).filter(|(_, counts)| !counts.is_empty());
            counts.for_each(|(well, counts)| all[well] = counts);
        }
        all
    };
    Ok(Counted { counts: models.iter().map(of_model).collect(), faults: outcome.faults_in(design), read })
}

pub(super) fn classes_part(design: &Design, model: &Model, plate: usize) -> PartRecord {
    let catalog = &design.screen.catalog;
    let keys =
        catalog.cell_keys().0.into_iter().map(|key| (&catalog.columns[key].name, &catalog.columns[key].data_type));
    let version = fingerprint((version(design, model, plate), keys.collect_vec()));
    PartRecord::of_pair(CELL_CLASSES, &model.name, Some(&design.screen.plates[plate].id), version)
}

fn version(design: &Design, model: &Model, plate: usize) -> u64 {
    let excluded = design.screen.wells_with_cells(plate).map(|well| design.is_excluded[well]).collect_vec();
    fingerprint(("classes", model.text(), design.screen.version_of(plate), excluded))
}
