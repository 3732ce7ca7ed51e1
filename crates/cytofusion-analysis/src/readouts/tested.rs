//! A readout as the plate model sees it: corrected for position, set against its controls, and tested.

use cytofusion_core::Result;
use cytofusion_stats::hits::Tester;
use cytofusion_stats::median;
use cytofusion_stats::plate_model::{Corrected, Measure, Sketch};
use itertools::Itertools;
use rayon::prelude::*;

use super::values::Readout;
use crate::assay::divisions::Followed;
use crate::assay::fitted::Assay;
use crate::assay::storage::from_storage;
use crate::assay::verdicts::{Verdict, Verdicts};

/// Controls are zero within noise unless they lie this many standard deviations of wells above it.
const MIN_LEVEL_SDS: f64 = 2.0;

pub(crate) struct Tested<'a> {
    pub readout: &'a Readout,
    /// The readout of each row of the table `wells`.
    pub levels: Vec<WellReadout>,
    pub verdicts: Verdicts,
    /// A verdict on each well; empty if none was asked for.
    pub of_wells: Vec<Verdict>,
    /// Whether the readout is an amount, which plates multiply.
    pub is_amount: bool,
    pub followed: Followed<'a>,
}

/// One well's readout. What is unknown is NaN.
#[derive(Clone, Copy)]
pub(crate) struct WellReadout {
    /// The well's value, with any pattern of position removed.
    pub value: f64,
    /// The median of the negative controls that share the well's plate and group, and whether that is clearly above 0.
    pub control: f64,
    pub is_above_zero: bool,
    /// The standard deviation of those controls' values.
    pub control_sd: f64,
    /// What sets the whole library apart from atypical controls, in the readout's units; otherwise 0.
    pub library_offset: f64,
    /// The distance from the controls on the scale of the test, and an ordinary well's standard deviation there.
    pub distance: f64,
    pub sd: f64,
    pub precision: f64,
}

impl WellReadout {
    const UNKNOWN: Self = Self {
        value: f64::NAN,
        control: f64::NAN,
        is_above_zero: false,
        control_sd: f64::NAN,
        library_offset: 0.0,
        distance: f64::NAN,
        sd: f64::NAN,
        precision: 0.0,
    };

    /// The value as a share of the controls'. That has no meaning where they are zero within noise.
    pub fn relative(&self) -> Option<f64> {
        Some(self.value / self.control).filter(|share| self.is_above_zero && share.is_finite())
    }
}

impl<'a> Tested<'a> {
    /// Tests each of the assay's readouts.
    pub fn all(assay: &'a Assay<'a>, scores_wells: bool) -> Result<Vec<Self>> {
        assay.readouts.par_iter().map(|readout| Self::new(assay, readout, scores_wells)).collect()
    }

    fn new(assay: &'a Assay<'a>, readout: &'a Readout, scores_wells: bool) -> Result<Self> {
        let corrected = Corrected::new(&assay.model, readout.well_values(assay.wells)).map_err(from_storage)?;
        let tester = Tester::new(&corrected, &assay.sound_units).map_err(from_storage)?;
        let direction = |_, score: &cytofusion_stats::hits::Score| Sketch::of(&[score.t as f32]);
        let verdicts = Verdicts::new(&assay.layout, assay.score_units(&tester)?, direction);
        let of_wells = match scores_wells {
            true => Verdict::of_wells(&assay.layout, assay.score_wells(&tester)?),
            false => Vec::new(),
        };
        let mut levels = vec![WellReadout::UNKNOWN; readout.values.len()];
        for wells in assay.model.blocks_of_wells() {
            for (&well, level) in wells.iter().zip(levels_of_block(assay, readout, &corrected, wells)?) {
                levels[well] = level;
            }
        }
        let followed = assay.divisions.followed_by(&assay.model, |well| {
            let WellReadout { distance, precision, .. } = levels[well];
            distance.is_finite().then(|| (Sketch::of(&[distance as f32]), precision))
        });
        Ok(Self { readout, levels, verdicts, of_wells, is_amount: corrected.is_amount(), followed })
    }

    /// The least and the most that the readout can be, where it has such limits.
    pub fn limits(&self) -> [Option<f64>; 2] {
        let is_never_negative = self.is_amount || !self.readout.values.iter().any(|&value| value < 0.0);
        [is_never_negative.then_some(0.0), (self.readout.measure == Measure::Percent).then_some(100.0)]
    }

    pub fn is_cell_count(&self) -> bool {
        self.readout.measure == Measure::Count
    }
}

fn levels_of_block(
    assay: &Assay,
    readout: &Readout,
    corrected: &Corrected,
    wells: &[usize],
) -> Result<Vec<WellReadout>> {
    let without_position = |&well: &usize| corrected.without_position(well, readout.values[well]);
    let values: Vec<f64> = wells.iter().map(without_position).try_collect().map_err(from_storage)?;
    let negatives = assay.negative_controls(wells);
    let controls = wells.iter().zip(&values).filter(|(well, _)| negatives.contains(well));
    let controls = controls.map(|(_, &value)| value).collect_vec();

    let first = wells[0];
    let is_flat = readout.is_flat(assay.wells, assay.wells[first].plate);
    let own = median(controls.iter().copied()).filter(|_| !corrected.borrows_controls(first) && !is_flat);
    let control = own.unwrap_or_else(|| corrected.value_at(first, 0.0));
    let sd = corrected.sd(first).unwrap_or(f64::NAN);
    let modelled_sd = (corrected.value_at(first, sd) - corrected.value_at(first, -sd)) / 2.0;
    let own_sd = own.and(cytofusion_stats::quality::standard_deviation(&controls)).filter(|&sd| sd > 0.0);
    let lowest = if sd.is_nan() { control } else { corrected.value_at(first, -MIN_LEVEL_SDS * sd) };
    // A logarithm is never zero, however noisy it is.
    let is_in_noise = !corrected.is_amount() && control < MIN_LEVEL_SDS * modelled_sd;
    let to_library = f64::from(corrected.to_library(first)[0]);
    let offset = corrected.value_at(first, to_library) - corrected.value_at(first, 0.0);

    let level = |(&well, value): (&usize, f64)| {
        let is_set_apart = corrected.has_atypical_controls(well) && assay.wells[well].is_sample();
        Ok(WellReadout {
            value,
            control,
            is_above_zero: control > 0.0 && lowest > 0.0 && !is_in_noise,
            control_sd: own_sd.unwrap_or(modelled_sd),
            library_offset: if is_set_apart { offset } else { 0.0 },
            distance: corrected.distances(well).map_err(from_storage)?[0].into(),
            sd,
            precision: corrected.precision(well),
        })
    };
    wells.iter().zip(values).map(level).collect()
}
