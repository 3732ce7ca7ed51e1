//! The least or the greatest float of each group, in the order of `ORDER BY`.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowNativeTypeOp, AsArray, BooleanArray, PrimitiveArray};
use arrow::compute::{max, min};
use arrow::datatypes::ArrowPrimitiveType;
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};

use crate::functions::groups::{GroupedValues, states_of_rows};

pub(super) struct Extremes<T: ArrowPrimitiveType> {
    is_max: bool,
    groups: Vec<Option<T::Native>>,
}

impl<T: ArrowPrimitiveType> Extremes<T> {
    pub fn new(is_max: bool) -> Self {
        Self { is_max, groups: Vec::new() }
    }
}

impl<T: ArrowPrimitiveType> GroupsAccumulator for Extremes<T> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        passing: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.groups.resize(count, None);
        let present = GroupedValues::present(arguments, groups, passing)?;
        let values = present.arrays[0].as_primitive::<T>();
        let of_slice = if self.is_max { max::<T> } else { min::<T> };
        let is_max = self.is_max;
        for (group, rows) in present.runs() {
            let of_run = if rows.len() > 1 { of_slice(&values.slice(rows.start, rows.len())) } else { None };
            let new = of_run.unwrap_or(values.value(rows.start));
            let is_passed = |old: T::Native| if is_max { new.is_gt(old) } else { new.is_lt(old) };
            if self.groups[group].is_none_or(is_passed) {
                self.groups[group] = Some(new);
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(states, groups, None, count)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        Ok(Arc::new(emit_to.take_needed(&mut self.groups).into_iter().collect::<PrimitiveArray<T>>()))
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit_to)?])
    }

    fn convert_to_state(&self, arguments: &[ArrayRef], passing: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        states_of_rows(Self::new(self.is_max), arguments, passing)
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<Option<T::Native>>()
    }
}
