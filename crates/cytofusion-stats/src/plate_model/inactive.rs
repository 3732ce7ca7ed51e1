//! Finds the inactive wells and the patterns of position by turns, since each hides the other.
//!
//! The search starts from the controls. Each round weighs the wells by how far they lie from the last fit, and fits
//! again. That ends among the inactive wells even where most of a library is active.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::block::{CONTROLS, LIBRARY, MIN_OWN_CONTROLS, WellBlock};
use super::method::PositionCorrection;
use super::position::{PatternSearch, PositionFit, PositionPatterns};
use super::sketch::Sketch;
use super::survey::Survey;
use super::well::{FAR, ModelWell, WellRole};
use crate::quantiles::{median, quantile};
use crate::subsample::evenly;

/// The number of rounds. The weights have settled after this many on the real and the simulated screens.
const ROUNDS: usize = 5;

/// At least this share of a library is taken to be inactive. Its nearest treatments show how far those scatter.
const INACTIVE_SHARE: f64 = 0.2;

/// A treatment is fitted if its chi-square is at most this far above its mean. That keeps 99% of inactive ones in one
/// dimension, and 80% in twenty, where a wider limit lets in weak actives whose common direction moves the centre.
const FITTED_EXCESS: f64 = 5.0;

/// A single well is ordinary if it is as near as this share of inactive ones.
const ORDINARY_SHARE: f64 = 0.99;

/// The median of n squared distances is uncertain, so a limit from it is raised by this number over n.
const FEW_WELLS_MARGIN: f64 = 6.0;

/// Active replicates differ in their response too. They stand in for the noise only where a block without a library has
/// fewer controls than this.
const ENOUGH_CONTROLS: usize = 8;

/// The correlation between measures is estimated from at most this many wells.
const MAX_CORRELATED_WELLS: usize = 3000;

/// What the rounds end with. See the fields of [`PlateModel`](crate::plate_model::PlateModel) of the same names.
pub(super) struct Inactive {
    pub fits: Vec<PositionFit>,
    pub changes: Vec<Option<Sketch>>,
    pub excesses: Vec<f64>,
    pub shows_noise: Vec<bool>,
    pub dimensions: f64,
}

struct Rounds<'a> {
    wells: &'a [ModelWell],
    blocks: &'a [WellBlock],
    replicates: &'a [Vec<usize>],
    survey: &'a Survey,
    /// Each well's precision, or 0 if it has neither values nor cells.
    precisions: Vec<f64>,
    /// Each well's distance from the last fit.
    residuals: Vec<Sketch>,
    dimensions: f64,
}

/// How far one well lies from the last fit.
#[derive(Clone, Copy, Default)]
struct Distance {
    /// The squared distance within which an ordinary well of its kind stays.
    limit: f64,
    /// The squared distance of the well's treatment, as a multiple of the most that is fitted; 0 outside a library.
    of_treatment: f64,
    /// The well's excess: its own squared distance as a multiple of the most that is fitted, or `of_treatment` if that
    /// is more. A well whose excess is above 1 loses weight in the fit.
    excess: f64,
}

impl Inactive {
    pub fn find(
        wells: &[ModelWell],
        blocks: &[WellBlock],
        block_of: &[usize],
        replicates: &[Vec<usize>],
        survey: &Survey,
        correction: PositionCorrection,
    ) -> Self {
        let mut rounds = Rounds::start(wells, blocks, replicates, survey);
        let patterns = PositionPatterns::new(wells, blocks);
        let mut fits = Vec::new();
        for round in 1..=ROUNDS {
            let distances = rounds.distances();
            let fit = |block: usize| rounds.fit(block, &patterns, &distances, correction, round == ROUNDS);
            let residuals;
            (fits, residuals) = (0..blocks.len()).into_par_iter().map(fit).collect::<(Vec<_>, Vec<_>)>();
            rounds.keep(&residuals);
            rounds.count_dimensions(|well| distances[well].excess <= 1.0);
        }

        let distances = rounds.distances();
        let changes = blocks.iter().zip(&fits).zip(&survey.blocks).map(|((block, fit), values)| {
            fit.distances_from(if block.has_library { LIBRARY } else { CONTROLS }, values)
        });
        let from_levels = rounds.residuals.clone();
        rounds.keep(&changes.collect_vec());
        let change = |well: usize| match wells[well].role {
            WellRole::Control => from_levels[well],
            _ => rounds.residuals[well],
        };
        let excess = |well: usize| change(well).square() * rounds.precisions[well] / distances[well].limit;
        let mut shows_noise = vec![false; wells.len()];
        for set in replicates {
            let mean =
                Sketch::mean(set.iter().map(|&well| (change(well), rounds.precisions[well]))).unwrap_or_default();
            for &well in set.iter().filter(|&&well| wells[well].role == WellRole::Sample) {
                let block = &blocks[block_of[well]];
                shows_noise[well] = match block.has_library {
                    true => distances[well].of_treatment <= 1.0,
                    false => block.controls.len() < ENOUGH_CONTROLS || mean.square() <= distances[well].limit,
                };
            }
        }
        Self {
            fits,
            changes: (0..wells.len()).map(|well| survey.has_values[well].then(|| change(well))).collect(),
            excesses: (0..wells.len()).map(excess).collect(),
            shows_noise,
            dimensions: rounds.dimensions,
        }
    }
}

impl<'a> Rounds<'a> {
    /// Sets up the first round. A library starts out measured from the controls, and other treatments from their own
    /// medians.
    fn start(
        wells: &'a [ModelWell],
        blocks: &'a [WellBlock],
        replicates: &'a [Vec<usize>],
        survey: &'a Survey,
    ) -> Self {
        let mut precisions = vec![0.0; wells.len()];
        for block in blocks {
            for &well in block.wells.iter().filter(|&&well| survey.has_values[well] || wells[well].cells > 0.0) {
                precisions[well] = block.precision(&wells[well]);
            }
        }
        let residuals = vec![Sketch::default(); wells.len()];
        let mut rounds = Self { wells, blocks, replicates, survey, precisions, residuals, dimensions: 1.0 };
        let first = |(block, values): (&WellBlock, &Array2<f32>)| {
            if block.has_library { values.clone() } else { about_medians(values, &block.levels) }
        };
        rounds.keep(&blocks.iter().zip(&survey.blocks).map(first).collect_vec());
        rounds.count_dimensions(|_| true);
        rounds
    }

    fn keep(&mut self, residuals: &[Array2<f32>]) {
        for (block, rows) in self.blocks.iter().zip(residuals) {
            for (&well, row) in block.wells.iter().zip(rows.outer_iter()) {
                self.residuals[well] = self.survey.sketch(row);
            }
        }
    }

    /// Estimates how many independent numbers the noise amounts to, from the wells that `is_quiet` takes to be
    /// inactive. It uses differences between wells, so that an offset that all share is not taken for their noise.
    fn count_dimensions(&mut self, is_quiet: impl Fn(usize) -> bool) {
        let quiet = (0..self.wells.len()).filter(|&well| self.is_fitted(well) && is_quiet(well)).collect_vec();
        let chosen = evenly(&quiet, MAX_CORRELATED_WELLS).into_iter();
        let differences = chosen.tuples().map(|(a, b)| self.residuals[a] - self.residuals[b]);
        self.dimensions = Sketch::dimensions(&differences.collect_vec()).min(self.survey.sketch_width.max(1) as f64);
    }

    fn is_fitted(&self, well: usize) -> bool {
        self.precisions[well] > 0.0 && self.wells[well].role != WellRole::Bystander
    }

    fn square(&self, well: usize) -> f64 {
        self.residuals[well].square() * self.precisions[well]
    }

    fn distances(&self) -> Vec<Distance> {
        // Replicates together tell a weak effect from noise better than one well can.
        let mut of_treatments = vec![0.0; self.wells.len()];
        for wells in self.replicates {
            let weight: f64 = wells.iter().map(|&well| self.precisions[well]).sum();
            let mean = Sketch::mean(wells.iter().map(|&well| (self.residuals[well], self.precisions[well])));
            let square = mean.map_or(0.0, |mean| mean.square() * weight);
            wells.iter().for_each(|&well| of_treatments[well] = square);
        }
        let chi_square = ChiSquared::new(self.dimensions).expect("there is at least one dimension");
        let [nearest, middle, ordinary] =
            [INACTIVE_SHARE, 0.5, ORDINARY_SHARE].map(|share| chi_square.inverse_cdf(share));
        let fitted = self.dimensions + FITTED_EXCESS;

        let mut distances = vec![Distance::default(); self.wells.len()];
        for block in self.blocks {
            let is_of_library = |well: usize| block.has_library && self.wells[well].role != WellRole::Control;
            let (library, others): (Vec<usize>, Vec<usize>) =
                block.wells.iter().filter(|&&well| self.is_fitted(well)).partition(|&&well| is_of_library(well));
            // Wells at no distance at all say nothing of the scatter: they are alone at their level, or tied.
            let of_library = library.iter().map(|&well| of_treatments[well]).filter(|&square| square > 0.0);
            let library_unit = quantile(of_library, INACTIVE_SHARE).map_or(f64::NAN, |square| square / nearest);
            let of_others = others.iter().map(|&well| self.square(well)).filter(|&square| square > 0.0).collect_vec();
            let margin = 1.0 + FEW_WELLS_MARGIN / of_others.len() as f64;
            let has_enough = of_others.len() >= MIN_OWN_CONTROLS;
            let own_unit = median(of_others).filter(|_| has_enough).map_or(f64::NAN, |square| margin * square / middle);
            for &well in &block.wells {
                // A limit that is NaN, for want of wells, is exceeded by none.
                distances[well] = if is_of_library(well) {
                    let limit = library_unit * ordinary;
                    let of_treatment = (of_treatments[well] / (library_unit * fitted)).max(0.0);
                    Distance { limit, of_treatment, excess: of_treatment.max(self.square(well) / limit) }
                } else {
                    // Controls and replicates are known to be alike, so only those that are far out are not fitted.
                    let limit = own_unit.max(library_unit) * ordinary;
                    Distance { limit, of_treatment: 0.0, excess: (self.square(well) / (FAR * limit)).max(0.0) }
                };
            }
        }
        distances
    }

    /// Fits one block anew, and returns its residuals too.
    fn fit(
        &self,
        number: usize,
        patterns: &PositionPatterns,
        distances: &[Distance],
        correction: PositionCorrection,
        is_last: bool,
    ) -> (PositionFit, Array2<f32>) {
        let block = &self.blocks[number];
        let values = &self.survey.blocks[number];
        // Far wells keep some weight until the last round, since a strong stripe has no near well to show it.
        let nearness = |well: usize| match distances[well].excess {
            ..=1.0 => 1.0,
            excess => {
                if is_last {
                    0.0
                } else {
                    excess.recip()
                }
            }
        };
        let nearnesses: Array1<f32> = block.wells.iter().map(|&well| nearness(well) as f32).collect();
        let precision = |&well: &usize| if self.is_fitted(well) { self.precisions[well] as f32 } else { 0.0 };
        let mut weights = block.wells.iter().map(precision).collect::<Array1<f32>>() * &nearnesses;

        let matrix = &patterns.of(self.wells, block);
        let search = PatternSearch {
            wells: self.wells,
            block,
            survey: self.survey,
            values,
            matrix,
            dimensions: self.dimensions,
        };
        // The search weighs each well by itself, since the replicates of a well in a stripe lie in it too.
        let own =
            |&well: &usize| precision(&well) * (self.square(well) / distances[well].limit).max(1.0).recip() as f32;
        let mut sought = if !is_last { block.wells.iter().map(own).collect() } else { weights.clone() };
        let chosen = if correction == PositionCorrection::Never { Vec::new() } else { search.run(&mut sought) };
        weights.zip_mut_with(&sought, |weight, sought| *weight = weight.min(*sought));
        let is_forced = correction == PositionCorrection::Always;
        // In the fit itself far wells count for less still, so that the controls in a row of actives decide its level.
        let fit = search.fit(
            &chosen,
            if is_forced && !is_last { weights } else { weights * &nearnesses },
            is_forced,
            is_last,
        );
        // Until the last round a library is measured from the controls, or its centre would slide to an active
        // majority.
        let residuals = match !is_last && block.has_library && block.controls.len() >= MIN_OWN_CONTROLS {
            true => fit.distances_from(CONTROLS, values),
            false => fit.residuals(values),
        };
        (fit, residuals)
    }
}

/// Subtracts from each row of `values` the median row of its level.
fn about_medians(values: &Array2<f32>, levels: &[usize]) -> Array2<f32> {
    let mut residuals = values.clone();
    for rows in (0..levels.len()).into_group_map_by(|&row| levels[row]).into_values() {
        let middle = |column: ndarray::ArrayView1<f32>| median(rows.iter().map(|&row| column[row].into()));
        let medians = values.map_axis(Axis(0), |column| middle(column).unwrap_or(0.0) as f32);
        rows.iter().for_each(|&row| residuals.row_mut(row).scaled_add(-1.0, &medians));
    }
    residuals
}
