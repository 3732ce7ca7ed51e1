//! What the accumulators of many groups share. Cells come well by well, so they take a run of one group as a slice.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::compute::{filter, prep_null_mask_filter};
use arrow::datatypes::{Float32Type, Float64Type};
use cytofusion_stats::Values;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use itertools::Itertools;

/// The values of an array of floats or doubles, with whatever lies under its NULLs.
pub(crate) fn floats(array: &ArrayRef) -> Values<'_> {
    match array.as_primitive_opt::<Float32Type>() {
        Some(floats) => Values::F32(floats.values()),
        None => Values::F64(array.as_primitive::<Float64Type>().values()),
    }
}

/// A mask of the rows that are `passing` and have no NULL in the `needed` arrays, or `None` if every row counts.
pub(crate) fn counted_rows<'a>(
    needed: impl IntoIterator<Item = &'a ArrayRef>,
    passing: Option<&BooleanArray>,
) -> Option<BooleanArray> {
    let passing = passing.map(|rows| if rows.null_count() > 0 { prep_null_mask_filter(rows) } else { rows.clone() });
    let mut counted = passing.map(|rows| NullBuffer::new(rows.into_parts().0));
    for array in needed {
        counted = NullBuffer::union(counted.as_ref(), array.logical_nulls().as_ref());
    }
    counted.filter(|counted| counted.null_count() > 0).map(|counted| counted.into_inner().into())
}

/// Some rows of an aggregate's arguments, and their groups.
pub(super) struct GroupedValues<'a> {
    pub arrays: Vec<ArrayRef>,
    groups: Cow<'a, [usize]>,
}

impl<'a> GroupedValues<'a> {
    /// The rows that are `passing` and have no NULL.
    pub fn present(arrays: &[ArrayRef], groups: &'a [usize], passing: Option<&BooleanArray>) -> Result<Self> {
        let Some(counted) = counted_rows(arrays, passing) else {
            return Ok(Self { arrays: arrays.into(), groups: groups.into() });
        };
        Ok(Self {
            arrays: arrays.iter().map(|array| filter(array, &counted)).try_collect()?,
            groups: counted.values().set_indices().map(|row| groups[row]).collect(),
        })
    }

    /// Each run of consecutive rows that have the same group, as that group and the range of the rows.
    pub fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut rows = 0..0;
        std::iter::from_fn(move || {
            let rest = &self.groups[rows.end..];
            rows = rows.end..rows.end + cytofusion_io::first_run_length(rest);
            Some((*rest.first()?, rows.clone()))
        })
    }
}

/// The states of `arguments`, with each row as a group of its own, from an accumulator that has no groups yet.
pub(super) fn states_of_rows(
    mut empty: impl GroupsAccumulator,
    arguments: &[ArrayRef],
    passing: Option<&BooleanArray>,
) -> Result<Vec<ArrayRef>> {
    let rows = arguments[0].len();
    empty.update_batch(arguments, &(0..rows).collect_vec(), passing, rows)?;
    empty.state(EmitTo::All)
}

/// An accumulator of groups that can be told their number before any row comes.
pub(super) trait Resizable: GroupsAccumulator + Clone + Debug + Sync {
    fn resize(&mut self, groups: usize);
}

/// The accumulator of a query without `GROUP BY`, or of a window.
#[derive(Debug)]
pub(super) struct OneGroup<G>(G);

impl<G: Resizable> OneGroup<G> {
    pub fn boxed(mut groups: G) -> Box<dyn Accumulator> {
        groups.resize(1);
        Box::new(Self(groups))
    }
}

impl<G: Resizable> Accumulator for OneGroup<G> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.0.update_batch(arguments, &vec![0; arguments[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let states = self.0.state(EmitTo::All)?;
        self.0.resize(1);
        states.iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    /// Evaluates a copy of the state, because a window adds more rows and then asks again.
    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.0.clone().evaluate(EmitTo::All)?, 0)
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}

/// The methods of `AggregateUDFImpl` that make accumulators, from a function of the call that makes a [`Resizable`].
macro_rules! accumulates_with {
    ($groups:expr) => {
        fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn datafusion::logical_expr::Accumulator>> {
            super::arguments::refuse_distinct(self.name(), call.is_distinct)?;
            let groups: fn(&AccumulatorArgs) -> Result<_> = $groups;
            groups(&call).map(super::groups::OneGroup::boxed)
        }

        fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
            !call.is_distinct
        }

        fn create_groups_accumulator(
            &self,
            call: AccumulatorArgs,
        ) -> Result<Box<dyn datafusion::logical_expr::GroupsAccumulator>> {
            let groups: fn(&AccumulatorArgs) -> Result<_> = $groups;
            Ok(Box::new(groups(&call)?))
        }
    };
}
pub(super) use accumulates_with;
