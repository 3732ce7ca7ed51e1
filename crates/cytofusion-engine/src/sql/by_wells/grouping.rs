//! Choosing how to aggregate a flow. Its wells are put in groups first, so that no cell's keys are hashed as text.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::datatypes::{Field, Schema};
use datafusion::error::Result;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Aggregate, EmitTo, Expr, ExprSchemable, LogicalPlan, ident};
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use itertools::Itertools;

use super::aggregate::{Groups, WellAggregate};
use super::flow::{Flow, Slot};
use super::lookup::{lookup, named_as};
use super::planner::Planner;
use super::scan;
use super::summary::Call;
use crate::sql::distribution::as_table;

/// A plan that stands for `node`, which is `groups`. `None` leaves it as it is.
pub(super) fn aggregate(
    mut flow: Flow,
    groups: &Aggregate,
    node: &LogicalPlan,
    planner: &Planner,
) -> Result<Option<LogicalPlan>> {
    let input = groups.input.schema();
    let as_call = |expr: &Expr| {
        if let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data { Some(call) } else { None }
    };
    let Some(calls) = groups.aggr_expr.iter().map(as_call).collect::<Option<Vec<_>>>() else { return Ok(None) };
    // A grouping set is no expression, and so has no slot.
    let keys = groups.group_expr.iter().map(|key| flow.slot_of(key, input, planner)).collect::<Result<Vec<_>>>();
    let Some(keys) = keys.ok().filter(|_| !flow.wells.is_empty()) else { return Ok(None) };

    let of_wells = keys.iter().filter_map(|&key| flow.values_of(key).ok()).collect_vec();
    let well_groups = put_in_groups(&of_wells, flow.wells.len())?;
    if of_wells.len() == keys.len() {
        let (mut flow, results) = (flow.clone(), &groups.schema.fields()[keys.len()..]);
        let calls = calls
            .iter()
            .zip(results)
            .map(|(call, result)| Call::new(call, result.data_type(), &mut flow, input, planner));
        if let Some(calls) = calls.collect::<Option<Vec<_>>>()
            && let Some(plan) =
                WellAggregate::plan(flow, well_groups.clone(), calls, node.schema().inner().clone(), planner)?
        {
            return Ok(Some(as_table(node, scan::planned(plan))));
        }
    }
    Ok(by_group_numbers(flow, groups, &keys, calls, well_groups, planner).ok())
}

fn put_in_groups(keys: &[ArrayRef], wells: usize) -> Result<Groups> {
    if keys.is_empty() {
        return Ok(Groups { of_wells: vec![0; wells], count: 1, keys: Vec::new() });
    }
    let fields = keys.iter().map(|key| Field::new("key", key.data_type().clone(), true));
    let (mut known, mut of_wells) =
        (new_group_values(Arc::new(Schema::new(fields.collect_vec())), &GroupOrdering::None)?, Vec::new());
    known.intern(keys, &mut of_wells)?;
    Ok(Groups { of_wells, count: known.len(), keys: known.emit(EmitTo::All)? })
}

/// DataFusion's own aggregate, with one number in place of all the keys that are those of wells.
fn by_group_numbers(
    mut flow: Flow,
    groups: &Aggregate,
    keys: &[Slot],
    mut calls: Vec<AggregateFunction>,
    of_wells: Groups,
    planner: &Planner,
) -> Result<LogicalPlan> {
    let (input, mut slots) = (groups.input.schema(), Vec::new());
    let carry = |slots: &mut Vec<(Slot, bool)>, slot: Slot, is_nullable: bool| {
        slots.push((slot, is_nullable));
        ident((slots.len() - 1).to_string())
    };
    if !of_wells.keys.is_empty() {
        let numbers = UInt32Array::from_iter_values(of_wells.of_wells.iter().map(|&group| group as u32));
        carry(&mut slots, flow.add_of_wells(Arc::new(numbers)), false);
    }
    let (mut values, mut columns) = (of_wells.keys.into_iter(), Vec::new());
    for (&key, field) in keys.iter().zip(groups.schema.fields()) {
        columns.push(match matches!(key, Slot::Well(_)).then(|| values.next()).flatten() {
            Some(values) => lookup(values, field.is_nullable(), ident("0")),
            None => carry(&mut slots, key, field.is_nullable()),
        });
    }
    let new_keys = (0..slots.len()).map(|place| ident(place.to_string())).collect_vec();

    for call in &mut calls {
        let params = &mut call.params;
        let orders = params.order_by.iter_mut().map(|order| &mut order.expr);
        // A function may ask that an argument be a constant.
        for argument in params
            .args
            .iter_mut()
            .chain(params.filter.as_deref_mut())
            .chain(orders)
            .filter(|argument| argument.as_literal().is_none())
        {
            *argument = carry(&mut slots, flow.slot_of(argument, input, planner)?, argument.nullable(input)?);
        }
    }
    let names = (0..calls.len()).map(|place| format!("result {place}")).collect_vec();
    columns.extend(names.iter().map(ident));
    let calls = calls.into_iter().zip(names).map(|(call, name)| Expr::AggregateFunction(call).alias(name));
    named_as(&groups.schema, columns, scan::of_slots(flow, &slots, planner)?.aggregate(new_keys, calls)?)
}
