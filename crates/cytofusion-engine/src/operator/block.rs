//! The analysis of some features of one unit.

use std::collections::BTreeMap;
use std::ops::Range;

use cytofusion_screen::{FeatureBuffer, Result};
use cytofusion_stats::{Comparison, Reference};
use itertools::Itertools;

use super::unit::Unit;
use crate::tables::{Fit, WellRow, WellRows};

pub(super) struct Block {
    /// In the unit's order.
    pub plates: Vec<WellRows>,
    /// For each control group that lies within one of the plates.
    pub fits: BTreeMap<usize, Vec<Fit>>,
}

impl Unit {
    /// `features` are places in the job's list. Each is read once.
    pub(super) fn analyse(&self, features: Range<usize>) -> Result<Block> {
        let (job, design, screen) = (&self.job, &self.job.design, &self.job.design.screen);
        let groups = self.plates.iter().flat_map(|&plate| design.groups_on(plate));
        let own_groups = groups.filter(|&group| !design.groups[group].is_pooled());
        let mut block = Block {
            plates: self.plates.iter().map(|&plate| self.empty_rows(plate, features.clone())).collect(),
            fits: own_groups.map(|group| (group, Vec::with_capacity(features.len()))).collect(),
        };

        let mut buffer = FeatureBuffer::default();
        for (in_block, feature) in features.enumerate() {
            self.order.read(screen, job.features[feature], &mut buffer)?;
            let values = |well: usize| self.order.well(&buffer, well);
            for (&group, fits) in &mut block.fits {
                let controls = design.groups[group].controls.iter().map(|&well| values(well)).collect_vec();
                let reference = Reference::fit(&controls, job.bins);
                fits.push(Fit { feature: job.feature_name(feature).into(), reference, missing: 0 });
            }

            for (&plate, rows) in self.plates.iter().zip(&mut block.plates) {
                for (in_plate, well) in screen.plates[plate].wells.clone().enumerate() {
                    let group = design.group_of[well];
                    let own = group.and_then(|group| block.fits.get_mut(&group)?.last_mut());
                    let fit = own.as_deref().or_else(|| Some(&job.pooled.get()?.get(&group?)?[feature]));
                    let comparison = match fit.and_then(|fit| fit.reference.as_ref()) {
                        Some(reference) => reference.compare(values(well)),
                        None => Comparison::without_reference(values(well)),
                    };
                    if let Some(fit) = own {
                        fit.missing += screen.wells[well].cells - comparison.as_ref().map_or(0, |well| well.cells);
                    }
                    let row = |comparison| WellRow { well: in_plate as i32, feature: in_block as i32, comparison };
                    rows.rows.extend(comparison.map(row));
                }
            }
        }
        Ok(block)
    }

    fn empty_rows(&self, plate: usize, features: Range<usize>) -> WellRows {
        let screen = &self.job.design.screen;
        let wells = &screen.wells[screen.plates[plate].wells.clone()];
        WellRows {
            plate: screen.plates[plate].id.to_string(),
            wells: wells.iter().map(|well| well.well.map(|well| well.to_string()).unwrap_or_default()).collect(),
            rows: Vec::with_capacity(wells.len() * features.len()),
            features: features.map(|feature| self.job.feature_name(feature).into()).collect(),
        }
    }
}
