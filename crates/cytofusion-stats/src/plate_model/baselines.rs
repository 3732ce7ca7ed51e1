//! What each block's wells are measured from, and the error of that.

use itertools::{Itertools, izip};
use ndarray::Array1;

use super::block::{CONTROLS, LIBRARY, MIN_OWN_CONTROLS};
use super::correction::{Levels, finite_or_zero};
use super::method::Baselines;
use super::model::PlateModel;

/// What the wells of one block are measured from.
pub(super) struct Baseline {
    /// The mean of the controls in each measure.
    pub controls: Array1<f32>,
    /// The distance from the controls to the library's inactive wells, or 0 where those are no baseline.
    pub to_library: Array1<f32>,
    /// The number of ordinary wells that `controls` rests on.
    pub weight: f64,
    /// Whether the block has too few controls, and so estimates their mean from other blocks too.
    pub is_borrowed: bool,
    pub is_atypical: bool,
}

/// What the errors of the baseline and of the correction mean for one well.
#[derive(Clone, Copy, Default)]
pub(super) struct BaselineError {
    /// The variance that the errors of the baseline and the correction add, as a multiple of a well's.
    pub variance: f64,
    /// For a control, its share in its own baseline. Its distance is stretched to that from the others alone.
    pub own_share: f64,
    /// The share of the well's noise that went into the correction.
    pub leverage: f64,
}

/// Each block's baseline, from the mean rows of its controls and its library.
pub(super) fn baselines(model: &PlateModel, levels: &[Levels]) -> Vec<Baseline> {
    let weight = |block: usize, level: usize| f64::from(model.fits[block].level_weights[level]);
    let uses_library = |block: usize| {
        model.blocks[block].has_library && weight(block, LIBRARY) > 0.0 && model.method.baselines != Baselines::Controls
    };
    let to_library = |block: usize| &levels[block].library - &levels[block].controls;
    let with_library = (0..levels.len()).filter(|&block| uses_library(block)).collect_vec();
    let usual_shift = (!with_library.is_empty()).then(|| weighted_mean(model, &with_library, to_library));
    let groups = (0..levels.len()).into_group_map_by(|&block| model.blocks[block].group);
    let pooled = groups.iter().filter(|(_, blocks)| blocks.len() > 1);
    let pooled: std::collections::HashMap<usize, _> = pooled
        .map(|(&group, blocks)| (group, weighted_mean(model, blocks, |block| levels[block].controls.clone())))
        .collect();

    let baseline = |block: usize| {
        let own = levels[block].controls.clone();
        let none = Array1::zeros(own.len());
        let library = &levels[block].library;
        let is_borrowed = fitted_controls(model, block) < MIN_OWN_CONTROLS;
        let (controls, to_library, weight, is_borrowed) =
            match (usual_shift.as_ref().filter(|_| uses_library(block)), pooled.get(&model.blocks[block].group)) {
                (Some(_), _) if model.method.baselines == Baselines::Samples => {
                    (library.to_owned(), none, weight(block, LIBRARY), false)
                }
                // The library shows where this plate lies, and all plates show how far from it controls lie.
                (Some((shift, weight)), _) if is_borrowed => (library - shift, shift.clone(), *weight, true),
                (Some(_), _) => (own, to_library(block).mapv(finite_or_zero), weight(block, CONTROLS), false),
                (None, Some((level, weight))) if is_borrowed => (level.clone(), none, *weight, true),
                (None, _) if fitted_controls(model, block) == 0 => (none.mapv(|_: f32| f32::NAN), none, 0.0, false),
                (None, _) => (own, none, weight(block, CONTROLS), false),
            };
        Baseline { controls, to_library, weight, is_borrowed, is_atypical: false }
    };
    (0..levels.len()).map(baseline).collect()
}

/// The number of a block's control wells that its fit used.
fn fitted_controls(model: &PlateModel, block: usize) -> usize {
    let fitted = model.blocks[block].levels.iter().zip(&model.fits[block].weights);
    fitted.filter(|&(&level, &weight)| level == CONTROLS && weight > 0.0).count()
}

/// The mean `row` of one or more `blocks`, each weighted as its controls are, and the sum of those weights.
fn weighted_mean(model: &PlateModel, blocks: &[usize], row: impl Fn(usize) -> Array1<f32>) -> (Array1<f32>, f64) {
    let mut sums = Array1::<f32>::zeros(row(blocks[0]).len());
    let mut weights = sums.clone();
    let mut total = 0.0;
    for &block in blocks {
        let row = row(block);
        let weight = model.fits[block].level_weights[CONTROLS];
        sums.scaled_add(weight, &row.mapv(finite_or_zero));
        weights.scaled_add(weight, &row.mapv(|value| f32::from(value.is_finite())));
        total += f64::from(weight);
    }
    (sums / weights, total)
}

pub(super) fn baseline_errors(model: &PlateModel, baselines: &[Baseline]) -> Vec<BaselineError> {
    let mut errors = vec![BaselineError::default(); model.wells.len()];
    for (block, fit, baseline) in izip!(&model.blocks, &model.fits, baselines) {
        let rests_on_library = block.has_library && (baseline.is_borrowed || block.controls.is_empty());
        let added = fit.added_variances(if rests_on_library { LIBRARY } else { CONTROLS });
        for (&well, &level, &weight, added, leverage) in
            izip!(&block.wells, &block.levels, &fit.weights, added, fit.leverages())
        {
            let variance = baseline.weight.recip() + f64::from(added);
            let own_share = if level == CONTROLS { variance * f64::from(weight) } else { 0.0 };
            // A control that is its own baseline is at no distance from it, and says nothing.
            let variance = if own_share > 0.0 { variance / (1.0 - own_share).max(0.0) } else { variance };
            errors[well] = BaselineError { variance, own_share, leverage: leverage.into() };
        }
    }
    errors
}
