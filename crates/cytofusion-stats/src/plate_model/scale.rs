//! The scale on which a measure is corrected and tested: one on which its noise and its artefacts simply add.

use itertools::Itertools;
use ndarray::Axis;
use rayon::prelude::*;

use super::block::Block;
use super::model::PlateModel;
use super::values::{Measure, StorageError, WellValues};
use crate::quantiles::median_and_mad;

/// A measure is an amount, which plates and positions multiply, if it is never negative and usually lies this many
/// standard deviations above zero.
const MIN_AMOUNT_Z: f64 = 3.0;

/// This share of the usual amount is added before the logarithm, so that the noise of a dead well stays small.
const LOG_FLOOR: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
pub(super) enum Scale {
    /// Distances from `centre`, in a `unit` that keeps their squares within single precision.
    Linear { centre: f64, unit: f64 },
    /// The logarithm of the share of the `usual` amount.
    Logarithm { usual: f64 },
    /// Twice the arcsine of the root of a share, which has a variance of 1/n among n cells.
    Angle,
}

/// What one block shows of one measure.
#[derive(Clone, Copy)]
struct Level {
    centre: f64,
    sd: f64,
    /// The lowest value of any well, and the farthest from the centre.
    least: f64,
    reach: f64,
}

impl Scale {
    const PLAIN: Self = Self::Linear { centre: 0.0, unit: 1.0 };

    /// For each control group, the scale of each measure; or nothing if they are all scores, which need none.
    pub fn fit(model: &PlateModel, values: &WellValues) -> Result<Vec<Vec<Self>>, StorageError> {
        let is_score = |measure: &Measure| matches!(measure, Measure::Shift | Measure::Spread | Measure::Unusual);
        if values.measures.iter().all(is_score) {
            return Ok(Vec::new());
        }
        let of_block = |block: &Block| {
            let level = |column: ndarray::ArrayView1<f32>| {
                let (centre, sd) = median_and_mad(&block.usual_values(column))?;
                let all = column.iter().map(|&value| f64::from(value)).filter(|value| value.is_finite());
                let (least, most) = all.minmax().into_option()?;
                Some(Level { centre, sd, least, reach: (most - centre).max(centre - least) })
            };
            Ok(values.read(&block.wells)?.axis_iter(Axis(1)).map(level).collect_vec())
        };
        let levels: Vec<Vec<Option<Level>>> =
            model.blocks.par_iter().map(of_block).collect::<Result<_, StorageError>>()?;

        let groups = model.blocks.iter().map(|block| block.group + 1).max().unwrap_or(0);
        let mut scales = vec![Vec::with_capacity(values.width()); groups];
        for (place, measure) in values.measures.iter().enumerate() {
            let known = model.blocks.iter().zip(&levels).filter_map(|(block, all)| Some((block.group, all[place]?)));
            let clear = known.clone().filter(|(_, level)| level.centre > MIN_AMOUNT_Z * level.sd).count();
            let is_amount = known.clone().all(|(_, level)| level.least >= 0.0 && level.centre > 0.0)
                && (2 * clear >= known.clone().count() || *measure == Measure::Count);
            let of_blocks = |of: fn(&Level) -> f64| {
                crate::median(known.clone().map(|(_, level)| of(&level)).filter(|&size| size > 0.0))
            };
            let unit = of_blocks(|level| level.sd).or_else(|| of_blocks(|level| level.reach)).unwrap_or(1.0);
            let mut centres = vec![1.0; groups];
            known.clone().for_each(|(group, level)| centres[group] = level.centre);
            for (scales, centre) in scales.iter_mut().zip(centres) {
                scales.push(match measure {
                    Measure::Percent => Self::Angle,
                    _ if is_score(measure) => Self::PLAIN,
                    _ if is_amount => Self::Logarithm { usual: centre },
                    _ => Self::Linear { centre, unit },
                });
            }
        }
        Ok(scales)
    }

    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear { centre, unit } => (value - centre) / unit,
            Self::Logarithm { usual } => (value / usual + LOG_FLOOR).ln(),
            Self::Angle => 2.0 * (value / 100.0).sqrt().asin(),
        }
    }

    /// The inverse of [`Self::apply`], kept within the values that are possible.
    pub fn undo(self, scaled: f64) -> f64 {
        match self {
            Self::Linear { centre, unit } => centre + unit * scaled,
            Self::Logarithm { usual } => usual * (scaled.exp() - LOG_FLOOR).max(0.0),
            Self::Angle => 100.0 * (scaled.clamp(0.0, std::f64::consts::PI) / 2.0).sin().powi(2),
        }
    }
}
