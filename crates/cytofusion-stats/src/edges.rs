//! Counting values into the intervals between sorted edges, at either float width.

use std::ops::Range;

use crate::kernel;
use crate::values::Values;

/// Ascending edges that divide the number line into intervals, each of which holds its lower edge.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "UncheckedEdges")]
pub(crate) struct Edges {
    exact: Vec<f64>,
    /// The least `f32` that reaches each edge, so that comparing in `f32` gives the answer of `f64`.
    narrow: Vec<f32>,
}

#[derive(serde::Deserialize)]
struct UncheckedEdges {
    exact: Vec<f64>,
    narrow: Vec<f32>,
}

impl TryFrom<UncheckedEdges> for Edges {
    type Error = &'static str;

    fn try_from(UncheckedEdges { exact, narrow }: UncheckedEdges) -> Result<Self, Self::Error> {
        let is_valid = exact.is_sorted() && narrow.is_sorted() && exact.len() == narrow.len();
        is_valid.then_some(Self { exact, narrow }).ok_or("bin edges must ascend, and be as many at both widths")
    }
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

    /// The index of the interval that holds `value`; interval 0 lies below the first edge.
    pub(crate) fn interval_of(&self, value: f64) -> usize {
        self.exact.partition_point(|&edge| edge <= value)
    }

    /// Returns the number and the mean of the values that are not missing, or `None` if there are none. Fills `counts`
    /// with the number below the first edge, between each pair of edges, and from the last edge up.
    pub(crate) fn tally(&self, values: Values, counts: &mut Vec<u64>) -> Option<(u64, f64)> {
        counts.clear();
        counts.resize(self.exact.len() + 1, 0);
        let (cells, sum) = match values {
            Values::F32(values) => kernel::tally(values, &self.narrow, &mut counts[1..]),
            Values::F64(values) => kernel::tally(values, &self.exact, &mut counts[1..]),
        };
        counts[0] = cells;
        for interval in 0..self.exact.len() {
            // Cannot overflow: every value that reaches an edge also reaches the edge below it.
            counts[interval] = counts[interval].wrapping_sub(counts[interval + 1]);
        }
        (cells > 0).then(|| (cells, mean(values, sum, cells as f64)))
    }

    /// Counts each of the `runs` of `values` into the intervals, and adds one record of counts for each run to
    /// `records`.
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
