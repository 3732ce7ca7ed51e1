//! Counts, sums and means, which take a well's cells as one slice. DataFusion's accumulators add a cell at a time,
//! and each addition to one group waits for the last.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, UInt64Array};
use arrow::compute::filter;
use cytofusion_stats::Values;
use datafusion::error::Result;

use super::numbering::Groups;
use crate::functions::{counted_rows, floats};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TotalKind {
    /// The count of an argument's values, or of all the rows if there is no argument.
    Count,
    /// The sum of floats, as a double.
    Sum,
    /// The mean of floats, as a double.
    Mean,
}

pub(super) struct Totals {
    total: TotalKind,
    counts: Vec<u64>,
    sums: Vec<f64>,
}

impl Totals {
    pub fn new(total: TotalKind) -> Self {
        Self { total, counts: Vec::new(), sums: Vec::new() }
    }

    pub fn add(&mut self, argument: Option<&ArrayRef>, passing: Option<&BooleanArray>, groups: &Groups) -> Result<()> {
        self.counts.resize(groups.count, 0);
        self.sums.resize(groups.count, 0.0);
        let counted = counted_rows(argument, passing);
        let summed = argument.filter(|_| self.total != TotalKind::Count);
        let Some(runs) = &groups.runs else {
            self.add_each(summed.map(floats), counted.as_ref(), groups);
            return Ok(());
        };

        let summed = match summed.zip(counted.as_ref()) {
            Some((values, counted)) => Some(filter(values, counted)?),
            None => summed.cloned(),
        };
        let mut rows = 0..0;
        let mut kept = 0..0;
        for run in runs {
            rows = rows.end..rows.end + run.length as usize;
            let count =
                counted.as_ref().map_or(rows.len(), |all| all.values().slice(rows.start, rows.len()).count_set_bits());
            kept = kept.end..kept.end + count;
            let sum = summed.as_ref().map_or(0.0, |values| floats(values).slice(kept.clone()).sum());
            self.add_to(run.value as usize, count as u64, sum);
        }
        Ok(())
    }

    /// Adds cells whose wells are interleaved.
    fn add_each(&mut self, values: Option<Values>, counted: Option<&BooleanArray>, groups: &Groups) {
        let of_cells = groups.of_cells();
        if let Some(counted) = counted {
            let value = |row: usize| values.map_or(0.0, |values| values.get(row));
            return counted.values().set_indices().for_each(|row| self.add_to(of_cells[row], 1, value(row)));
        }
        groups.sizes().iter().for_each(|&(group, cells)| self.counts[group] += cells);
        match values {
            Some(Values::F32(values)) => add_to_groups(&mut self.sums, of_cells, values),
            Some(Values::F64(values)) => add_to_groups(&mut self.sums, of_cells, values),
            None => {}
        }
    }

    fn add_to(&mut self, group: usize, count: u64, sum: f64) {
        self.counts[group] += count;
        self.sums[group] += sum;
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.counts) + size_of_val(&*self.sums)
    }

    /// The states of `count` groups, in the columns that DataFusion's function declares.
    pub fn into_states(mut self, count: usize) -> Vec<ArrayRef> {
        self.counts.resize(count, 0);
        self.sums.resize(count, 0.0);
        let has_values = || Some(self.counts.iter().map(|&count| count > 0).collect());
        let sums = Arc::new(Float64Array::new(self.sums.into(), has_values()));
        match self.total {
            TotalKind::Count => {
                vec![Arc::new(Int64Array::from_iter_values(self.counts.iter().map(|&count| count as i64)))]
            }
            TotalKind::Sum => vec![sums],
            TotalKind::Mean => vec![Arc::new(UInt64Array::new(self.counts.clone().into(), has_values())), sums],
        }
    }
}

fn add_to_groups<T: Copy + Into<f64>>(sums: &mut [f64], groups: &[usize], values: &[T]) {
    groups.iter().zip(values).for_each(|(&group, &value)| sums[group] += value.into());
}
