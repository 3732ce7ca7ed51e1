//! The accumulators of an aggregate that needs all the rows of a group, a few numbers each.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};

use super::arguments::numbers;
use super::groups::Resizable;

type NumberRow<const N: usize> = Option<[f64; N]>;

/// How an aggregate reads its arguments, and what it makes of each group's rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowAggregate<const N: usize> {
    /// Checks the arguments, and returns the numbers of each row. A row with a missing number is `None`.
    pub read: fn(&[ArrayRef]) -> Result<Vec<NumberRow<N>>>,
    /// A value for each group. A group's rows are sorted, so that sums are the same in whatever order they came.
    pub finish: fn(&[Vec<[f64; N]>]) -> Result<ArrayRef>,
}

/// The rows of each group. Its state is one list for a group, with the numbers of each row side by side.
#[derive(Clone, Debug)]
pub(super) struct GroupedRows<const N: usize> {
    method: RowAggregate<N>,
    groups: Vec<Vec<[f64; N]>>,
    rows: usize,
}

impl<const N: usize> GroupedRows<N> {
    pub fn new(method: RowAggregate<N>) -> Self {
        Self { method, groups: Vec::new(), rows: 0 }
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<Vec<[f64; N]>> {
        let groups = emit_to.take_needed(&mut self.groups);
        self.rows -= groups.iter().map(Vec::len).sum::<usize>();
        groups
    }

    fn finish(&self, mut groups: Vec<Vec<[f64; N]>>) -> Result<ArrayRef> {
        groups.iter_mut().for_each(|rows| rows.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)));
        (self.method.finish)(&groups)
    }

    fn kept(&self, arguments: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<Option<[f64; N]>>> {
        let mut rows = (self.method.read)(arguments)?;
        let verdicts = filter.into_iter().flatten();
        rows.iter_mut().zip(verdicts).filter(|(_, passes)| *passes != Some(true)).for_each(|(row, _)| *row = None);
        Ok(rows)
    }
}

fn lists<'a, const N: usize>(groups: impl Iterator<Item = &'a [[f64; N]]> + Clone) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths(groups.clone().map(|rows| N * rows.len()));
    let values = Float64Array::from(groups.flatten().flatten().copied().collect::<Vec<_>>());
    Arc::new(ListArray::new(Arc::new(Field::new_list_field(DataType::Float64, true)), offsets, Arc::new(values), None))
}

impl<const N: usize> GroupsAccumulator for GroupedRows<N> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.groups.resize(count, Vec::new());
        for (row, &group) in self.kept(arguments, filter)?.into_iter().zip(groups) {
            self.groups[group].extend(row);
            self.rows += usize::from(row.is_some());
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.groups.resize(count, Vec::new());
        let lists = states[0].as_list::<i32>();
        for (ends, &group) in lists.offsets().windows(2).zip(groups) {
            let (rows, _) = numbers(lists.values()).values()[ends[0] as usize..ends[1] as usize].as_chunks();
            self.groups[group].extend_from_slice(rows);
            self.rows += rows.len();
        }
        Ok(())
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![lists(self.take(emit_to).iter().map(Vec::as_slice))])
    }

    fn convert_to_state(&self, arguments: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        Ok(vec![lists(self.kept(arguments, filter)?.iter().map(Option::as_slice))])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let groups = self.take(emit_to);
        self.finish(groups)
    }

    /// Counts the rows twice, since a `Vec` may have room for as many again as it holds.
    fn size(&self) -> usize {
        size_of_val(&*self.groups) + 2 * self.rows * size_of::<[f64; N]>()
    }
}

impl<const N: usize> Resizable for GroupedRows<N> {
    fn resize(&mut self, groups: usize) {
        self.groups.resize(groups, Vec::new());
    }
}

/// The methods of `AggregateUDFImpl` for an aggregate that is described by a `RowAggregate`.
macro_rules! holds_rows {
    ($method:expr) => {
        fn state_fields(
            &self,
            aggregate: datafusion::logical_expr::function::StateFieldsArgs,
        ) -> Result<Vec<arrow::datatypes::FieldRef>> {
            Ok(super::arguments::list_fields(&aggregate, &[("rows", DataType::Float64)]))
        }

        super::groups::accumulates_with!(|_| Ok(super::grouped_rows::GroupedRows::new($method)));
    };
}
pub(super) use holds_rows;
