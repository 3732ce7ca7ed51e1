//! The analysis of some features of one unit.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::StringArray;
use cytofusion_screen::{FeatureBuffer, Result};
use cytofusion_stats::{Comparer, Reference, median_of};
use itertools::{Either, Itertools};

use super::unit::Unit;
use crate::tables::{Fit, WellBatches, WellRows};

pub(super) struct Block {
    /// In the unit's order.
    pub plates: Vec<WellBatches>,
    /// For each control group that lies within one of the plates.
    pub fits: BTreeMap<usize, Vec<Fit>>,
}

impl Unit {
    /// `features` are places in the job's list. Each is read once.
    pub(super) fn analyse(&self, features: Range<usize>) -> Result<Block> {
        let (job, design, screen) = (&self.job, &self.job.design, &self.job.design.screen);
        let plates = || self.plates.iter().map(|&plate| &screen.plates[plate]);
        let groups = self.plates.iter().flat_map(|&plate| design.groups_on(plate));
        let (pooled, mut fits): (BTreeMap<_, _>, BTreeMap<_, Vec<Fit>>) = groups.partition_map(|group| {
            match job.pooled.get().and_then(|fits| fits.get(&design.groups[group].name)) {
                Some(fits) => Either::Left((group, fits)),
                None => Either::Right((group, Vec::new())),
            }
        });
        let mut rows = plates()
            .map(|plate| WellRows::with_capacity(plate.wells.len() * features.len(), job.analysis.bins.get()))
            .collect_vec();

        let (mut buffer, mut comparer) = (FeatureBuffer::default(), Comparer::default());
        for (feature, in_block) in features.clone().zip(0..) {
            self.order.read(screen, job.features[feature], &mut buffer)?;
            let values = |well: usize| self.order.well(&buffer, well);
            for (&group, fits) in &mut fits {
                let controls = design.groups[group].controls.iter().map(|&well| values(well)).collect_vec();
                let reference = Reference::fit(&controls, job.analysis.bins);
                fits.push(Fit { feature: job.feature_name(feature).into(), reference, missing: 0 });
            }

            for (plate, rows) in plates().zip(&mut rows) {
                for (well, in_plate) in plate.wells.clone().zip(0..).filter(|&(well, _)| !design.is_excluded[well]) {
                    let group = design.group_of[well];
                    let own = group.and_then(|group| fits.get_mut(&group)?.last_mut());
                    let fit = own.as_deref().or_else(|| Some(&pooled.get(&group?)?[feature]));
                    let comparison = comparer.compare(values(well), fit.and_then(|fit| fit.reference.as_ref()));
                    if let Some(fit) = own {
                        fit.missing += screen.wells[well].cells - comparison.map_or(0, |well| well.cells);
                    }
                    if let Some(comparison) = comparison {
                        rows.push(
                            in_plate,
                            in_block,
                            comparison,
                            job.analysis.medians.then(|| median_of(values(well))).flatten(),
                        );
                    }
                }
            }
        }

        let features = StringArray::from_iter_values(features.map(|feature| job.feature_name(feature)));
        let plates = plates().zip(rows).map(|(plate, rows)| {
            let wells = screen.wells[plate.wells.clone()]
                .iter()
                .map(|well| well.well.map(|well| well.to_string()).unwrap_or_default());
            rows.finish(plate.id.as_str(), StringArray::from_iter_values(wells), features.clone())
        });
        Ok(Block { plates: plates.try_collect()?, fits })
    }
}
