//! The line from the negative controls to the positive ones, through all features.

use std::collections::HashMap;

use cytofusion_core::Result;
use cytofusion_stats::quality::standard_deviation;
use cytofusion_stats::{dot, evenly, median};
use itertools::Itertools;
use rayon::prelude::*;

use crate::assay::{Assay, CorrectedProfiles, add};

/// Of each kind of control, the profiles of at most this many wells are kept to compare the features.
const MAX_KEPT: usize = 1000;

/// Where a well lies, in units of the distance between the controls.
#[derive(Clone, Copy)]
pub(super) struct AxisPosition {
    /// 0 at the negative controls, and 1 at the positive ones.
    pub along: f64,
    /// The distance from the line, beyond what noise gives.
    pub off: f64,
}

pub(super) struct Axis {
    /// The profiles of some negative and some positive controls.
    kept: [Vec<Vec<f32>>; 2],
    /// The weighted sum of the positive controls' profiles. `block_weights` has their weight in each block, by the
    /// block's first well. A block is one control group's part of one plate.
    sum: Vec<f32>,
    block_weights: HashMap<usize, f64>,
    /// Lowers the coordinates in which the positive controls scatter more than the negative ones.
    scales: Vec<f32>,
}

/// 0 for a negative control and 1 for a positive one that has not failed.
fn kind(assay: &Assay, well: usize) -> Option<usize> {
    match assay.wells[well].is_positive_control {
        true => Some(1).filter(|_| assay.is_sound(well)),
        false => (assay.model.is_baseline(well)).then_some(0),
    }
}

impl Axis {
    /// Fits the line between the controls; `None` with under two wells of either kind, since a well is placed by the
    /// others.
    pub fn fit(assay: &Assay, screen: &CorrectedProfiles) -> Result<Option<Self>> {
        let of_kind = |wanted| {
            assay
                .layout
                .rows
                .iter()
                .copied()
                .filter(|&well| screen.has_profile(well) && kind(assay, well) == Some(wanted))
                .collect_vec()
        };
        let kept_wells = [0, 1].map(|kind| evenly(&of_kind(kind), MAX_KEPT));
        if kept_wells.iter().any(|wells| wells.len() < 2) {
            return Ok(None);
        }
        let mut kept = [Vec::new(), Vec::new()];
        let mut sum = vec![0.0; screen.width];
        let mut block_weights = HashMap::new();
        for plate in 0..assay.wells.plates.len() {
            let profiles = screen.plate(plate)?;
            for (well, kind) in screen.wells_on(plate).filter_map(|well| Some((well, kind(assay, well)?))) {
                kept[kind].extend(kept_wells[kind].binary_search(&well).is_ok().then(|| profiles.of(well).to_vec()));
                if kind == 1 {
                    add(&mut sum, profiles.of(well), assay.model.precision(well));
                    *block_weights.entry(assay.model.block_wells(well)[0]).or_default() += assay.model.precision(well);
                }
            }
        }
        let mut axis = Self { kept, sum, block_weights, scales: Vec::new() };
        let scale = |coordinate| {
            let variance = standard_deviation(&axis.controls(coordinate)[1]).map_or(1.0, |sd| sd * sd);
            variance.midpoint(1.0).max(1.0).sqrt().recip() as f32
        };
        axis.scales = (0..screen.width).into_par_iter().map(scale).collect();
        Ok(Some(axis))
    }

    /// One coordinate of the negative and of the positive controls.
    pub fn controls(&self, coordinate: usize) -> [Vec<f64>; 2] {
        self.kept.each_ref().map(|wells| wells.iter().map(|profile| profile[coordinate].into()).collect())
    }

    /// The place of each row of the table `wells`.
    pub fn places(&self, assay: &Assay, screen: &CorrectedProfiles) -> Result<Vec<Option<AxisPosition>>> {
        let mut found: Vec<Option<(f64, f64)>> = Vec::new();
        for (plate, (_, wells)) in assay.wells.plates.iter().enumerate() {
            let profiles = screen.plate(plate)?;
            let project =
                |well: usize| self.project(assay, well, profiles.of(well)).filter(|_| screen.has_profile(well));
            found.par_extend(wells.clone().into_par_iter().map(project));
        }
        let of_kind = |wanted| {
            found
                .iter()
                .enumerate()
                .filter(move |&(well, _)| kind(assay, well) == Some(wanted))
                .filter_map(|(_, found)| *found)
        };
        let [start, end] = [0, 1].map(|kind| median(of_kind(kind).map(|(along, _)| along)).unwrap_or(f64::NAN));
        let noise = median(of_kind(0).map(|(_, square)| square)).unwrap_or(0.0);
        let place = |(well, &found): (usize, &Option<(f64, f64)>)| {
            // Controls that do not differ give no way to measure along.
            let (along, square) = found.filter(|_| end > start)?;
            Some(AxisPosition {
                along: (along - start) / (end - start),
                off: (square - noise / assay.model.precision(well)).max(0.0).sqrt() / (end - start),
            })
        };
        Ok(found.iter().enumerate().map(place).collect())
    }

    /// A well's distance along the line that the other wells give, and its squared distance from that line.
    fn project(&self, assay: &Assay, well: usize, profile: &[f32]) -> Option<(f64, f64)> {
        let block = assay.model.block_wells(well);
        let mut direction = self.sum.clone();
        let mut own = profile.to_vec();
        match kind(assay, well) {
            Some(1) => add(&mut direction, profile, -assay.model.precision(well)),
            Some(_) => {
                // Without this well, its block's baseline lies the other way, and so all its wells move with it.
                let controls = block.iter().filter(|&&other| assay.model.is_baseline(other)).count();
                add(&mut direction, profile, self.block_weights.get(&block[0]).unwrap_or(&0.0) / controls as f64);
            }
            None => {}
        }
        for values in [&mut direction, &mut own] {
            values.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value *= scale);
        }
        let along = dot(&own, &direction) / dot(&direction, &direction).sqrt();
        along.is_finite().then(|| (along, dot(&own, &own) - along * along))
    }
}
