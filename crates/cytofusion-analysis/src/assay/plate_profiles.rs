//! Corrected profiles a plate at a time, for placing wells along a direction.

use cytofusion_core::Result;
use cytofusion_stats::plate_model::{Corrected, Measure};
use rayon::prelude::*;

use super::fitted::Assay;
use super::storage::from_storage;

/// A well with fewer cells has no profile.
const MIN_CELLS: f64 = 5.0;

/// Each well's change in every feature, which is linear in the share of cells that respond.
pub(crate) struct CorrectedProfiles<'a> {
    assay: &'a Assay<'a>,
    corrected: &'a Corrected<'a>,
    pub width: usize,
}

/// The profiles of one plate's wells, in standard deviations of wells.
pub(crate) struct PlateProfiles {
    rows: Vec<Vec<f32>>,
    first_well: usize,
}

impl PlateProfiles {
    /// The profile of a row of the table `wells`; zeros if it has none.
    pub fn of(&self, well: usize) -> &[f32] {
        &self.rows[well - self.first_well]
    }
}

impl<'a> CorrectedProfiles<'a> {
    pub fn new(assay: &'a Assay<'a>, corrected: &'a Corrected<'a>) -> Self {
        // The excess of unusual cells comes last, and is not linear.
        let width = corrected.measures().iter().filter(|&&measure| measure != Measure::Unusual).count();
        Self { assay, corrected, width }
    }

    pub fn of(&self, well: usize) -> Result<Vec<f32>> {
        let mut profile = self.corrected.linear_profile(well).map_err(from_storage)?;
        profile.resize(self.width, 0.0);
        Ok(profile)
    }

    pub fn plate(&self, plate: usize) -> Result<PlateProfiles> {
        let wells = self.assay.wells.plates[plate].1.clone();
        let rows = wells.clone().into_par_iter().map(|well| self.of(well)).collect::<Result<_>>()?;
        Ok(PlateProfiles { rows, first_well: wells.start })
    }

    pub fn has_profile(&self, well: usize) -> bool {
        let cells = self.assay.counts.kept[well];
        self.assay.model.changes[well].is_some() && (cells.is_nan() || cells >= MIN_CELLS)
    }

    /// A plate's wells that have a profile, and were not set aside.
    pub fn wells_on(&self, plate: usize) -> impl Iterator<Item = usize> + Clone {
        self.assay.wells.plates[plate].1.clone().filter(|&well| self.has_profile(well) && self.assay.is_sound(well))
    }
}

/// Adds `weight` times `profile` to `sum`.
pub(crate) fn add(sum: &mut [f32], profile: &[f32], weight: f64) {
    sum.iter_mut().zip(profile).for_each(|(sum, value)| *sum += weight as f32 * value);
}
