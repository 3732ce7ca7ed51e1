//! A weighted least-squares fit of a block's levels and patterns. Every matrix of values has a row for each well.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::pattern::Pattern;
use crate::plate_model::block::WellBlock;

/// A pattern is rejected if less than this share of its square is new to the fit, since it would add only noise.
pub(super) const MIN_NEW_SHARE: f32 = 0.02;

/// Nothing is taken of a pattern whose squared coefficient is under this many times its variance.
const NOISE_RATIO: f32 = 2.0;

pub(crate) struct PositionFit {
    /// Each well's weight in the fit.
    pub weights: Array1<f32>,
    pub patterns: Vec<Pattern>,
    levels: Vec<usize>,
    /// The sum of the weights at each level.
    pub level_weights: Vec<f32>,
    /// A row for each pattern, with its part that is orthonormal to the levels and to the rows before.
    terms: Array2<f32>,
    /// The same rows with the levels left in, which is what a correction subtracts.
    shapes: Array2<f32>,
}

/// A pattern that is ready to join a fit, as a row of each of its matrices.
pub(super) struct Term {
    pub values: Array1<f32>,
    pub shape: Array1<f32>,
    /// The variance of the pattern's coefficient, as a multiple of a well's.
    pub variance: f32,
}

impl PositionFit {
    /// The fit of a block's levels alone.
    pub fn new(block: &WellBlock, weights: Array1<f32>) -> Self {
        let mut level_weights = vec![0.0; block.level_count()];
        block.levels.iter().zip(&weights).for_each(|(&level, weight)| level_weights[level] += weight);
        let empty = Array2::zeros((0, weights.len()));
        let levels = block.levels.clone();
        Self { weights, patterns: Vec::new(), levels, level_weights, terms: empty.clone(), shapes: empty }
    }

    /// The weighted mean row of each level; 0 for a level without weight.
    pub fn level_means(&self, values: &Array2<f32>) -> Array2<f32> {
        let mut means = Array2::zeros((self.level_weights.len(), values.ncols()));
        for ((row, &level), &weight) in values.outer_iter().zip(&self.levels).zip(&self.weights) {
            if weight > 0.0 {
                means.row_mut(level).scaled_add(weight / self.level_weights[level], &row);
            }
        }
        means
    }

    /// What is left of `values` when each level's mean is subtracted.
    pub fn about_levels(&self, mut values: Array2<f32>) -> Array2<f32> {
        let means = self.level_means(&values);
        values.outer_iter_mut().zip(&self.levels).for_each(|(mut row, &level)| row -= &means.row(level));
        values
    }

    /// The part of `values` that is due to position.
    pub fn position_in(&self, values: &Array2<f32>) -> Array2<f32> {
        self.shapes.t().dot(&(&self.terms * &self.weights).dot(values))
    }

    /// Like [`Self::position_in`], but each pattern is shrunk as far as noise of these `variances` could account for it
    /// in the column that shows it best. So a readout is not corrected for a pattern that only other measures have.
    pub fn clear_position_in(&self, values: &Array2<f32>, variances: &Array1<f32>) -> Array2<f32> {
        let mut coefficients = (&self.terms * &self.weights).dot(values);
        for mut row in coefficients.outer_iter_mut() {
            let ratios = row.iter().zip(variances).map(|(coefficient, variance)| coefficient * coefficient / variance);
            row *= (1.0 - NOISE_RATIO / ratios.fold(0.0, f32::max)).max(0.0);
        }
        self.shapes.t().dot(&coefficients)
    }

    /// The distances of `values` from the mean of one `level`, without position.
    pub fn distances_from(&self, level: usize, values: &Array2<f32>) -> Array2<f32> {
        let corrected = values - &self.position_in(values);
        &corrected - &self.level_means(&corrected).row(level)
    }

    /// What neither the levels nor position explain.
    pub fn residuals(&self, values: &Array2<f32>) -> Array2<f32> {
        self.about_levels(values - &self.position_in(values))
    }

    /// For each well, the variance that the correction adds to its distance from the mean of `level`, as a multiple
    /// of a well's.
    pub fn added_variances(&self, level: usize) -> Array1<f32> {
        let shapes = self.shapes.t().to_owned();
        (&shapes - &self.level_means(&shapes).row(level)).mapv(|value| value * value).sum_axis(Axis(1))
    }

    /// For each well, the share of its own noise that the correction takes away.
    pub fn leverages(&self) -> Array1<f32> {
        self.terms.mapv(|value| value * value).sum_axis(Axis(0)) * &self.weights
    }

    /// The part of a pattern with these `values` that the fit lacks, if there is any.
    pub(super) fn new_term(&self, values: ArrayView1<f32>) -> Option<Term> {
        let weighted = &values * &self.weights;
        let known = self.terms.dot(&weighted);
        let centred = self.about_levels(values.insert_axis(Axis(1)).to_owned()).remove_axis(Axis(1));
        let mut term = centred;
        let mut shape = &values - weighted.sum() / self.weights.sum();
        for ((&known, earlier), earlier_shape) in known.iter().zip(self.terms.rows()).zip(self.shapes.rows()) {
            term.scaled_add(-known, &earlier);
            shape.scaled_add(-known, &earlier_shape);
        }
        let square = (&term * &self.weights).dot(&term);
        let length = square.sqrt();
        let is_new = square > MIN_NEW_SHARE * weighted.dot(&values) && square.is_normal();
        is_new.then(|| Term { values: term / length, shape: shape / length, variance: square.recip() })
    }

    pub(super) fn push(&mut self, pattern: Pattern, term: &Term) {
        self.patterns.push(pattern);
        self.terms.push_row(term.values.view()).expect("a term has a value for each well");
        self.shapes.push_row(term.shape.view()).expect("a term has a value for each well");
    }
}
