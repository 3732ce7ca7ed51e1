use std::ops::Range;

use crate::{Values, kernel};

/// Ascending edges that divide the number line into intervals, each of which holds its lower edge.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Edges {
    exact: Vec<f64>,
    /// The least `f32` that reaches each edge, so that comparing in `f32` gives the answer of `f64`.
    narrow: Vec<f32>,
}

impl Edges {
    pub(crate) fn new(mut exact: Vec<f64>) -> Self {
        exact.sort_by(f64::total_cmp);
        exact.dedup();
        let round_up = |&edge: &f64| {
            let nearest = edge as f32;
            if f64::from(nearest) < edge { nearest.next_up() } else { nearest }
        };
        Self { narrow: exact.iter().map(round_up).collect(), exact }
    }

    pub(crate) fn as_slice(&self) -> &[f64] {
        &self.exact
    }

    /// The interval that holds `value`.
    pub(crate) fn interval_of(&self, value: f64) -> usize {
        self.exact.partition_point(|&edge| edge <= value)
    }

    /// The number and the mean of the values, if there are any. `counts` becomes the number below
    /// the first edge, between each pair, and from the last edge up.
    pub(crate) fn tally(&self, values: Values, counts: &mut Vec<u64>) -> Option<(u64, f64)> {
        counts.clear();
        counts.resize(self.exact.len() + 1, 0);
        let (cells, sum) = match values {
            Values::F32(values) => kernel::tally(values, &self.narrow, &mut counts[1..]),
            Values::F64(values) => kernel::tally(values, &self.exact, &mut counts[1..]),
        };
        counts[0] = cells;
        for interval in 0..self.exact.len() {
            counts[interval] -= counts[interval + 1];
        }
        (cells > 0).then(|| (cells, mean(values, sum, cells as f64)))
    }

    /// Adds to `records` the same counts for each of some `runs` of the values.
    pub(crate) fn count_runs(&self, values: Values, runs: &[Range<usize>], records: &mut [u16]) {
        match values {
            Values::F32(values) => kernel::count_runs(values, &self.narrow, runs, records),
            Values::F64(values) => kernel::count_runs(values, &self.exact, runs, records),
        }
    }
}

fn mean(values: Values, sum: f64, cells: f64) -> f64 {
    if sum.is_finite() {
        return sum / cells;
    }
    // The sum overflowed, which the mean of finite values cannot.
    let mut mean = 0.0;
    values.for_each_present(|value| mean += value / cells);
    mean.clamp(f64::MIN, f64::MAX)
}
