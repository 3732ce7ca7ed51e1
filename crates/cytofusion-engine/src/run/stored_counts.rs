//! The stored counts of classes, for a plate that cannot be read now.

use std::collections::HashMap;

use arrow::datatypes::Int64Type;
use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::settings::Settings;
use cytofusion_core::{Config, Result};
use cytofusion_store::tables::{ENRICHMENT, MODELS};
use cytofusion_store::{PlateRecord, StoredPhenotype, Transaction};
use itertools::izip;

use super::meaning::{keep_the_same_cells, read_model};
use crate::operator::Job;

/// Finds the stored counts that the same rules as one model's gave for the same cells, under any phenotype name.
pub(super) struct StoredCounts<'a> {
    job: &'a Job,
    model: &'a Model,
    transaction: &'a Transaction,
    /// For each stored file of rules and the settings that it was applied with, whether they match the present model
    /// and choose the same cells.
    are_present: HashMap<(String, String), bool>,
}

impl<'a> StoredCounts<'a> {
    pub fn new(job: &'a Job, model: &'a Model, transaction: &'a Transaction) -> Self {
        Self { job, model, transaction, are_present: HashMap::new() }
    }

    pub fn find<'b>(&mut self, plate: &'b PlateRecord) -> Result<Option<&'b StoredPhenotype>> {
        for classified in plate.originals.iter().flat_map(|kept| &kept.phenotypes) {
            let Some(rules) = classified.part(MODELS) else { continue };
            let key = (rules.stored.clone(), classified.settings.to_string());
            if !self.are_present.contains_key(&key) {
                let has_the_rules = read_model(rules, self.transaction)?.text() == self.model.text();
                let then = Config::from_json(&classified.settings)?;
                let has_the_cells = keep_the_same_cells(&then, &self.job.config, &self.job.design.screen);
                self.are_present.insert(key.clone(), has_the_rules && has_the_cells);
            }
            if self.are_present[&key] {
                return Ok(Some(classified));
            }
        }
        Ok(None)
    }

    /// For each well's name, the number of cells in each class, and then the number of unclassified cells.
    pub fn counts(&self, classified: &StoredPhenotype) -> Result<HashMap<String, Vec<u64>>> {
        let classes = &self.model.classes;
        let mut counts = HashMap::new();
        let Some(part) = classified.part(ENRICHMENT) else { return Ok(counts) };
        let rows = self.transaction.store.read(part)?;
        let [cells, unclassified] = ["count", "unclassified"].map(|column| rows.numbers::<Int64Type>(column));
        for (well, class, cells, unclassified) in
            izip!(&rows.texts("well")?, &rows.texts("class")?, &cells?, &unclassified?)
        {
            let own = counts.entry(well.unwrap_or_default().to_owned()).or_insert_with(|| vec![0; classes.len() + 1]);
            own[classes.len()] = unclassified.unwrap_or(0) as u64;
            if let Some(class) = classes.iter().position(|name| Some(name.as_str()) == class) {
                own[class] = cells.unwrap_or(0) as u64;
            }
        }
        Ok(counts)
    }
}
