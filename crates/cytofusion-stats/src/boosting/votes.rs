//! Classifies cells by adding up the scores that stumps give them.

use multiversion::multiversion;

use super::stump::Stump;
use crate::kernel::Float;
use crate::values::Values;

/// Each class's score for each of some cells, summed over the stumps added so far.
#[derive(Clone)]
pub struct Votes {
    /// The scores, by class and then by cell.
    scores: Vec<Vec<f64>>,
    /// The cells on which every stump so far has abstained. Few or none remain after the first stump.
    unclassified: Vec<usize>,
}

impl Votes {
    pub fn new(classes: usize, cells: usize) -> Self {
        Self { scores: vec![vec![0.0; cells]; classes], unclassified: (0..cells).collect() }
    }

    /// Adds one stump's scores. `values` are the cells' values of its feature; where one is missing, the stump
    /// abstains.
    pub fn add(&mut self, stump: &Stump, values: Values) {
        match values {
            Values::F32(values) => vote(stump, values, &mut self.scores, &mut self.unclassified),
            Values::F64(values) => vote(stump, values, &mut self.scores, &mut self.unclassified),
        }
    }

    /// The cell's highest-scoring class, or the first of them in a tie. Returns `None` if every stump has abstained.
    #[inline]
    pub fn class(&self, cell: usize) -> Option<usize> {
        let higher =
            |best: usize, class: usize| if self.scores[class][cell] > self.scores[best][cell] { class } else { best };
        self.unclassified.binary_search(&cell).is_err().then(|| (1..self.scores.len()).fold(0, higher))
    }

    /// By how much the cell's class outscores the next best.
    pub fn margin(&self, cell: usize) -> Option<f64> {
        let class = self.class(cell)?;
        let others = (0..self.scores.len()).filter(|&other| other != class).map(|other| self.scores[other][cell]);
        Some(self.scores[class][cell] - others.fold(f64::MIN, f64::max))
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
fn vote<T: Float>(stump: &Stump, values: &[T], scores: &mut [Vec<f64>], unclassified: &mut Vec<usize>) {
    let threshold = stump.threshold;
    for ((scores, &above), &below) in scores.iter_mut().zip(&stump.above).zip(&stump.below) {
        for (score, &value) in scores.iter_mut().zip(values) {
            let value: f64 = value.into();
            let side = if value > threshold { above } else { below };
            *score += if value.abs() < f64::INFINITY { side } else { 0.0 };
        }
    }
    unclassified.retain(|&cell| !values[cell].into().is_finite());
}
