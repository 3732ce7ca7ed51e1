//! A readout against the medians of each control group's negative and positive controls.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::median;
use cytofusion_stats::quality::{Separation, coefficient_of_variation, standard_deviation};
use cytofusion_store::tables::{Table, WellFacts};
use itertools::Itertools;

use crate::assay::{Assay, Tested};

pub(super) struct Compared<'a> {
    pub tested: Tested<'a>,
    assay: &'a Assay<'a>,
    /// One for each control group.
    levels: Vec<Levels>,
}

/// Two medians count as different when they are this many standard errors apart.
const MIN_WINDOW: f64 = 3.0;
/// A window of this many needs no support from other groups. Controls may act only late, or in one cell line.
const CLEAR_WINDOW: f64 = 6.0;

#[derive(Clone, Copy)]
struct Levels {
    /// The median of the negative controls.
    negative: Option<f64>,
    /// From there to the median of the positive controls.
    window: Option<f64>,
    /// The window's standard error, by the noise of the negative controls.
    error: f64,
}

impl Levels {
    fn of([negatives, positives]: [Vec<f64>; 2]) -> Self {
        let count = |values: &[f64]| values.iter().filter(|value| value.is_finite()).count() as f64;
        let noise = standard_deviation(&negatives).unwrap_or(0.0);
        let error = noise * (1.0 / count(&negatives) + 1.0 / count(&positives)).sqrt();
        let negative = median(negatives);
        let window = median(positives).zip(negative).map(|(positive, negative)| positive - negative);
        Self { negative, window, error }
    }

    fn window_beyond(&self, errors: f64) -> Option<f64> {
        self.window.filter(|window| window.abs() > errors * self.error)
    }
}

/// Drops the windows that noise could account for, since a percent of them would be noise too. Among many control
/// groups a few have one by chance, so a narrow one counts only if half have one that way.
fn drop_chance_windows(groups: &mut [Levels]) {
    let compared = groups.iter().filter(|group| group.window.is_some()).count();
    let by_direction =
        groups.iter().filter_map(|group| group.window_beyond(MIN_WINDOW)).counts_by(f64::is_sign_positive);
    let is_shared = |window: &f64| 2 * by_direction[&window.is_sign_positive()] >= compared;
    for group in groups {
        group.window = group.window_beyond(CLEAR_WINDOW).or(group.window_beyond(MIN_WINDOW).filter(is_shared));
    }
}

/// The values of the negative and of the positive controls among `wells`. Without negative controls, the wells that
/// the others are compared with stand for them.
fn of_controls(assay: &Assay, values: &[f64], wells: &[usize]) -> [Vec<f64>; 2] {
    let of = |is: fn(&WellFacts) -> bool| {
        wells.iter().filter(|&&well| is(&assay.wells[well])).map(|&well| values[well]).collect_vec()
    };
    let negative = Some(of(|well| well.is_control)).filter(|values| !values.is_empty());
    [negative.unwrap_or_else(|| of(|well| well.is_reference)), of(|well| well.is_positive_control)]
}

impl<'a> Compared<'a> {
    pub fn new(assay: &'a Assay<'a>, tested: Tested<'a>) -> Self {
        let mut groups = vec![Vec::new(); assay.wells.groups.len()];
        assay.blocks.iter().for_each(|block| groups[block.group].extend(&block.wells[..block.own]));
        let mut levels =
            groups.iter().map(|wells| Levels::of(of_controls(assay, &tested.readout.values, wells))).collect_vec();
        drop_chance_windows(&mut levels);
        Self { tested, assay, levels }
    }

    pub fn value(&self, well: usize) -> Option<f64> {
        Some(self.tested.readout.values[well]).filter(|value| value.is_finite())
    }

    /// `None` where the controls are not above zero, since a percent of them would have no meaning.
    pub fn percent_of_control(&self, well: usize) -> Option<f64> {
        let Levels { negative, .. } = self.levels[self.assay.wells[well].group?];
        Some(100.0 * self.value(well)? / negative.filter(|&level| level > 0.0)?)
    }

    pub fn percent_effect(&self, well: usize) -> Option<f64> {
        let Levels { negative, window, .. } = self.levels[self.assay.wells[well].group?];
        Some(100.0 * (self.value(well)? - negative?) / window?)
    }
}

/// Removing position can turn a slight change round. Unless that is significant, it has no direction.
pub(super) fn direction(change: f64, percent_of_control: Option<f64>, p_value: Option<f64>) -> &'static str {
    let is_turned = percent_of_control.is_some_and(|percent| (percent - 100.0) * change < 0.0);
    match change {
        _ if is_turned && p_value.is_none_or(|p_value| p_value >= cytofusion_stats::SIGNIFICANCE_LEVEL) => "none",
        0.0 => "none",
        change if change > 0.0 => "up",
        _ => "down",
    }
}

/// The table `readout_qc`: each plate's controls, and how far apart they lie.
pub(super) fn quality_table(assay: &Assay, readouts: &[Compared]) -> Result<RecordBatch> {
    let mut rows = Vec::new();
    for (readout, (plate, wells)) in
        readouts.iter().map(|one| one.tested.readout).cartesian_product(&assay.wells.plates)
    {
        let wells = wells.clone().filter(|&well| assay.block_of[well].is_some()).collect_vec();
        let [negative, positive] = of_controls(assay, &readout.values, &wells);
        rows.push((plate, &readout.name, Separation::of(&positive, &negative), negative, positive));
    }
    Table::of(&rows)
        .text("plate", |(plate, ..)| Some(plate))
        .text("readout", |(_, readout, ..)| Some(readout))
        .number("negative_median", |(.., negative, _)| median(negative.iter().copied()))
        .number("negative_cv", |(.., negative, _)| coefficient_of_variation(negative))
        .number("positive_median", |(.., positive)| median(positive.iter().copied()))
        .number("z_prime", |&(_, _, separation, ..)| Some(separation?.z_prime))
        .number("ssmd", |&(_, _, separation, ..)| Some(separation?.ssmd))
        .finish()
}
