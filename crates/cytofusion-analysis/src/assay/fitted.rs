//! A screen's wells with the plate model that was fitted to them.

use cytofusion_core::Result;
use cytofusion_stats::hits::{Score, Tester};
use cytofusion_stats::plate_model::{PlateModel, WellValues};
use cytofusion_store::tables::Wells;
use rayon::prelude::*;

use super::cell_counts::CellCounts;
use super::divisions::{Divisions, Followed};
use super::layout::AssayLayout;
use super::measured::Measured;
use super::settings::AssaySettings;
use super::storage::from_storage;
use crate::readouts::values::Readout;

pub(crate) struct Assay<'a> {
    pub wells: &'a Wells,
    pub settings: &'a AssaySettings,
    pub layout: AssayLayout<'a>,
    pub model: PlateModel,
    pub divisions: Divisions,
    pub counts: CellCounts,
    /// For each measure of the profile, the name of its feature.
    pub features: Vec<String>,
    pub unusual_shares: Vec<Option<f64>>,
    /// The readouts, of which the last is the cell count if that is known.
    pub readouts: Vec<Readout>,
    /// For each of [`AssayLayout::units`], its sound wells: those that the plate model has not set aside as failed.
    pub sound_units: Vec<Vec<usize>>,
}

impl<'a> Assay<'a> {
    /// Fits the plate model to what was `measured`. Also gives back the wells' profiles, for the model to correct.
    pub fn fit(wells: &'a Wells, settings: &'a AssaySettings, measured: Measured) -> Result<(Self, WellValues)> {
        let Measured { profiles, counts, mut readouts } = measured;
        let layout = AssayLayout::new(wells, settings)?;
        let divisions = Divisions::of(&layout, settings, &profiles)?;
        let described = layout.model_wells(settings, &counts.kept, &divisions.descriptions(wells.facts.len()))?;
        let model =
            PlateModel::fit(described, &profiles.values, &counts.imaged, settings.method).map_err(from_storage)?;
        if counts.imaged.iter().any(|count| count.is_finite()) {
            readouts.push(Readout::cell_count(&counts));
        }
        let sound_units = layout.units().wells.iter().map(|wells| model.sound(wells)).collect();
        let features = profiles.features;
        let unusual_shares = profiles.unusual_shares;
        let assay =
            Self { wells, settings, layout, model, divisions, counts, features, unusual_shares, readouts, sound_units };
        Ok((assay, profiles.values))
    }

    /// The columns that the whole profiles of replicates follow.
    pub fn followed_by_profiles(&self) -> Followed<'_> {
        self.divisions.followed_by(&self.model, |well| Some((self.model.changes[well]?, self.model.precision(well))))
    }

    pub fn is_sound(&self, well: usize) -> bool {
        self.model.failures[well].is_none()
    }

    /// The negative controls among `wells` that have not failed. If `wells` has no controls at all, the wells that the
    /// others are compared with.
    pub fn negative_controls(&self, wells: &[usize]) -> Vec<usize> {
        let mut controls = self.model.sound(wells);
        let has_controls = wells.iter().any(|&well| self.wells[well].is_control);
        controls.retain(|&well| if has_controls { self.wells[well].is_control } else { self.model.is_baseline(well) });
        controls
    }

    /// Tests each well alone.
    pub fn score_wells(&self, tester: &Tester) -> Result<Vec<Score>> {
        (0..self.wells.facts.len()).into_par_iter().map(|well| tester.score(&[well]).map_err(from_storage)).collect()
    }

    /// Tests each of [`AssayLayout::units`].
    pub fn score_units(&self, tester: &Tester) -> Result<Vec<Score>> {
        self.sound_units.par_iter().map(|wells| tester.score(wells).map_err(from_storage)).collect()
    }
}
