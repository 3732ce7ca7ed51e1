//! Gives the hit test the stored counts, and room on disk for its profiles.

use cytofusion_core::{Error, Result, Spool};
use cytofusion_stats::hits::{self, CountSource, FeatureCounts, HitTest, Method, SourceError};
use itertools::Itertools;

use super::layout::Layout;
use crate::stage::RunScope;

/// While a plate is profiled, the test takes about this many bytes for each well and feature.
const PROFILE_BYTES: u64 = 24;

/// Above this many wells times features, at 12 bytes each, the profiles go straight to disk.
const MAX_PROFILES_IN_MEMORY: usize = 400_000;

pub(super) struct StoredCounts<'a> {
    layout: &'a Layout<'a>,
    /// The stored features in order of name. The test numbers them so, whatever the order of the columns.
    by_name: Vec<usize>,
    /// Each stored feature's place in `by_name`.
    numbers: Vec<usize>,
    profiles: Spool,
    run: &'a RunScope<'a>,
}

impl<'a> StoredCounts<'a> {
    pub fn new(layout: &'a Layout, run: &'a RunScope) -> Self {
        let (names, scratch) = (&layout.stored.features, run.scratch.clone());
        let by_name = (0..names.len()).sorted_by_key(|&feature| &names[feature]).collect_vec();
        let numbers = (0..names.len()).sorted_by_key(|&number| by_name[number]).collect();
        let is_small = layout.wells.len() * names.len() <= MAX_PROFILES_IN_MEMORY;
        let profiles = if is_small { Spool::new(scratch) } else { Spool::on_disk(scratch) };
        Self { layout, by_name, numbers, profiles, run }
    }

    /// Runs the hit test. Its result numbers the features as they are stored.
    pub fn test(&self, method: Method) -> Result<HitTest> {
        let restore = |error: SourceError| error.downcast().map_or_else(Error::internal, |own: Box<Error>| *own);
        let genes = self.layout.reagents.as_ref().map_or(&[][..], |reagents| &reagents.of_genes);
        let mut found = hits::test_with_genes(&self.layout.wells, genes, method, self).map_err(restore)?;
        let scores = found.treatments.iter_mut().chain(found.genes.iter_mut().map(|gene| &mut gene.score));
        let moved = scores.flat_map(|treatment| &mut treatment.movements).map(|one| &mut one.feature);
        for feature in moved.chain(found.library_shifts.iter_mut().map(|shift| &mut shift.feature)) {
            *feature = self.by_name[*feature];
        }
        Ok(found)
    }
}

impl CountSource for StoredCounts<'_> {
    fn features(&self) -> usize {
        self.by_name.len()
    }

    fn visit_counts(&self, plate: usize, visit: &(dyn Fn(usize, &FeatureCounts) + Sync)) -> Result<(), SourceError> {
        self.run.resources.cancellation.check()?;
        let renumbered = |feature: u32, counts: &FeatureCounts| visit(self.numbers[feature as usize], counts);
        Ok(self.layout.stored.visit_fine_counts(&self.layout.query(plate), &renumbered)?)
    }

    fn keep(&self, values: &[f32]) -> Result<u64, SourceError> {
        Ok(self.profiles.append(values)? / size_of::<f32>() as u64)
    }

    fn recall(&self, place: u64, values: &mut [f32]) -> Result<(), SourceError> {
        self.run.resources.cancellation.check()?;
        Ok(self.profiles.read(place * size_of::<f32>() as u64, values)?)
    }

    fn plates_at_once(&self) -> usize {
        let wells = self.layout.stored.wells.plates.iter().map(|(_, wells)| wells.len()).max().unwrap_or(0);
        let fitting = self.run.room / (PROFILE_BYTES * (wells * self.features()) as u64).max(1);
        fitting.min(self.run.resources.threads() as u64) as usize
    }
}
