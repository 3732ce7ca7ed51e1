//! The whole phenotype as one number for each well of a dose series: how far it has gone the way of the top doses.

use std::collections::HashMap;

use cytofusion_core::Result;
use cytofusion_stats::dot;
use itertools::Itertools;
use rayon::prelude::*;

use crate::assay::fitted::Assay;
use crate::assay::plate_profiles::{CorrectedProfiles, PlateProfiles, add};

pub const PHENOTYPE: &str = "phenotype";

/// The directions of only so many series are in memory together: as many as make this many numbers.
const MAX_VALUES: usize = 8 << 20;

/// For each of `series`, which lists its wells with their doses: the place of each well and of each control on its
/// plates, in standard deviations of those controls.
///
/// A well's own noise must not shape the direction that it is measured along, so the direction is that of the series'
/// upper doses on the other plates; or, for a series on one plate, in the other wells.
pub(super) fn projections(
    assay: &Assay,
    screen: &CorrectedProfiles,
    series: &[&[(usize, f64)]],
) -> Result<Vec<HashMap<usize, f64>>> {
    let mut all = Vec::new();
    for some in series.chunks((MAX_VALUES / screen.width.max(1)).max(1)) {
        let mut some = some.iter().map(|wells| Projection::new(assay, screen, wells)).collect_vec();
        let plates =
            some.iter().flat_map(|one| &one.wells).map(|&well| assay.wells[well].plate).sorted().dedup().collect_vec();
        for &plate in &plates {
            let profiles = screen.plate(plate)?;
            some.par_iter_mut().for_each(|one| one.add_to_direction(plate, &profiles));
        }
        for &plate in &plates {
            let controls = screen.wells_on(plate).filter(|&well| assay.model.is_baseline(well)).collect_vec();
            let profiles = screen.plate(plate)?;
            some.par_iter_mut().for_each(|one| one.project(plate, &profiles, &controls));
        }
        all.extend(some.into_iter().map(Projection::finish));
    }
    Ok(all)
}

struct Projection<'a> {
    assay: &'a Assay<'a>,
    wells: Vec<usize>,
    /// The wells of the upper half of the doses.
    upper: Vec<usize>,
    /// The weighted sum of the profiles of the `upper` wells.
    direction: Vec<f32>,
    places: HashMap<usize, f64>,
    /// The places of the controls.
    controls: Vec<f64>,
}

impl<'a> Projection<'a> {
    fn new(assay: &'a Assay<'a>, screen: &CorrectedProfiles, wells: &[(usize, f64)]) -> Self {
        let wells = wells.iter().filter(|&&(well, _)| screen.has_profile(well) && assay.is_sound(well));
        let doses = wells.clone().map(|&(_, dose)| dose).sorted_by(f64::total_cmp).dedup().collect_vec();
        Self {
            assay,
            upper: wells.clone().filter(|&&(_, dose)| dose >= doses[doses.len() / 2]).map(|&(well, _)| well).collect(),
            wells: wells.map(|&(well, _)| well).collect(),
            direction: vec![0.0; screen.width],
            places: HashMap::new(),
            controls: Vec::new(),
        }
    }

    fn on(&self, plate: usize, wells: &[usize]) -> Vec<usize> {
        wells.iter().copied().filter(|&well| self.assay.wells[well].plate == plate).collect()
    }

    fn add_to_direction(&mut self, plate: usize, profiles: &PlateProfiles) {
        for well in self.on(plate, &self.upper) {
            add(&mut self.direction, profiles.of(well), self.assay.model.precision(well));
        }
    }

    fn project(&mut self, plate: usize, profiles: &PlateProfiles, controls: &[usize]) {
        let own = self.on(plate, &self.wells);
        let upper = self.on(plate, &self.upper);
        if own.is_empty() {
            return;
        }
        let without = |wells: &[usize]| {
            let mut direction = self.direction.clone();
            wells.iter().for_each(|&well| add(&mut direction, profiles.of(well), -self.assay.model.precision(well)));
            direction
        };
        let along =
            |direction: &[f32], well: usize| dot(profiles.of(well), direction) / dot(direction, direction).sqrt();
        let is_on_one_plate = upper.len() == self.upper.len();
        let direction = without(if is_on_one_plate { &[] } else { &upper });
        for &well in own.iter().chain(controls) {
            let is_part = is_on_one_plate && upper.contains(&well);
            self.places.insert(well, if is_part { along(&without(&[well]), well) } else { along(&direction, well) });
        }
        self.controls.extend(controls.iter().map(|well| self.places[well]));
    }

    fn finish(self) -> HashMap<usize, f64> {
        let sd = cytofusion_stats::quality::standard_deviation(&self.controls).filter(|sd| *sd > 0.0).unwrap_or(1.0);
        self.places.into_iter().map(|(well, place)| (well, place / sd)).collect()
    }
}
