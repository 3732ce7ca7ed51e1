//! The number of each well's cells in each class. Cells are counted only where the metadata cache lacks the counts of a
//! plate under a model.

use std::sync::Arc;

use cytofusion_analysis::phenotypes::{Model, WellClassCounts};
use cytofusion_core::Result;
use cytofusion_io::Faults;
use cytofusion_store::Transaction;
use itertools::Itertools;

use crate::context::Cluster;
use crate::operator::{Assignment, Job, Work, carry_out, classes_part, counts_version};

pub(super) struct ClassCounts {
    /// For each model, the counts of all the screen's wells.
    pub counts: Vec<WellClassCounts>,
    pub faults: Faults,
    /// The plates that had to be read.
    pub read: Vec<usize>,
}

pub(super) fn count_classes(
    job: &Arc<Job>,
    plates: &[usize],
    transaction: &Transaction,
    cluster: Option<&dyn Cluster>,
) -> Result<ClassCounts> {
    let design = &job.design;
    let screen = &job.design.screen;
    let models = &job.models;
    let cached = |model: &Model, plate: usize| {
        let has_classes = !job.config.cell_classes || transaction.has(&classes_part(design, model, plate));
        transaction.cache.get::<WellClassCounts>(counts_version(design, model, plate)).filter(|_| has_classes)
    };
    let read =
        plates.iter().copied().filter(|&plate| models.iter().any(|model| cached(model, plate).is_none())).collect_vec();
    let units = Assignment::of_units(job, &read).map(|(mut assignment, _)| {
        // Progress is cells times features, and classifying reports cells alone.
        assignment.features = 0..1;
        assignment
    });
    let outcome = carry_out(job, Work::Classify, &units.collect_vec(), cluster)?;
    for (plate, counts) in outcome.counts.iter().filter_map(|(id, counts)| Some((screen.find_plate(id)?, counts))) {
        for (model, counts) in models.iter().zip(counts) {
            transaction.cache.set(counts_version(design, model, plate), counts);
        }
    }

    let of_model = |model: &Model| {
        let mut all = vec![vec![0; model.classes.len() + 1]; screen.wells.len()];
        for &plate in plates {
            let counts: WellClassCounts =
                transaction.cache.get(counts_version(design, model, plate)).unwrap_or_default();
            let counts = screen.wells_with_cells(plate).zip(counts).filter(|(_, counts)| !counts.is_empty());
            counts.for_each(|(well, counts)| all[well] = counts);
        }
        all
    };
    Ok(ClassCounts { counts: models.iter().map(of_model).collect(), faults: outcome.faults_in(design), read })
}
