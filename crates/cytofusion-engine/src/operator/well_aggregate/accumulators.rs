//! The accumulators of one call of an aggregate function.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::{GroupsAccumulatorAdapter, PhysicalExprRef};
use itertools::Itertools;

use super::numbering::Groups;
use super::totals::{TotalKind, Totals};
use crate::operator::cell_scan::true_rows;

/// A call of an aggregate function, with its expressions on the operator's input.
#[derive(Debug)]
pub(crate) struct AggregateCall {
    pub function: Arc<AggregateFunctionExpr>,
    pub arguments: Vec<PhysicalExprRef>,
    /// The condition of the call's `FILTER (WHERE …)`.
    pub condition: Option<PhysicalExprRef>,
    /// The kind of total, if the function is one that [`Totals`] works out.
    pub total: Option<TotalKind>,
    /// Whether the function's state may grow with the number of cells.
    pub holds_values: bool,
}

pub(super) enum Accumulators {
    Totals(Totals),
    Groups(Box<dyn GroupsAccumulator>),
    /// The accumulator of a query without keys, whose final aggregate expects the states of a plain `Accumulator`.
    Single(Box<dyn Accumulator>),
}

impl Accumulators {
    pub fn new(call: &AggregateCall, has_keys: bool) -> Result<Self> {
        Ok(match call.total {
            Some(total) => Self::Totals(Totals::new(total)),
            None if has_keys => Self::Groups(for_groups(&call.function)?),
            None => Self::Single(call.function.create_accumulator()?),
        })
    }

    pub fn add(&mut self, call: &AggregateCall, cells: &RecordBatch, groups: &Groups) -> Result<()> {
        let evaluate = |expr: &PhysicalExprRef| expr.evaluate(cells)?.into_array(cells.num_rows());
        let passing = call.condition.as_ref().map(evaluate).transpose()?;
        let passing = passing.map(|passing| BooleanArray::new(true_rows(&passing), None));
        let mut arguments: Vec<ArrayRef> = call.arguments.iter().map(evaluate).try_collect()?;
        match self {
            Self::Totals(totals) => totals.add(arguments.first(), passing.as_ref(), groups),
            Self::Groups(own) => own.update_batch(&arguments, groups.of_cells(), passing.as_ref(), groups.count),
            Self::Single(own) => {
                if let Some(passing) = passing {
                    arguments = arguments.iter().map(|values| filter(values, &passing)).try_collect()?;
                }
                own.update_batch(&arguments)
            }
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Totals(totals) => totals.size(),
            Self::Groups(own) => own.size(),
            Self::Single(own) => own.size(),
        }
    }

    /// The partial states of the `count` groups.
    pub fn into_states(self, count: usize) -> Result<Vec<ArrayRef>> {
        match self {
            Self::Totals(totals) => Ok(totals.into_states(count)),
            Self::Groups(mut own) => own.state(EmitTo::All),
            Self::Single(mut own) => own.state()?.iter().map(ScalarValue::to_array).collect(),
        }
    }

    pub fn into_results(self, call: &AggregateCall, count: usize) -> Result<ArrayRef> {
        if let Self::Groups(mut own) = self {
            return own.evaluate(EmitTo::All);
        }
        let mut merged = for_groups(&call.function)?;
        merged.merge_batch(&self.into_states(count)?, &(0..count).collect_vec(), count)?;
        merged.evaluate(EmitTo::All)
    }
}

fn for_groups(function: &Arc<AggregateFunctionExpr>) -> Result<Box<dyn GroupsAccumulator>> {
    if function.groups_accumulator_supported() {
        return function.create_groups_accumulator();
    }
    let function = function.clone();
    Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())))
}
