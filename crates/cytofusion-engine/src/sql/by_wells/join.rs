//! A join of the cells on columns of their wells, done once for each well.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{sort_to_indices, take_record_batch};
use arrow::datatypes::{DataType, Field, UInt32Type};
use datafusion::common::{Column, DFSchema, JoinType};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{EmptyRelation, Expr, Join, LogicalPlan};
use itertools::Itertools;

use super::flow::{Flow, Slot};
use super::node::Node;
use super::planner::Planner;
use crate::sql::distribution::as_table;

/// The column that holds each well's place among those of the flow. No query can spell it.
const PLACE: &str = "\0place";

/// The flow that `join` gives, if one of its `inputs` is a flow and each well meets at most one row of the other.
pub(super) async fn to_wells(join: &Join, inputs: &[Node], planner: &Planner<'_>) -> Result<Option<Flow>> {
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, Right, RightAnti, RightMark, RightSemi};
    let (side, mut flow) = match (join.join_type, &inputs[0].flow, &inputs[1].flow) {
        (Inner | Left | LeftSemi | LeftAnti | LeftMark, Some(flow), None) => (0, flow.clone()),
        (Inner | Right | RightSemi | RightAnti | RightMark, None, Some(flow)) => (1, flow.clone()),
        _ => return Ok(None),
    };
    let own = inputs[side].plan.schema();
    let slot_of = |column: &Column| own.maybe_index_of_column(column).map(|place| flow.columns[place]);
    let is_of_wells = |expr: &&Expr| {
        !expr.is_volatile()
            && !expr.column_refs().into_iter().any(|column| matches!(slot_of(column), Some(Slot::Cell(_))))
    };
    let (of_wells, of_cells): (Vec<&Expr>, Vec<&Expr>) =
        join.filter.iter().flat_map(split_conjunction).partition(is_of_wells);
    let keys_are_of_wells = join.on.iter().all(|(left, right)| flow.is_of_wells([left, right][side], own));
    if !keys_are_of_wells || (join.join_type != Inner && !of_cells.is_empty()) {
        return Ok(None);
    }

    let mut sides = [Arc::new(table_of_wells(&flow, own)?), Arc::new(inputs[1 - side].plan.clone())];
    sides.rotate_left(side);
    let ([left, right], filter) = (sides, conjunction(of_wells.into_iter().cloned()));
    let small = Join::try_new(
        left,
        right,
        join.on.clone(),
        filter,
        join.join_type,
        join.join_constraint,
        join.null_equality,
        join.null_aware,
    )?;
    let schema = small.schema.clone();
    let Some(rows) = planner.rows_of(LogicalPlan::Join(small), flow.wells.len()).await? else { return Ok(None) };
    let place = schema.index_of_column(&Column::from_name(PLACE))?;
    let rows = take_record_batch(&rows, &sort_to_indices(rows.column(place), None, None)?)?;
    let places = rows.column(place).as_primitive::<UInt32Type>();
    if places.values().iter().tuple_windows().any(|(a, b)| a == b) {
        return Ok(None);
    }

    let known = join.schema.columns().into_iter().map(|column| (slot_of(&column), column)).collect_vec();
    flow.keep_wells(places)?;
    let mut slot = |(own, column): (Option<Slot>, Column)| match own {
        Some(slot) => Ok(slot),
        None => schema.index_of_column(&column).map(|place| flow.add_of_wells(rows.column(place).clone())),
    };
    let columns = known.into_iter().map(&mut slot).try_collect()?;
    flow.columns = columns;
    Ok(of_cells.into_iter().try_fold(flow, |flow, condition| flow.filter(condition, &join.schema, planner)).ok())
}

/// A row for each well of `flow`, with those of the columns of `schema` that are the same throughout it.
fn table_of_wells(flow: &Flow, schema: &DFSchema) -> Result<LogicalPlan> {
    let mut fields = vec![(None, Arc::new(Field::new(PLACE, DataType::UInt32, false)))];
    let mut columns: Vec<ArrayRef> = vec![Arc::new(UInt32Array::from_iter_values(0..flow.wells.len() as u32))];
    for (&slot, (table, field)) in flow.columns.iter().zip(schema.iter()) {
        if let Ok(values) = flow.values_of(slot) {
            fields.push((table.cloned(), field.clone()));
            columns.push(values);
        }
    }
    let schema = Arc::new(DFSchema::new_with_metadata(fields, Default::default())?);
    let rows = RecordBatch::try_new(schema.inner().clone(), columns)?;
    let table = provider_as_source(Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?));
    Ok(as_table(&LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }), table))
}
