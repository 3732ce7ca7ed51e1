//! A weighted least-squares fit that grows one term at a time.

use ndarray::{Array1, Array2, ArrayView1, Axis};

/// A term is rejected if less than this share of its square is new to the basis, since it would add only rounding
/// errors.
pub(super) const MIN_NEW_SHARE: f32 = 0.02;

/// The terms fitted so far. Every matrix that goes in or comes out has a column for each well.
pub(super) struct Basis {
    /// Each well's weight in the fit, or 0 for a well that is not fitted.
    pub weights: Array1<f32>,
    /// One row for each term. The rows are orthonormal under the weights.
    terms: Array2<f32>,
    /// The same terms without the levels of controls and samples, which a correction must leave alone.
    patterns: Array2<f32>,
}

/// A term that is ready to join a [`Basis`].
pub(super) struct Term {
    pub values: Array1<f32>,
    pattern: Array1<f32>,
}

impl Term {
    /// Adapts a term that is forced into the fit, so that subtracting it does not move the samples against the
    /// controls.
    pub fn keeping_levels(self) -> Self {
        Self { pattern: self.values.clone(), ..self }
    }
}

impl Basis {
    pub fn new(weights: Array1<f32>) -> Self {
        let empty = Array2::zeros((0, weights.len()));
        Self { weights, terms: empty.clone(), patterns: empty }
    }

    pub fn len(&self) -> usize {
        self.terms.nrows()
    }

    /// The part of `shape` that the basis cannot fit yet, if there is any. A level is fitted, but is never subtracted.
    pub fn new_part(&self, shape: ArrayView1<f32>, is_level: bool) -> Option<Term> {
        let weighted = &shape * &self.weights;
        let known = self.terms.dot(&weighted);
        let values = &shape - &known.dot(&self.terms);
        let square = (&values * &self.weights).dot(&values);
        let pattern = match is_level {
            true => Array1::zeros(shape.len()),
            false => &shape - weighted.sum() / self.weights.sum() - known.dot(&self.patterns),
        };
        let is_new = square > MIN_NEW_SHARE * weighted.dot(&shape) && square > 1e-6;
        is_new.then(|| Term { values: values / square.sqrt(), pattern: pattern / square.sqrt() })
    }

    pub fn push(&mut self, term: &Term) {
        self.terms = ndarray::concatenate![Axis(0), self.terms, term.values.view().insert_axis(Axis(0))];
        self.patterns = ndarray::concatenate![Axis(0), self.patterns, term.pattern.view().insert_axis(Axis(0))];
    }

    fn coefficients(&self, values: &Array2<f32>) -> Array2<f32> {
        values.dot(&(&self.terms * &self.weights).t())
    }

    pub fn fitted(&self, values: &Array2<f32>) -> Array2<f32> {
        self.coefficients(values).dot(&self.terms)
    }

    /// The part of the fit to `values` that is due to position.
    pub fn patterns_in(&self, values: &Array2<f32>) -> Array2<f32> {
        self.coefficients(values).dot(&self.patterns)
    }
}
