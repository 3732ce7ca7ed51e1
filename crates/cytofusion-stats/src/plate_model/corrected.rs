//! Well values corrected for position, and the baselines that they are measured from.

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::baselines::{Baseline, BaselineError, baseline_errors, baselines};
use super::block::WellBlock;
use super::correction::{Levels, correct, finite_or_zero};
use super::model::PlateModel;
use super::noise::Noise;
use super::position::PositionFit;
use super::scale::{MeasureScales, Scale};
use super::values::{Measure, StorageError, WellValues};
use super::well::WellRole;
use crate::bin_scores::widening;

/// Controls are atypical if the library's squared distance from them is at least this share of a well's variance,
/// beyond [`SHIFT_ERRORS`] times what the error of their own mean gives.
const MIN_SHIFT: f64 = 0.5;
const SHIFT_ERRORS: f64 = 4.0;

/// If even the samples nearest the controls vary this many times as much as noise, they have effects of their own. A
/// wider spread of their cells then means that some cells respond, and not that the controls are atypical.
const MAX_INACTIVE_VARIANCE: f64 = 1.25;

/// Some measures of every well, as the plate model sees them.
pub struct Corrected<'a> {
    pub model: &'a PlateModel,
    /// The values on their scales, less the part that is due to position.
    pub(super) values: WellValues,
    pub(super) scales: MeasureScales,
    pub(super) baselines: Vec<Baseline>,
    pub(super) errors: Vec<BaselineError>,
    pub(super) noise: Noise,
    control_positions: usize,
    typical_positions: usize,
}

/// A well's distance from the controls in each measure, in standard deviations of such wells. Where it has no value,
/// it is taken to lie at the controls.
#[derive(Clone)]
pub struct Deviation {
    pub well: usize,
    pub z: Vec<f32>,
    /// Where the library's inactive wells lie, in the same units.
    pub library: Vec<f32>,
    /// The well's weight among its replicates: the inverse of its usual standard deviation.
    pub weight: f64,
    /// The variance that the baseline adds, as a multiple of the well's own; and the part of that which two wells of
    /// the block share. That is negative for controls, each of which is in the other's baseline.
    pub added_variance: f64,
    pub shared_variance: f64,
}

/// A difference between a plate's controls and its whole library.
#[derive(Clone, Debug)]
pub struct LibraryShift {
    pub plate: usize,
    /// The library's distance from the controls, in standard deviations of wells.
    pub distance: f64,
    /// The measure whose level differs most, and whether it is higher in the library.
    pub measure: usize,
    pub is_higher: bool,
}

impl<'a> Corrected<'a> {
    /// Corrects `values` in place, and estimates their noise.
    pub fn new(model: &'a PlateModel, values: WellValues) -> Result<Self, StorageError> {
        let scales = MeasureScales::fit(model, &values)?;
        let correct =
            |(block, fit): (&WellBlock, &PositionFit)| correct(block, fit, scales.of_groups.get(block.group), &values);
        let levels: Vec<Levels> =
            (&model.blocks, &model.fits).into_par_iter().map(correct).collect::<Result<_, _>>()?;
        let baselines = baselines(model, &levels);
        let errors = baseline_errors(model, &baselines);
        let mut corrected = Self {
            model,
            values,
            scales,
            baselines,
            errors,
            noise: Noise::default(),
            control_positions: 0,
            typical_positions: 0,
        };
        corrected.noise = Noise::fit(&corrected)?;
        for (baseline, levels, noise) in izip!(&mut corrected.baselines, &levels, &corrected.noise.blocks) {
            let ratios =
                levels.library_variances.iter().zip(&noise.variances).map(|(own, noise)| f64::from(own / noise));
            if crate::median(ratios).is_some_and(|ratio| ratio > MAX_INACTIVE_VARIANCE) {
                for spread in corrected.values.measures.iter().positions(|&measure| measure == Measure::Spread) {
                    let shifts = &mut baseline.to_library;
                    // A widening that only the correction has made does not come from responding cells.
                    let [shift, own] = [spread - 1, spread].map(|measure| shifts[measure] + levels.removed[measure]);
                    shifts[spread] -= widening(shifts[spread - 1], shifts[spread]).min(widening(shift, own)).max(0.0);
                }
            }
        }
        let critical = SHIFT_ERRORS * (1.0 + corrected.dimensions().recip());
        for block in 0..model.blocks.len() {
            let limit = MIN_SHIFT + critical / corrected.baselines[block].weight;
            let square = corrected.library_shift(block).distance.powi(2);
            let is_wide = corrected.measures().len() > 1;
            let baseline = &mut corrected.baselines[block];
            baseline.is_atypical = square > limit;
            // James and Stein's shrinkage takes the error of the controls' mean out of a profile's shift.
            if is_wide && !baseline.is_atypical {
                baseline.to_library *= (1.0 - (baseline.weight * square).recip()).max(0.0) as f32;
            }
        }
        let controls = (0..model.wells.len()).filter(|&well| corrected.is_yardstick(well)).collect_vec();
        let typical = controls.iter().copied().filter(|&well| !corrected.has_atypical_controls(well)).collect_vec();
        let positions = |wells: Vec<usize>| wells.into_iter().map(|well| model.wells[well].position()).unique().count();
        [corrected.control_positions, corrected.typical_positions] = [controls, typical].map(positions);
        Ok(corrected)
    }

    pub fn measures(&self) -> &[Measure] {
        &self.values.measures
    }

    /// For each measure, whether its noise is known and above zero.
    pub fn is_testable(&self) -> &[bool] {
        &self.noise.is_testable
    }

    /// How many independent measures the noise amounts to.
    pub fn dimensions(&self) -> f64 {
        self.model.dimensions.min(self.is_testable().iter().filter(|&&is| is).count().max(1) as f64)
    }

    /// The number of wells that the noise is estimated from, less one for each mean that was taken of them.
    pub fn spare_wells(&self) -> f64 {
        self.noise.spare_wells
    }

    /// For each measure, the share of a well's variance that the wells at one position have in common.
    pub(crate) fn positional_shares(&self) -> &[f32] {
        &self.noise.positional_shares
    }

    /// The mean of `positional_shares` over the measures that can be tested.
    pub(crate) fn positional_share(&self) -> f64 {
        let shares = self.positional_shares().iter().zip(self.is_testable()).filter(|(_, is)| **is);
        shares.clone().map(|(&share, _)| f64::from(share)).sum::<f64>() / shares.count().max(1) as f64
    }

    /// How many times as variable the replicates are as the controls, in the mean measure; at least 1.
    pub(crate) fn replicate_excess(&self) -> f64 {
        self.noise.replicate_excess
    }

    /// The number of plate positions that hold a yardstick well; see `is_yardstick`.
    pub(crate) fn control_positions(&self) -> usize {
        self.control_positions
    }

    /// The number of plate positions that hold a yardstick well in a block whose controls are typical. Controls that
    /// are unlike their library cannot show how little its wells vary.
    pub(crate) fn typical_positions(&self) -> usize {
        self.typical_positions
    }

    /// Whether the whole library of a well's block differs from its controls.
    pub fn has_atypical_controls(&self, well: usize) -> bool {
        self.baselines[self.model.block_of[well]].is_atypical
    }

    /// Whether a well's block has too few controls to be measured from those alone.
    pub fn borrows_controls(&self, well: usize) -> bool {
        self.baselines[self.model.block_of[well]].is_borrowed
    }

    /// Whether a well is a yardstick: one whose distance from its baseline counts as noise. Most controls are, and so
    /// are inactive samples where they are the only reference and have no replicates.
    pub(crate) fn is_yardstick(&self, well: usize) -> bool {
        self.noise.is_yardstick[well]
    }

    /// One entry for each block whose library differs from its controls.
    pub fn library_shifts(&self) -> Vec<LibraryShift> {
        self.baselines
            .iter()
            .positions(|baseline| baseline.is_atypical)
            .map(|block| self.library_shift(block))
            .collect()
    }

    fn library_shift(&self, block: usize) -> LibraryShift {
        let shifts = izip!(&self.baselines[block].to_library, &self.noise.blocks[block].variances, self.is_testable());
        let z =
            shifts.map(|(shift, variance, &is)| if is && shift.is_finite() { shift / variance.sqrt() } else { 0.0 });
        let z = z.collect_vec();
        let is_level = |&measure: &usize| !matches!(self.measures()[measure], Measure::Spread | Measure::Unusual);
        let measure = (0..z.len()).filter(is_level).max_by(|&a, &b| z[a].abs().total_cmp(&z[b].abs())).unwrap_or(0);
        let testable = self.is_testable().iter().filter(|&&is| is).count().max(1);
        LibraryShift {
            plate: self.model.blocks[block].plate,
            distance: (crate::dot(&z, &z) / testable as f64).sqrt(),
            measure,
            is_higher: z.get(measure).is_some_and(|&z| z > 0.0),
        }
    }

    /// A well's distances from the controls on the measures' scales, which are NaN where it has no value. A control is
    /// measured from the other controls.
    pub fn distances(&self, well: usize) -> Result<Vec<f32>, StorageError> {
        let mut row = self.values.row(well)?;
        let stretch = (1.0 - self.errors[well].own_share).recip() as f32;
        let controls = &self.baselines[self.model.block_of[well]].controls;
        row.iter_mut().zip(controls).for_each(|(value, control)| *value = (*value - control) * stretch);
        Ok(row)
    }

    /// Like [`Self::distances`]; but where the controls are atypical, a sample is measured from the library's inactive
    /// wells. Whatever sets a whole library apart is no effect of its members.
    pub fn changes(&self, well: usize) -> Result<Vec<f32>, StorageError> {
        let mut distances = self.distances(well)?;
        if self.has_atypical_controls(well) && self.model.wells[well].role == WellRole::Sample {
            distances.iter_mut().zip(self.to_library(well)).for_each(|(distance, shift)| *distance -= shift);
        }
        Ok(distances)
    }

    /// See [`WellValues::skews`]. Position moves whole distributions, so they need no correction.
    pub(crate) fn skews(&self, well: usize) -> Result<Option<Vec<f32>>, StorageError> {
        self.values.skews.as_ref().map(|skews| skews.row(well)).transpose()
    }

    /// [`Self::changes`] in the screen's standard deviations, which are the same for every well. A missing value is 0,
    /// and a well without any has no profile.
    pub fn profile(&self, well: usize) -> Result<Option<Vec<f32>>, StorageError> {
        let changes = self.changes(well)?;
        let has_values = changes.iter().any(|change| change.is_finite());
        let scaled =
            changes.iter().zip(&self.noise.inverse_sds).map(|(change, inverse)| finite_or_zero(change * inverse));
        Ok(has_values.then(|| scaled.collect()))
    }

    /// Like [`Self::profile`], but in proportion to the measured values, and so to the share of cells that respond.
    /// Where no noise is known, the scales' own units stand in for it. It is all zeros if the well has no values.
    pub fn linear_profile(&self, well: usize) -> Result<Vec<f32>, StorageError> {
        let mut profile = self.changes(well)?;
        let has_noise = self.is_testable().contains(&true);
        let scales = self.scales.of_groups.get(self.model.wells[well].group);
        let controls = &self.baselines[self.model.block_of[well]].controls;
        for (measure, change, control, inverse_sd) in izip!(0.., &mut profile, controls, &self.noise.inverse_sds) {
            let inverse_sd = if has_noise { *inverse_sd } else { 1.0 };
            *change = finite_or_zero(match scales {
                Some(scales) if inverse_sd > 0.0 => {
                    let value = |change: f32| Scale::undo(scales[measure], (control + change).into());
                    ((value(*change) - value(0.0)) / (value(inverse_sd.recip()) - value(0.0))) as f32
                }
                _ => *change * inverse_sd,
            });
        }
        Ok(profile)
    }

    /// The distances from the controls of a well's block to its library's inactive wells.
    pub fn to_library(&self, well: usize) -> &[f32] {
        self.baselines[self.model.block_of[well]].to_library.as_slice().unwrap_or_default()
    }

    /// A well's distances from its controls, in standard deviations. `None` if it has no value to compare with them.
    pub fn deviation(&self, well: usize) -> Result<Option<Deviation>, StorageError> {
        let mut z = self.distances(well)?;
        let mut library = self.noise.inverse_sds_of(self, well, &z);
        if !z.iter().zip(&library).any(|(distance, &inverse)| distance.is_finite() && inverse > 0.0) {
            return Ok(None);
        }
        for (z, inverse_sd, shift) in izip!(&mut z, &mut library, self.to_library(well)) {
            *z = finite_or_zero(*z * *inverse_sd);
            *inverse_sd = finite_or_zero(shift * *inverse_sd);
        }
        let block = self.model.block_of[well];
        let error = self.errors[well];
        let controls = self.baselines[block].weight;
        Ok(Some(Deviation {
            well,
            z,
            library,
            weight: (self.precision(well) / self.noise.blocks[block].factor).sqrt(),
            added_variance: error.variance,
            shared_variance: if error.own_share > 0.0 { -(controls - 1.0).max(1.0).recip() } else { controls.recip() },
        }))
    }

    /// See [`PlateModel::precision`]. A count is as precise in a well of few cells as in any other.
    pub fn precision(&self, well: usize) -> f64 {
        if self.measures() == [Measure::Count] { 1.0 } else { self.model.precision(well) }
    }

    fn scale(&self, well: usize) -> Scale {
        self.scales.of_groups[self.model.wells[well].group][0]
    }

    /// For a single readout: the value that a well would have had anywhere on its plate, given the one `measured`.
    pub fn without_position(&self, well: usize, measured: f64) -> Result<f64, StorageError> {
        let scale = self.scale(well);
        let removed = scale.apply(f64::from(measured as f32)) as f32 - self.values.row(well)?[0];
        // An amount that is below zero has nothing left for position to multiply.
        let is_used_up = measured < 0.0 && self.is_amount();
        Ok(if removed.abs() > 0.0 && !is_used_up {
            scale.undo(scale.apply(measured) - f64::from(removed))
        } else {
            measured
        })
    }

    /// For a single readout: its value at this `distance` from the controls of a well's block.
    pub fn value_at(&self, well: usize, distance: f64) -> f64 {
        self.scale(well).undo(f64::from(self.baselines[self.model.block_of[well]].controls[0]) + distance)
    }

    /// For a single readout: the standard deviation, on its scale, of an ordinary well in the block of `well`.
    pub fn sd(&self, well: usize) -> Option<f64> {
        Some(f64::from(self.noise.blocks[self.model.block_of[well]].variances[0]).sqrt()).filter(|sd| sd.is_finite())
    }

    /// For a single readout: whether it is an amount, which plates multiply.
    pub fn is_amount(&self) -> bool {
        self.scales.has_amounts
    }
}
