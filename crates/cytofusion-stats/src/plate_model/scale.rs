//! The scale on which a measure is corrected and tested: one on which its noise and its artefacts simply add.

use itertools::Itertools;
use ndarray::{ArrayView1, Axis};
use rayon::prelude::*;

use super::block::WellBlock;
use super::model::PlateModel;
use super::values::{Measure, StorageError, WellValues};
use crate::quantiles::median_and_mad;

/// A measure is an amount, which plates multiply, if it usually lies this many standard deviations above zero, and
/// never falls below zero by more than `MAX_UNDERSHOOT` times its usual value. Subtracting a background leaves dead
/// wells a little below zero.
const MIN_AMOUNT_Z: f64 = 3.0;
const MAX_UNDERSHOOT: f64 = 0.25;

/// This share of the usual amount is added before the logarithm, so that the noise of a dead well stays small.
const LOG_FLOOR: f64 = 0.1;

/// Controls that all have one value, such as no infected cells, show no noise. If this share of the block has that
/// value too, the noise is taken to be half the smallest step between two values, and at least `NOISE_OF_TIES` times
/// the other values' mean distance.
const MIN_TIED_SHARE: f64 = 0.2;
const NOISE_OF_TIES: f64 = 0.125;

#[derive(Clone, Copy, Debug)]
pub(super) enum Scale {
    /// Distances from `centre`, in a `unit` that keeps their squares within single precision.
    Linear { centre: f64, unit: f64 },
    /// The logarithm of the share of the `usual` amount.
    Logarithm { usual: f64 },
    /// The square root, in a `unit`, of what is never negative but often near zero. Its noise grows with its level.
    Root { unit: f64 },
    /// Twice the arcsine of the root of a share, which has a variance of 1/n among n cells.
    Angle,
}

/// The scales of a screen's measures. The lists are empty if all are scores, which need none.
#[derive(Default)]
pub(super) struct MeasureScales {
    /// For each control group, the scale of each measure.
    pub of_groups: Vec<Vec<Scale>>,
    /// For each measure, the variance that its ties give it at least.
    pub least_variances: Vec<f32>,
    pub has_amounts: bool,
}

/// What one block shows of one measure.
#[derive(Clone, Copy)]
struct BlockLevel {
    centre: f64,
    sd: f64,
    /// The lowest value of any well, and the farthest from the centre.
    least: f64,
    reach: f64,
    ties: Option<Ties>,
}

/// What is known of the noise where many wells lie exactly at the centre.
#[derive(Clone, Copy)]
struct Ties {
    /// The smallest step between two values.
    step: f64,
    /// The mean distance of the wells that are not tied.
    distance: f64,
    /// The share of the controls that are not tied, and their mean distance. One may have failed, and is left out.
    stray_share: f64,
    stray_distance: f64,
}

impl BlockLevel {
    fn of(block: &WellBlock, column: ArrayView1<f32>) -> Option<Self> {
        let (centre, sd) = median_and_mad(&block.usual_values(column))?;
        let all = column.iter().map(|&value| f64::from(value)).filter(|value| value.is_finite());
        let (least, most) = all.minmax().into_option()?;
        let ties = if sd == 0.0 { Ties::of(block, column, centre) } else { None };
        Some(Self { centre, sd, least, reach: (most - centre).max(centre - least), ties })
    }

    /// The least standard deviation on a `scale` that the block's ties allow.
    fn least_sd(self, scale: Scale) -> f64 {
        let Some(ties) = self.ties else { return 0.0 };
        let scaled = |distance: f64| scale.apply(self.centre + distance) - scale.apply(self.centre);
        // Controls that are not tied pass for failed wells beside the others, but their like are all over the plate.
        let of_controls = ties.stray_share.sqrt() * scaled(ties.stray_distance);
        of_controls.max(scaled(ties.step) / 2.0).max(NOISE_OF_TIES * scaled(ties.distance))
    }
}

impl Ties {
    fn of(block: &WellBlock, column: ArrayView1<f32>, centre: f64) -> Option<Self> {
        let values = column.iter().map(|&value| f64::from(value)).filter(|value| value.is_finite()).collect_vec();
        let untied = |values: &[f64]| {
            let distances = values.iter().map(|value| (value - centre).abs()).filter(|&distance| distance > 0.0);
            distances.sorted_by(f64::total_cmp).collect_vec()
        };
        let mean = |distances: &[f64]| distances.iter().sum::<f64>() / distances.len().max(1) as f64;
        let others = untied(&values);
        let tied = values.len() - others.len();
        if tied < 2 || (tied as f64) < MIN_TIED_SHARE * values.len() as f64 {
            return None;
        }
        let controls = block.wells.iter().zip(column).filter(|(well, _)| block.controls.binary_search(well).is_ok());
        let mut strays = untied(&controls.map(|(_, &value)| value.into()).collect_vec());
        strays.pop();
        let steps = values.into_iter().sorted_by(f64::total_cmp).dedup().tuple_windows().map(|(low, high)| high - low);
        Some(Self {
            step: steps.reduce(f64::min)?,
            distance: mean(&others),
            stray_share: strays.len() as f64 / block.controls.len().max(1) as f64,
            stray_distance: mean(&strays),
        })
    }
}

impl MeasureScales {
    pub fn fit(model: &PlateModel, values: &WellValues) -> Result<Self, StorageError> {
        let is_score = |measure: &Measure| matches!(measure, Measure::Shift | Measure::Spread | Measure::Unusual);
        if values.measures.iter().all(is_score) {
            return Ok(Self::default());
        }
        let of_block = |block: &WellBlock| {
            Ok(values.read(&block.wells)?.axis_iter(Axis(1)).map(|column| BlockLevel::of(block, column)).collect_vec())
        };
        let levels: Vec<Vec<Option<BlockLevel>>> =
            model.blocks.par_iter().map(of_block).collect::<Result<_, StorageError>>()?;

        let groups = model.blocks.iter().map(|block| block.group + 1).max().unwrap_or(0);
        let mut scales = Self { of_groups: vec![Vec::with_capacity(values.width()); groups], ..Self::default() };
        for (place, &measure) in values.measures.iter().enumerate() {
            let known = model.blocks.iter().zip(&levels).filter_map(|(block, all)| Some((block.group, all[place]?)));
            scales.add(measure, &known.collect_vec());
        }
        Ok(scales)
    }

    /// Adds the scale of a `measure`, given the control group and the level of each block that has it.
    fn add(&mut self, measure: Measure, blocks: &[(usize, BlockLevel)]) {
        let levels = || blocks.iter().map(|(_, level)| level);
        let is_never_negative = levels().all(|level| level.least >= 0.0);
        let clear = levels().filter(|level| level.centre > MIN_AMOUNT_Z * level.sd).count();
        let is_amount = levels().all(|level| level.centre > 0.0 && level.least >= -MAX_UNDERSHOOT * level.centre)
            && (2 * clear >= blocks.len() || measure == Measure::Count);
        self.has_amounts |= is_amount && measure != Measure::Percent;

        let usual = |of: fn(&BlockLevel) -> f64| crate::median(levels().map(of).filter(|&size| size > 0.0));
        let unit = usual(|level| level.sd).or_else(|| usual(|level| level.reach)).unwrap_or(1.0);
        let is_positive = is_amount || levels().all(|level| level.least > 0.0);
        let mut centres = vec![1.0; self.of_groups.len()];
        blocks.iter().for_each(|&(group, level)| centres[group] = level.centre);
        for (scales, centre) in self.of_groups.iter_mut().zip(centres) {
            scales.push(match measure {
                Measure::Percent => Scale::Angle,
                _ if is_positive => Scale::Logarithm { usual: centre },
                _ if is_never_negative => Scale::Root { unit },
                _ => Scale::Linear { centre, unit },
            });
        }

        let place = self.least_variances.len();
        let least_sds = blocks.iter().map(|&(group, level)| level.least_sd(self.of_groups[group][place]));
        let least_sd = crate::median(least_sds).filter(|_| measure == Measure::Mean).unwrap_or(0.0);
        self.least_variances.push(least_sd.powi(2) as f32);
    }
}

impl Scale {
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear { centre, unit } => (value - centre) / unit,
            Self::Logarithm { usual } => ((value / usual).clamp(0.0, f64::INFINITY) + LOG_FLOOR).ln(),
            Self::Root { unit } => (value / unit).sqrt(),
            Self::Angle => 2.0 * (value / 100.0).sqrt().asin(),
        }
    }

    /// The inverse of [`Self::apply`], kept within the values that are possible. NaN stays NaN.
    pub fn undo(self, scaled: f64) -> f64 {
        match self {
            Self::Linear { centre, unit } => centre + unit * scaled,
            Self::Logarithm { usual } => usual * (scaled.exp() - LOG_FLOOR).clamp(0.0, f64::INFINITY),
            Self::Root { unit } => unit * scaled.clamp(0.0, f64::INFINITY).powi(2),
            Self::Angle => 100.0 * (scaled.clamp(0.0, std::f64::consts::PI) / 2.0).sin().powi(2),
        }
    }
}
