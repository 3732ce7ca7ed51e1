//! The analysis of one block: a few features of a unit, which is a set of plates that are read together.

use std::collections::BTreeMap;

use arrow::array::StringArray;
use cytofusion_core::Result;
use cytofusion_io::FeatureBuffer;
use cytofusion_stats::{Comparer, Reference, Values};
use cytofusion_store::tables::{ControlFit, WELL_STATISTICS, WellBatches, WellRows};
use itertools::Itertools;

use super::unit::Unit;

pub(super) struct FeatureBlock {
    /// The rows of each plate, in the unit's order.
    pub plates: Vec<WellBatches>,
    /// For each control group that lies within one of the plates, a fit for each feature.
    pub fits: BTreeMap<usize, Vec<ControlFit>>,
}

/// One feature's values in a unit, and what the controls of each group say of it.
pub(super) struct Feature<'a> {
    unit: &'a Unit,
    /// The feature's place in the job's list.
    pub number: usize,
    buffer: &'a FeatureBuffer,
    /// The fitted controls of each control group that has any values.
    pub references: BTreeMap<usize, &'a Reference>,
}

impl<'a> Feature<'a> {
    /// The values of all the unit's cells, in the unit's order.
    pub fn values(&self) -> Values<'a> {
        self.buffer.values()
    }

    pub fn of_well(&self, well: usize) -> Values<'a> {
        self.unit.order.well(self.buffer, well)
    }

    pub fn reference_of(&self, well: usize) -> Option<&'a Reference> {
        self.references.get(&self.unit.job.design.wells[well].group?).copied()
    }
}

impl Unit {
    /// Reads each of `features` once, fits the control groups that lie within one plate, and returns those fits.
    pub(super) fn visit(
        &self,
        features: &[usize],
        mut visit: impl FnMut(&Feature) -> Result<()>,
    ) -> Result<BTreeMap<usize, Vec<ControlFit>>> {
        let job = &self.job;
        let design = &self.job.design;
        let mut pooled = Vec::new();
        let mut fits = BTreeMap::<usize, Vec<ControlFit>>::new();
        for group in self.plates.iter().flat_map(|&plate| job.binned_groups(plate)) {
            match job.pooled.get().and_then(|fits| fits.get(&design.groups[group].name)) {
                Some(of_features) => pooled.push((group, of_features)),
                None => _ = fits.insert(group, Vec::new()),
            }
        }
        let mut buffer = FeatureBuffer::default();
        for &number in features {
            self.order.read(&design.screen, job.features[number], &mut buffer)?;
            for (&group, fits) in &mut fits {
                let controls = design.groups[group].controls.iter().map(|&well| self.order.well(&buffer, well));
                let reference = Reference::fit(&controls.collect_vec(), job.pass.bins);
                fits.push(ControlFit { feature: job.feature_name(number).into(), reference, missing: 0 });
            }
            let own = fits.iter().filter_map(|(&group, fits)| Some((group, fits.last()?)));
            let all = own.chain(pooled.iter().map(|&(group, fits)| (group, &fits[number])));
            let references = all.filter_map(|(group, fit)| Some((group, fit.reference.as_ref()?))).collect();
            visit(&Feature { unit: self, number, buffer: &buffer, references })?;
        }
        Ok(fits)
    }

    /// Makes the rows of `features`, which are places in the job's list. `also` sees each feature after its
    /// rows are made, with its place in the block, and may add to each plate's rows.
    pub(super) fn analyse(
        &self,
        features: &[usize],
        mut also: impl FnMut(&Feature, u16, &mut [WellRows]) -> Result<()>,
    ) -> Result<FeatureBlock> {
        let job = &self.job;
        let design = &self.job.design;
        let screen = &self.job.design.screen;
        let plates = || self.plates.iter().map(|&plate| &screen.plates[plate]);
        let mut rows = plates()
            .map(|plate| WellRows::with_capacity(plate.wells.len() * features.len(), job.pass.bins.get()))
            .collect_vec();

        let mut comparer = Comparer::default();
        let mut missing = BTreeMap::new();
        let mut in_block = 0;
        let mut fits = self.visit(features, |feature| {
            for (plate, rows) in plates().zip(&mut rows) {
                for (well, in_plate) in
                    plate.wells.clone().zip(0..).filter(|&(well, _)| !design.wells[well].is_excluded)
                {
                    let comparison = comparer.compare(feature.of_well(well), feature.reference_of(well));
                    let lacking = screen.wells[well].cells - comparison.map_or(0, |well| well.cells);
                    if let Some(group) = design.wells[well].group.filter(|_| lacking > 0) {
                        *missing.entry((group, in_block)).or_insert(0) += lacking;
                    }
                    if let Some(comparison) = comparison {
                        let statistics = WELL_STATISTICS.iter().zip(&job.pass.statistics);
                        let statistics = statistics
                            .map(|(statistic, &is_wanted)| is_wanted.then(|| (statistic.of)(feature.of_well(well)))?);
                        rows.push(in_plate, in_block, comparison, statistics);
                    }
                }
            }
            also(feature, in_block, &mut rows)?;
            in_block += 1;
            Ok(())
        })?;
        for ((group, in_block), cells) in missing {
            if let Some(fits) = fits.get_mut(&group) {
                fits[usize::from(in_block)].missing = cells;
            }
        }
        Ok(FeatureBlock { plates: self.finish_rows(rows, features)?, fits })
    }

    /// Turns the `rows` of each of the unit's plates into batches.
    pub(super) fn finish_rows(&self, rows: Vec<WellRows>, features: &[usize]) -> Result<Vec<WellBatches>> {
        let screen = &self.job.design.screen;
        let features = StringArray::from_iter_values(features.iter().map(|&feature| self.job.feature_name(feature)));
        let finish = |(&plate, rows): (&usize, WellRows)| {
            let plate = &screen.plates[plate];
            let names = screen.wells[plate.wells.clone()].iter().map(|well| well.well.map(|well| well.to_string()));
            let wells = StringArray::from_iter_values(names.map(Option::unwrap_or_default));
            rows.finish(plate.id.as_str(), wells, features.clone())
        };
        self.plates.iter().zip(rows).map(finish).collect()
    }
}
