use crate::{Values, kernel};

/// Ascending edges that divide the number line into intervals, each of which holds its lower edge.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edges {
    exact: Vec<f64>,
    /// The least `f32` that reaches each edge, so that comparing in `f32` gives the answer of `f64`.
    narrow: Vec<f32>,
}

/// How some cells fall between [`Edges`].
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    /// Cells with a value.
    pub cells: u64,
    /// `None` when no cell has a value.
    pub mean: Option<f64>,
    /// Cells below the first edge, between each pair, and from the last edge up.
    pub counts: Vec<u64>,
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

    pub fn as_slice(&self) -> &[f64] {
        &self.exact
    }

    /// The interval that holds `value`.
    pub(crate) fn interval_of(&self, value: f64) -> usize {
        self.exact.partition_point(|&edge| edge <= value)
    }

    pub fn tally(&self, values: Values) -> Tally {
        let mut counts = vec![0; self.exact.len() + 1];
        let (cells, sum) = match values {
            Values::F32(values) => kernel::tally(values, &self.narrow, &mut counts[1..]),
            Values::F64(values) => kernel::tally(values, &self.exact, &mut counts[1..]),
        };
        counts[0] = cells;
        for interval in 0..self.exact.len() {
            counts[interval] -= counts[interval + 1];
        }
        Tally { cells, mean: (cells > 0).then(|| mean(values, sum, cells as f64)), counts }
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
