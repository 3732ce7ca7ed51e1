//! Columns that say little of their own, by the rules of pycytominer's `feature_select`.

use cytofusion_algebra::add_row_products;
use itertools::Itertools;

/// A column is nearly constant if its second commonest value occurs under this share as often as the commonest.
const MIN_SECOND_SHARE: f64 = 0.05;
/// A column is also nearly constant if it has fewer different values than this share of the wells.
const MIN_UNIQUE_SHARE: f64 = 0.01;

/// Whether one value fills nearly all of a column, or it has very few.
pub fn is_nearly_constant(values: &[f64]) -> bool {
    let sorted = values.iter().copied().sorted_unstable_by(f64::total_cmp).collect_vec();
    let counts = sorted.chunk_by(|a, b| a == b).map(<[f64]>::len).collect_vec();
    match counts.iter().k_largest(2).collect_tuple() {
        Some((&first, &second)) => {
            (second as f64) < MIN_SECOND_SHARE * first as f64
                || (counts.len() as f64) < MIN_UNIQUE_SHARE * values.len() as f64
        }
        None => true,
    }
}

/// Pearson's correlations of all pairs of columns, gathered a block of wells at a time.
pub struct Correlations {
    width: usize,
    /// The lower triangle of the columns' centred products.
    products: Vec<f64>,
}

impl Correlations {
    pub fn new(width: usize) -> Self {
        Self { width, products: vec![0.0; width * width] }
    }

    /// Adds some wells, whose values are given column by column. `means` are those of all wells.
    pub fn add(&mut self, mut columns: Vec<f64>, means: &[f64]) {
        let wells = columns.len() / self.width;
        columns
            .chunks_mut(wells)
            .zip(means)
            .for_each(|(values, mean)| values.iter_mut().for_each(|value| *value -= mean));
        add_row_products(&columns, wells, &mut self.products);
    }

    pub fn merge(&mut self, other: &Self) {
        self.products.iter_mut().zip(&other.products).for_each(|(sum, more)| *sum += more);
    }

    /// For each column, another that makes it redundant. Of two whose correlation is above `threshold`, the one
    /// goes that is more correlated with all columns.
    pub fn redundant(&self, threshold: f64) -> Vec<Option<usize>> {
        let lengths = self.products.iter().step_by(self.width + 1).map(|square| square.sqrt()).collect_vec();
        let pairs = || (0..self.width).flat_map(|later| (0..later).map(move |earlier| (later, earlier)));
        let correlation = |(later, earlier): (usize, usize)| {
            self.products[later * self.width + earlier] / (lengths[later] * lengths[earlier])
        };
        let mut totals = vec![0.0; self.width];
        for pair in pairs() {
            let size = correlation(pair).abs().max(0.0);
            (totals[pair.0], totals[pair.1]) = (totals[pair.0] + size, totals[pair.1] + size);
        }
        let mut twins = vec![None; self.width];
        for (later, earlier) in pairs().filter(|&pair| correlation(pair) > threshold) {
            // Copies of a column have the same total but for rounding, and then the first stays.
            let (dropped, twin) =
                if totals[later] >= totals[earlier] * (1.0 - 1e-12) { (later, earlier) } else { (earlier, later) };
            twins[dropped].get_or_insert(twin);
        }
        twins
    }
}
