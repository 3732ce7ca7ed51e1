//! The first look at the well values, which keeps of each well the few numbers that patterns are sought in.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, Axis, s};
use rayon::prelude::*;

use super::block::WellBlock;
use super::sketch::{Sketch, WIDTH};
use super::values::{Measure, StorageError, WellValues};
use super::well::{ModelWell, WellRole};
use crate::bin_scores::widening;
use crate::quantiles::median;
use crate::subsample::evenly;

/// A pattern in one measure is lost in a sketch, so the survey also keeps this many of the smoothest measures: those in
/// which neighbouring wells agree most.
const SMOOTHEST_MEASURES: usize = 4;

/// Active wells raise the mean step between wells, so it is capped at this many times the median step. That median is
/// taken over at most `MAX_MEDIAN_STEPS` steps.
const MAX_STEP_RATIO: f32 = 1.75;
const MAX_MEDIAN_STEPS: usize = 96;

/// A few numbers for each well of each block, measured from its usual wells, in rough standard deviations.
pub(super) struct Survey {
    /// For each block, a row for each well: its sketch, its smoothest measures, its cell count and, last, how much
    /// wider its cells lie in the mean feature.
    pub blocks: Vec<Array2<f32>>,
    /// How many of a row's numbers are its sketch.
    pub sketch_width: usize,
    /// The number of features that have a spread.
    pub spreads: usize,
    /// For each well, whether it has any value.
    pub has_values: Vec<bool>,
}

impl Survey {
    pub fn take(
        wells: &[ModelWell],
        blocks: &[WellBlock],
        profiles: &WellValues,
        cell_counts: &[f64],
    ) -> Result<Self, StorageError> {
        let of_block = |block: &WellBlock| {
            let values = profiles.read(&block.wells)?;
            let has_values = values.outer_iter().map(|row| row.iter().any(|value| value.is_finite())).collect_vec();
            let roots = |(place, _): (usize, usize)| cell_counts[block.wells[place]].sqrt() as f32;
            let counts = Array2::from_shape_fn((block.wells.len(), 1), roots);
            Ok((summarise(wells, block, &profiles.measures, values, counts), has_values))
        };
        let found: Vec<_> = blocks.par_iter().map(of_block).collect::<Result<_, StorageError>>()?;
        let mut survey = Self {
            blocks: Vec::new(),
            sketch_width: profiles.width().min(WIDTH),
            spreads: profiles.measures.iter().filter(|&&measure| measure == Measure::Spread).count(),
            has_values: vec![false; wells.len()],
        };
        for (block, (rows, has_values)) in blocks.iter().zip(found) {
            block.wells.iter().zip(has_values).for_each(|(&well, has)| survey.has_values[well] = has);
            survey.blocks.push(rows);
        }
        Ok(survey)
    }

    /// The sketch in a row of [`Self::blocks`], or in a change of one.
    pub fn sketch(&self, row: ArrayView1<f32>) -> Sketch {
        Sketch::from_numbers(row.iter().take(self.sketch_width))
    }
}

fn summarise(
    wells: &[ModelWell],
    block: &WellBlock,
    measures: &[Measure],
    mut values: Array2<f32>,
    mut counts: Array2<f32>,
) -> Array2<f32> {
    let fitted = block.wells.iter().positions(|&well| wells[well].role != WellRole::Bystander).collect_vec();
    let scales = standardise(block, &fitted, &mut values);
    standardise(block, &fitted, &mut counts);
    let smoothest = if measures.len() > WIDTH { smoothest(&values, &fitted) } else { Vec::new() };
    let spreads = measures.iter().positions(|&measure| measure == Measure::Spread).collect_vec();
    let varying_spreads = spreads.into_iter().filter(|&spread| scales[spread] > 0.0).collect_vec();

    let sketch_width = measures.len().min(WIDTH);
    let mut rows = Array2::zeros((block.wells.len(), sketch_width + smoothest.len() + 2));
    for (place, (mut row, z)) in rows.outer_iter_mut().zip(values.outer_iter()).enumerate() {
        let z = z.as_slice().unwrap_or_default();
        let wider =
            |&spread: &usize| widening(z[spread - 1] * scales[spread - 1], z[spread] * scales[spread]) / scales[spread];
        let mean_widening = varying_spreads.iter().map(wider).sum::<f32>() / varying_spreads.len().max(1) as f32;
        let sketch = Sketch::of(z).0.into_iter().take(sketch_width);
        let numbers =
            sketch.chain(smoothest.iter().map(|&measure| z[measure])).chain([counts[[place, 0]], mean_widening]);
        row.iter_mut().zip(numbers).for_each(|(slot, number)| *slot = number);
    }
    rows
}

/// Turns each column into distances from the block's usual wells, with 0 for a missing value. Their unit, which is
/// returned, is the mean difference from one of the `fitted` wells to the next: that is little changed by position.
fn standardise(block: &WellBlock, fitted: &[usize], values: &mut Array2<f32>) -> Vec<f32> {
    let centre = |column| median(block.usual_values(column)).unwrap_or(f64::NAN) as f32;
    let centres = values.map_axis(Axis(0), centre);
    *values -= &centres;
    values.mapv_inplace(|value| if value.is_finite() { value } else { 0.0 });

    let pairs = fitted.iter().copied().tuple_windows().collect_vec();
    let mut scales = vec![0.0; values.ncols()];
    for &(well, next) in &pairs {
        ndarray::azip!((scale in &mut scales[..], &own in values.row(well), &other in values.row(next)) {
            *scale += (own - other).abs() / fitted.len() as f32;
        });
    }
    // A wide profile's units are not capped by the median step, or features with rare spikes would dominate the sketch.
    let pairs = if values.ncols() <= WIDTH { evenly(&pairs, MAX_MEDIAN_STEPS) } else { Vec::new() };
    for (scale, column) in scales.iter_mut().zip(values.columns()) {
        let usual = median(pairs.iter().map(|&(well, next)| f64::from((column[well] - column[next]).abs())));
        *scale = usual.filter(|&usual| usual > 0.0).map_or(*scale, |usual| scale.min(MAX_STEP_RATIO * usual as f32));
    }
    let inverses = scales.iter().map(|&scale| if scale.is_normal() { scale.recip() } else { 0.0 }).collect_vec();
    *values *= &ndarray::aview1(&inverses);
    scales
}

/// The measures in which each of the `fitted` wells is most like the next.
fn smoothest(z: &Array2<f32>, fitted: &[usize]) -> Vec<usize> {
    let mut centred = z.select(Axis(0), fitted);
    let Some(means) = centred.mean_axis(Axis(0)) else { return Vec::new() };
    centred -= &means;
    let mut products = vec![0.0_f32; z.ncols()];
    for (own, next) in centred.outer_iter().zip(centred.slice(s![1.., ..]).outer_iter()) {
        ndarray::azip!((product in &mut products[..], &own in own, &next in next) *product += own * next);
    }
    (0..products.len()).k_largest_by(SMOOTHEST_MEASURES, |&a, &b| products[a].total_cmp(&products[b])).collect()
}
