//! Chooses a block's patterns one at a time, the clearest first, for as long as one stands out from the noise.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, Axis};
use statrs::distribution::{ContinuousCDF, Normal};

use super::fit::{MIN_NEW_SHARE, PositionFit, Term};
use super::pattern::PatternMatrix;
use crate::plate_model::block::{CONTROLS, LIBRARY, MIN_OWN_CONTROLS, WellBlock};
use crate::plate_model::survey::Survey;
use crate::plate_model::well::{ModelWell, WellRole};

/// The chance that a block without any pattern is given one. A false pattern costs little, but a missed one makes false
/// hits.
const FALSE_PATTERN_RATE: f64 = 0.1;

/// A pattern must show in this many unrelated wells, since what fewer families show may be their biology.
const MIN_INDEPENDENT_WELLS: f64 = 4.0;

/// Each pattern is fitted to at least this many wells on average.
const WELLS_FOR_A_PATTERN: f64 = 4.0;

/// Real plates need up to half as many patterns as this, which bounds the time.
const MAX_PATTERNS: usize = 40;

/// The controls deny a pattern if they show less than this share of it, by this many standard errors.
const MIN_CONTROL_SHARE: f32 = 0.5;
const DENYING_ERRORS: f32 = 2.5;

/// Up to this many samples, such as two columns of a plate, may all be active.
const FEW_SAMPLES: f32 = 32.0;

/// A change is of a minority of the cells if the mean feature grows wider by this share of its size.
const MIN_WIDENING: f32 = 0.3;

/// What the search for a block's patterns goes by.
pub(crate) struct PatternSearch<'a> {
    pub wells: &'a [ModelWell],
    pub block: &'a WellBlock,
    pub survey: &'a Survey,
    /// The block's rows of the survey.
    pub values: &'a Array2<f32>,
    pub matrix: &'a PatternMatrix,
    /// How many independent numbers a sketch amounts to.
    pub dimensions: f64,
}

/// What is left to explain, and how much of it each pattern could.
struct Remainder {
    residuals: Array2<f32>,
    /// For each pattern: its weighted products with the residuals, and the weighted square of its new part.
    products: Array2<f32>,
    new_squares: Array1<f32>,
}

impl PatternSearch<'_> {
    /// The patterns that the wells show under `weights`, as rows of the matrix. Wells that form a pattern by their own
    /// biology lose their weight.
    pub fn run(&self, weights: &mut Array1<f32>) -> Vec<usize> {
        loop {
            match self.select(PositionFit::new(self.block, weights.clone())) {
                Ok(chosen) => return chosen,
                Err(responding) => responding.into_iter().for_each(|well| weights[well] = 0.0),
            }
        }
    }

    /// Fits the patterns that were `chosen`, and with `levels_every_line` each ring, row and column too.
    pub fn fit(&self, chosen: &[usize], weights: Array1<f32>, levels_every_line: bool, is_last: bool) -> PositionFit {
        let mut fit = PositionFit::new(self.block, weights);
        let lines = self.matrix.patterns.iter().positions(|pattern| levels_every_line && pattern.is_single_line());
        for row in chosen.iter().copied().chain(lines) {
            // A coefficient that is less certain than a well would add more noise than it removes. But the wells of a
            // strong stripe gain their weight only once it has been fitted.
            if let Some(term) = fit.new_term(self.matrix.values.row(row)).filter(|term| !is_last || term.variance < 1.0)
            {
                fit.push(self.matrix.patterns[row], &term);
            }
        }
        fit
    }

    /// Chooses patterns, as rows of the matrix. If a pattern looks like a phenotype, returns its wells as the error.
    fn select(&self, mut fit: PositionFit) -> Result<Vec<usize>, Vec<usize>> {
        let shapes = &self.matrix.values;
        let (mut remainder, whole_squares) = Remainder::new(self, &fit);
        let fitted = fit.weights.iter().filter(|&&weight| weight > 0.0).count();
        let spare_wells = fitted as f64 - fit.level_weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
        let mut chosen = Vec::new();
        let mut open = (0..shapes.nrows()).collect_vec();
        while chosen.len() < MAX_PATTERNS.min((spare_wells / WELLS_FOR_A_PATTERN) as usize) {
            open.retain(|&row| remainder.new_squares[row] > MIN_NEW_SHARE * whole_squares[row]);
            let mut taken = None;
            for row in self.clear_patterns(&remainder, &fit, &open, spare_wells - chosen.len() as f64 - 1.0) {
                open.retain(|&other| other != row);
                let Some(term) = fit.new_term(shapes.row(row)).filter(|term| term.variance < 1.0) else { continue };
                let effect = (&term.values * &fit.weights).dot(&remainder.residuals);
                if let Some(responding) = self.phenotype_in(row, effect.view(), &fit) {
                    return Err(responding);
                }
                let is_shared = self.independent_wells(&term, &effect, &remainder, &fit) >= MIN_INDEPENDENT_WELLS;
                let is_denied = || {
                    self.is_denied_by_controls(&term, &effect, &remainder, &fit)
                        || self.would_displace_controls(row, &term, &effect, &fit)
                };
                if is_shared && !is_denied() {
                    taken = Some((row, term, effect));
                    break;
                }
            }
            let Some((row, term, effect)) = taken else { break };
            remainder.subtract(&term, &effect, shapes.dot(&(&term.values * &fit.weights)));
            fit.push(self.matrix.patterns[row], &term);
            chosen.push(row);
        }
        Ok(chosen)
    }

    /// The `open` patterns that stand out, in the sketch as a whole or in one number of the survey; the clearest first.
    fn clear_patterns(&self, remainder: &Remainder, fit: &PositionFit, open: &[usize], df: f64) -> Vec<usize> {
        let totals = fit.weights.dot(&remainder.residuals.mapv(|residual| residual * residual));
        let varying = totals.iter().filter(|&&total| total > 0.0).count().max(1);
        let limit = |tests: usize| -Normal::standard().inverse_cdf(FALSE_PATTERN_RATE / tests.max(1) as f64);
        let sketch_limit = limit(open.len());
        let single_limit = limit(open.len() * varying);
        let width = self.survey.sketch_width;
        let of_sketch: f32 = totals.iter().take(width).sum();
        let margin = |&row: &usize| {
            let products = remainder.products.row(row);
            let explained = products.iter().map(|product| product * product / remainder.new_squares[row]);
            let together = explained.clone().take(width).sum::<f32>() / of_sketch;
            let best = explained.zip(&totals).map(|(explained, total)| explained / total).fold(0.0, f32::max);
            let together = fisher_z(together.into(), self.dimensions, df) - sketch_limit;
            (together.max(fisher_z(best.into(), 1.0, df) - single_limit), row)
        };
        let clear = open.iter().map(margin).filter(|&(margin, _)| margin > 0.0);
        clear.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, row)| row).collect()
    }

    /// The effective number of wells that show a pattern's `effect`, where those of a family count as one.
    fn independent_wells(&self, term: &Term, effect: &Array1<f32>, remainder: &Remainder, fit: &PositionFit) -> f64 {
        let shares = remainder.residuals.dot(effect) * &term.values * &fit.weights;
        // Outside a library each treatment has a level of its own, so its wells speak only of position.
        let key = |well: usize| match &self.wells[well] {
            own if own.role == WellRole::Sample && self.block.has_library => Ok(own.family),
            _ => Err(well),
        };
        let keyed = self.block.wells.iter().map(|&well| key(well)).zip(shares).sorted_by_key(|&(key, _)| key);
        let keyed = keyed.collect_vec();
        let totals = keyed.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|one| f64::from(one.1)).sum::<f64>());
        totals.clone().sum::<f64>().powi(2) / totals.map(|total| total * total).sum::<f64>()
    }

    /// Whether the controls that lie in a pattern clearly lack its `effect`, which is then the samples' own.
    fn is_denied_by_controls(
        &self,
        term: &Term,
        effect: &Array1<f32>,
        remainder: &Remainder,
        fit: &PositionFit,
    ) -> bool {
        let along = remainder.residuals.dot(effect) / effect.dot(effect);
        let controls = self.block.levels.iter().positions(|&level| level == CONTROLS).collect_vec();
        let sum = |of: &dyn Fn(usize) -> f32| controls.iter().map(|&well| fit.weights[well] * of(well)).sum::<f32>();
        let leverage = sum(&|well| term.values[well].powi(2));
        let share = sum(&|well| term.values[well] * along[well]) / leverage;
        let variance = sum(&|well| along[well].powi(2)) / (controls.len() as f32 - 1.0) / leverage;
        controls.len() >= MIN_OWN_CONTROLS && MIN_CONTROL_SHARE - share > DENYING_ERRORS * variance.sqrt()
    }

    /// Whether a local pattern would move all the controls by the `effect` of a few samples, which they lack when they
    /// are set beside the library. Unnamed positive controls in their column would do that.
    fn would_displace_controls(&self, row: usize, term: &Term, effect: &Array1<f32>, fit: &PositionFit) -> bool {
        let has_both = [CONTROLS, LIBRARY].iter().all(|&level| fit.level_weights[level] > 0.0);
        let is_of_few = self.matrix.patterns[row].is_local() && term.variance * FEW_SAMPLES > 1.0;
        if !(is_of_few && has_both && self.block.has_library && self.block.controls.len() >= MIN_OWN_CONTROLS) {
            return false;
        }
        let from_library = |values: &Array2<f32>| {
            let means = fit.level_means(values);
            &means.row(CONTROLS) - &means.row(LIBRARY)
        };
        let of_controls = from_library(&term.shape.clone().insert_axis(Axis(1)))[0];
        if of_controls.abs() < MIN_CONTROL_SHARE * term.variance.sqrt() {
            return false;
        }
        let expected = effect * of_controls;
        let found = from_library(&(self.values - &fit.position_in(self.values)));
        found.dot(&expected) < MIN_CONTROL_SHARE * expected.dot(&expected)
    }

    /// The fitted wells of a local pattern that holds no control, if only a minority of their cells has changed. A
    /// fault of dispensing or staining touches every cell.
    fn phenotype_in(&self, row: usize, effect: ArrayView1<f32>, fit: &PositionFit) -> Option<Vec<usize>> {
        let size = (2.0 * self.survey.sketch(effect).square() / self.survey.sketch_width as f64).sqrt() as f32;
        // Among few features, chance alone makes most of them wider now and then.
        let limit = MIN_WIDENING.max(2.0 / (self.survey.spreads as f32).sqrt());
        let mut wells =
            self.matrix.unconfirmed_wells(row, self.block).filter(|_| effect[effect.len() - 1] > limit * size)?;
        wells.retain(|&well| fit.weights[well] > 0.0);
        (self.block.has_library && !wells.is_empty()).then_some(wells)
    }
}

impl Remainder {
    /// What is left to explain after the levels of `fit`. Also returns each pattern's whole weighted square.
    fn new(search: &PatternSearch, fit: &PositionFit) -> (Self, Array1<f32>) {
        let shapes = &search.matrix.values;
        let levels = &search.block.levels;
        let residuals = fit.about_levels(search.values.clone());
        let products = shapes.dot(&(&residuals * &fit.weights.view().insert_axis(Axis(1))));
        let mut whole_squares = Array1::zeros(shapes.nrows());
        let mut new_squares = Array1::zeros(shapes.nrows());
        for (row, shape) in shapes.outer_iter().enumerate() {
            let weighted = &shape * &fit.weights;
            let mut sums = vec![0.0; fit.level_weights.len()];
            weighted.iter().zip(levels).for_each(|(value, &level)| sums[level] += value);
            let of_levels = sums.iter().zip(&fit.level_weights).filter(|(_, weight)| **weight > 0.0);
            whole_squares[row] = weighted.dot(&shape);
            new_squares[row] = whole_squares[row] - of_levels.map(|(sum, weight)| sum * sum / weight).sum::<f32>();
        }
        (Self { residuals, products, new_squares }, whole_squares)
    }

    /// Takes out a term's `effect`. `overlaps` has the term's weighted product with each pattern.
    fn subtract(&mut self, term: &Term, effect: &Array1<f32>, overlaps: Array1<f32>) {
        self.residuals.outer_iter_mut().zip(&term.values).for_each(|(mut row, &value)| row.scaled_add(-value, effect));
        self.products.outer_iter_mut().zip(&overlaps).for_each(|(mut row, &overlap)| row.scaled_add(-overlap, effect));
        self.new_squares -= &(&overlaps * &overlaps);
    }
}

/// Paulson's normal deviate for the F-test of a term that explains this `share` of a sum of squares, which has
/// `dimensions` independent numbers for each of `df` spare wells.
fn fisher_z(share: f64, dimensions: f64, df: f64) -> f64 {
    let root = (df * share / (1.0 - share).max(f64::EPSILON)).cbrt();
    let (above, below) = (2.0 / (9.0 * dimensions), 2.0 / (9.0 * dimensions * df));
    ((1.0 - below) * root - (1.0 - above)) / (below * root * root + above).sqrt()
}
