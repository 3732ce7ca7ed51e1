//! The stored fine counts, by plate and by control group.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use cytofusion_core::Result;
use cytofusion_stats::FeatureCounts;
use cytofusion_store::{CountsQuery, StoredTables};
use itertools::Itertools;
use rayon::prelude::*;

/// Reads the fine counts of whole plates, whose wells it numbers from each plate's first.
pub(crate) struct CountReader<'a> {
    stored: &'a StoredTables,
    places: Vec<Option<usize>>,
    keeps_bad_fields: bool,
}

impl<'a> CountReader<'a> {
    pub fn new(stored: &'a StoredTables, keeps_bad_fields: bool) -> Self {
        let places = stored.wells.plates.iter().flat_map(|(_, wells)| (0..wells.len()).map(Some)).collect();
        Self { stored, places, keeps_bad_fields }
    }

    pub fn query(&self, plate: usize) -> CountsQuery<'_> {
        let wells = self.stored.wells.plates[plate].1.len();
        let keeps_bad_fields = self.keeps_bad_fields;
        CountsQuery { plate, places: &self.places, wells, features: None, keeps_bad_fields }
    }

    pub fn visit(&self, plate: usize, visit: &(dyn Fn(u32, &FeatureCounts) + Sync)) -> Result<()> {
        self.stored.visit_fine_counts(&self.query(plate), visit)
    }

    /// A plate's wells, by control group.
    pub fn blocks(&self, plate: usize) -> HashMap<usize, Vec<usize>> {
        let facts = &self.stored.wells.facts[self.stored.wells.plates[plate].1.clone()];
        facts.iter().enumerate().filter_map(|(well, facts)| Some((facts.group?, well))).into_group_map()
    }

    /// The summed counts of the reference wells among some `wells` of a plate.
    pub fn reference(&self, plate: usize, wells: &[usize], counts: &FeatureCounts) -> Vec<u64> {
        let first = self.stored.wells.plates[plate].1.start;
        let mut totals = Vec::new();
        counts.add_up(wells.iter().copied().filter(|&well| self.stored.wells[first + well].is_reference), &mut totals);
        totals
    }

    /// By group and feature, the reference's counts in the control groups that span plates.
    pub fn references_of_wide_groups(&self) -> Result<HashMap<(usize, u32), Vec<u64>>> {
        let wells = &self.stored.wells;
        let blocks = wells.facts.iter().filter_map(|well| Some((well.group?, well.plate))).unique();
        let plates_of_groups = blocks.counts_by(|(group, _)| group);
        let pooled = Mutex::new(HashMap::<(usize, u32), Vec<u64>>::new());
        (0..wells.plates.len()).into_par_iter().try_for_each(|plate| {
            let mut blocks = self.blocks(plate);
            blocks.retain(|group, _| plates_of_groups[group] > 1);
            let add = |feature: u32, counts: &FeatureCounts| {
                for (&group, own) in &blocks {
                    let more = self.reference(plate, own, counts);
                    let mut pooled = pooled.lock().unwrap_or_else(PoisonError::into_inner);
                    let totals = pooled.entry((group, feature)).or_default();
                    totals.resize(totals.len().max(more.len()), 0);
                    totals.iter_mut().zip(more).for_each(|(total, count)| *total += count);
                }
            };
            if blocks.is_empty() { Ok(()) } else { self.visit(plate, &add) }
        })?;
        Ok(pooled.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
