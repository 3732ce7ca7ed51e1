//! The rule `well_aggregate`, which puts `WellAggregateExec` in the place of an aggregate of a scan of cells.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::sum::Sum;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{CastExpr, Column, Literal};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::projection::ProjectionExec;
use itertools::Itertools;

use super::expressions::has_lambda;
use super::is_on;
use super::rewriting::Plan;
use super::rewriting::{Rewriting, column_of};
use crate::datafusion_setup::pool_bytes;
use crate::functions::{takes_coded, takes_single_floats};
use crate::operator::{
    AggregateCall, Aggregation, CELLS_OF_WELL, Key, ScanExpression, ScanOutput, TotalKind, WellAggregateExec,
    replace_columns,
};

/// The memory that each value takes, with its copies, in an aggregate function that holds all its values.
const HELD_BYTES: u64 = 24;
/// Plates that share row groups are read one by one only if that decodes at most this many times the rows.
const MAX_REREADING: f64 = 1.25;

#[derive(Debug)]
pub(super) struct WellAggregate;

impl PhysicalOptimizerRule for WellAggregate {
    fn name(&self) -> &str {
        "well_aggregate"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        if is_on(config, |switches| switches.well_aggregate) { Ok(plan.transform_up(rewrite)?.data) } else { Ok(plan) }
    }
}

fn rewrite(plan: Plan) -> Result<Transformed<Plan>> {
    let last = plan.downcast_ref::<AggregateExec>();
    let last = last.filter(|last| matches!(last.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned));
    let partial =
        last.and_then(|last| last.input().downcast_ref::<AggregateExec>()).filter(|partial| is_plain(partial));
    let Some((partial, scan)) = partial.and_then(|partial| Some((partial, Rewriting::of(partial.input())?))) else {
        return Ok(Transformed::no(plan));
    };
    let keys: Vec<_> = partial.group_expr().input_exprs().iter().map(|key| scan.on_slots(key)).try_collect()?;
    let are_of_wells = keys.iter().all(|key| scan.is_of_wells(key));
    let input = if are_of_wells && !scan.drops_cells() && only_counts_rows(partial) {
        counts_of_wells(partial, &keys, &scan)?
    } else if partial.aggr_expr().is_empty() && !keys.iter().any(|key| scan.is_of_wells(key)) {
        // DataFusion's own DISTINCT can stop at a LIMIT.
        return Ok(Transformed::no(plan));
    } else {
        let mut columns = ScanColumns { scan, outputs: vec![ScanOutput::WellRow] };
        let mut aggregation = columns.aggregation(partial, &keys)?;
        if let Some(plate) = columns.scan.recipe.plate.filter(|_| are_of_wells)
            && keys.iter().any(|key| key.downcast_ref::<Column>().is_some_and(|key| key.index() == plate))
            && pays_by_plate(&columns.scan, &aggregation)
        {
            (aggregation.plate, aggregation.schema) = (Some(columns.place_of(ScanOutput::Coded(plate))), plan.schema());
            columns.scan.recipe.is_by_plate = true;
            return Ok(Transformed::yes(columns.plan(aggregation)?));
        }
        let cells = columns.scan.cells();
        if let Some(last) = last.filter(|_| !can_hold(&columns.scan, &aggregation, cells)) {
            return in_one_partition(last, columns.plan(aggregation)?).map(Transformed::yes);
        }
        columns.plan(aggregation)?
    };
    plan.map_children(|_| Ok(Transformed::yes(input.clone())))
}

/// The `last` aggregate without a repartition before it. That would gather thousands of states into a batch, however
/// many values each holds.
fn in_one_partition(last: &AggregateExec, states: Plan) -> Result<Plan> {
    let keys = last.group_expr().clone();
    let calls = last.aggr_expr().to_vec();
    let filters = last.filter_expr().to_vec();
    Ok(Arc::new(AggregateExec::try_new(AggregateMode::Final, keys, calls, filters, states, last.input_schema())?))
}

/// Whether there is room for the values that the calls hold of so many `cells`.
fn can_hold(scan: &Rewriting, aggregation: &Aggregation, cells: u64) -> bool {
    let holding = aggregation.calls.iter().filter(|call| call.holds_values).count() as u64;
    cells * HELD_BYTES * holding <= pool_bytes(scan.scan.selection.memory_limit) as u64 / 2
}

/// Whether the rule can replace the `partial` aggregate. Grouping sets, and functions that need their rows in order,
/// stay with DataFusion.
fn is_plain(partial: &AggregateExec) -> bool {
    let arguments = partial.aggr_expr().iter().flat_map(|function| function.expressions());
    let mut all =
        arguments.chain(partial.group_expr().input_exprs()).chain(partial.filter_expr().iter().flatten().cloned());
    *partial.mode() == AggregateMode::Partial
        && partial.group_expr().is_single()
        && !(partial.group_expr().is_empty() && partial.aggr_expr().is_empty())
        && partial.aggr_expr().iter().all(|function| function.order_bys().is_empty())
        && !all.any(|expr| has_lambda(&expr))
}

fn only_counts_rows(partial: &AggregateExec) -> bool {
    let counts_rows = |function: &Arc<AggregateFunctionExpr>| {
        total_of(function) == Some(TotalKind::Count) && function.expressions().iter().all(is_never_null)
    };
    partial.aggr_expr().iter().all(counts_rows) && partial.filter_expr().iter().all(Option::is_none)
}

fn is_never_null(argument: &PhysicalExprRef) -> bool {
    argument.downcast_ref::<Literal>().is_some_and(|constant| !constant.value().is_null())
}

/// The partial states of `count(*)`, with no cell read: each well's number of cells is known.
fn counts_of_wells(partial: &AggregateExec, keys: &[PhysicalExprRef], scan: &Rewriting) -> Result<Plan> {
    let wells = &scan.recipe.wells;
    let schema = partial.schema();
    let keys: Vec<_> = keys.iter().map(|key| scan.on_wells(key)).try_collect()?;
    let columns = keys.into_iter().chain(std::iter::repeat(column_of(&wells.schema(), CELLS_OF_WELL)));
    let named = columns.zip(schema.fields()).map(|(column, field)| (column, field.name().clone()));
    Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(named, wells.clone(), &schema)?))
}

fn total_of(function: &AggregateFunctionExpr) -> Option<TotalKind> {
    let own = function.fun().inner();
    let is_double = *function.field().data_type() == DataType::Float64;
    if function.is_distinct() || function.expressions().len() != 1 {
        None
    } else if own.is::<Count>() {
        Some(TotalKind::Count)
    } else if own.is::<Sum>() && is_double {
        Some(TotalKind::Sum)
    } else {
        (own.is::<Avg>() && is_double).then_some(TotalKind::Mean)
    }
}

/// Whether to finish the groups plate by plate. That saves memory where values are held, if the plates are enough for
/// the threads and each fits: a plate's groups cannot spill.
fn pays_by_plate(scan: &Rewriting, aggregation: &Aggregation) -> bool {
    let screen = &scan.open.screen;
    let selection = &scan.scan.selection;
    let plates = selection.wells.iter().map(|&well| screen.wells[well as usize].plate).dedup().collect_vec();
    let largest = plates.iter().map(|&plate| screen.cells_of(plate)).max().unwrap_or(0);
    let one_by_one: usize = plates.iter().map(|&plate| screen.rows_of(&screen.plates[plate].parts)).sum();
    aggregation.calls.iter().any(|call| call.holds_values)
        && plates.len() >= selection.shares
        && can_hold(scan, aggregation, largest * selection.shares as u64)
        && one_by_one as f64 <= MAX_REREADING * screen.rows_of(&screen.parts_of(plates)) as f64
}

/// The columns that the scan is to give the aggregate.
struct ScanColumns<'a> {
    scan: Rewriting<'a>,
    outputs: Vec<ScanOutput>,
}

impl ScanColumns<'_> {
    fn place_of(&mut self, output: ScanOutput) -> usize {
        self.outputs.iter().position(|&known| known == output).unwrap_or_else(|| {
            self.outputs.push(output);
            self.outputs.len() - 1
        })
    }

    /// Rewrites an expression on the scan's slots (see `Recipe`) as one on its output columns, which give those slots
    /// in some `form`.
    fn on_columns(&mut self, expr: &PhysicalExprRef, form: fn(usize) -> ScanOutput) -> Result<PhysicalExprRef> {
        replace_columns(expr, |slot| {
            let place = self.place_of(form(slot));
            Arc::new(Column::new(self.scan.recipe.fields[slot].name(), place))
        })
    }

    fn for_cells(&mut self, expr: &PhysicalExprRef) -> Result<PhysicalExprRef> {
        let expr = self.scan.for_cells(expr)?;
        self.on_columns(&expr, ScanOutput::Values)
    }

    fn aggregation(&mut self, partial: &AggregateExec, keys: &[PhysicalExprRef]) -> Result<Aggregation> {
        let keys = keys.iter().map(|key| self.key(key)).try_collect()?;
        let calls = partial.aggr_expr().iter().zip(partial.filter_expr());
        let calls = calls.map(|(function, condition)| self.call(function, condition.as_ref())).try_collect()?;
        Ok(Aggregation { keys, calls, schema: partial.schema(), plate: None })
    }

    fn key(&mut self, key: &PhysicalExprRef) -> Result<Key> {
        let is_of_wells = self.scan.is_of_wells(key);
        let key = if is_of_wells { self.on_columns(key, ScanOutput::Coded)? } else { self.for_cells(key)? };
        let decoded = |output: &ScanOutput| match output.slot() {
            Some(slot) => self.scan.recipe.fields[slot].clone(),
            None => FieldRef::from(Field::new("well_row", DataType::UInt32, false)),
        };
        Ok(Key { formula: ScanExpression::new(&key, &self.outputs.iter().map(decoded).collect_vec())?, is_of_wells })
    }

    fn call(
        &mut self,
        function: &Arc<AggregateFunctionExpr>,
        condition: Option<&PhysicalExprRef>,
    ) -> Result<AggregateCall> {
        let total = total_of(function);
        let mut arguments = Vec::new();
        for (place, argument) in function.expressions().iter().enumerate() {
            let mut argument = self.scan.on_slots(argument)?;
            if total == Some(TotalKind::Count) && is_never_null(&argument) {
                continue;
            }
            if total.is_some() || takes_single_floats(function) {
                argument = self.before_widening(argument)?;
            }
            let is_coded = takes_coded(function, place) && self.scan.can_move_to_wells(&argument);
            arguments.push(match is_coded && (argument.is::<Column>() || !self.scan.may_fail(&argument)) {
                true => {
                    let slot = self.scan.slot_of(&argument, "argument")?;
                    self.on_columns(&self.scan.column(slot), ScanOutput::Coded)?
                }
                false => self.for_cells(&argument)?,
            });
        }
        let condition = condition.map(|condition| self.for_cells(&self.scan.on_slots(condition)?)).transpose()?;
        let holds_values = function.state_fields()?.iter().any(|state| state.data_type().is_nested());
        Ok(AggregateCall { function: function.clone(), arguments, condition, total, holds_values })
    }

    /// The `f32` expression inside `argument`, if the argument only casts it to a double, or else the argument itself.
    fn before_widening(&self, argument: PhysicalExprRef) -> Result<PhysicalExprRef> {
        let Some(cast) = argument.downcast_ref::<CastExpr>() else { return Ok(argument) };
        let from = ScanExpression::new(cast.expr(), &self.scan.recipe.fields)?.field()?;
        let is_widening = *from.data_type() == DataType::Float32 && *cast.cast_type() == DataType::Float64;
        Ok(if is_widening { cast.expr().clone() } else { argument })
    }

    fn plan(mut self, aggregation: Aggregation) -> Result<Plan> {
        self.scan.recipe.give(self.outputs);
        Ok(WellAggregateExec::plan(Arc::new(aggregation), self.scan.into_plan()?))
    }
}
