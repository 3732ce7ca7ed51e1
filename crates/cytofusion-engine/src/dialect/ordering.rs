//! Where DataFusion would sort rows, or tell them apart, otherwise than PostgreSQL does.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan, SortExpr, lit};

use super::scope::Scope;

/// More rows than any table has, and few enough to add an offset to.
const ALL_ROWS: i64 = 1 << 53;

/// DataFusion moves an outer query's sort below an `OFFSET` that has no `LIMIT`, which then skips other rows.
pub(super) fn limit_offset(input: LogicalPlan) -> Transformed<LogicalPlan> {
    match input {
        LogicalPlan::Limit(mut limit) if limit.skip.as_deref().is_some_and(|skip| *skip != lit(0_i64)) => {
            let is_unlimited = |fetch: &Expr| fetch.as_literal().is_some_and(|count| count.is_null());
            if limit.fetch.as_deref().is_none_or(is_unlimited) {
                limit.fetch = Some(Box::new(lit(ALL_ROWS)));
            }
            Transformed::yes(LogicalPlan::Limit(limit))
        }
        other => Transformed::no(other),
    }
}

/// DataFusion sorts -0 before 0, so that a later key does not decide between them.
pub(super) fn mend_sort(mut node: LogicalPlan, scope: &Scope) -> LogicalPlan {
    match &mut node {
        LogicalPlan::Sort(sort) => all_but_last(&mut sort.expr).for_each(|key| join_zeros(key, scope)),
        LogicalPlan::Distinct(Distinct::On(distinct)) => {
            let order = distinct.sort_expr.iter_mut().flat_map(|keys| all_of(keys));
            distinct.on_expr.iter_mut().chain(order).for_each(|key| join_zeros(key, scope));
        }
        _ => {}
    }
    node
}

/// In `DISTINCT`, and among the peers of a window, DataFusion takes -0 and 0 for two values.
pub(super) fn mend_call(mut expr: Expr, scope: &Scope) -> Transformed<Expr> {
    let keys: Vec<&mut Expr> = match &mut expr {
        Expr::AggregateFunction(call) if call.params.distinct => {
            call.params.args.iter_mut().chain(all_of(&mut call.params.order_by)).collect()
        }
        Expr::AggregateFunction(call) => all_but_last(&mut call.params.order_by).collect(),
        Expr::WindowFunction(call) => {
            let params = &mut call.params;
            let distinct = params.args.iter_mut().filter(|_| params.distinct);
            params.partition_by.iter_mut().chain(all_of(&mut params.order_by)).chain(distinct).collect()
        }
        _ => Vec::new(),
    };
    let has_keys = !keys.is_empty();
    keys.into_iter().for_each(|key| join_zeros(key, scope));
    Transformed::new_transformed(expr, has_keys)
}

fn all_of(keys: &mut [SortExpr]) -> impl Iterator<Item = &mut Expr> {
    keys.iter_mut().map(|key| &mut key.expr)
}

fn all_but_last(keys: &mut [SortExpr]) -> impl Iterator<Item = &mut Expr> {
    let count = keys.len().saturating_sub(1);
    all_of(keys).take(count)
}

/// Adding 0 turns -0 into 0, and changes no other float.
fn join_zeros(key: &mut Expr, scope: &Scope) {
    match scope.type_of(key) {
        DataType::Float32 => *key = std::mem::take(key) + lit(0.0_f32),
        DataType::Float64 => *key = std::mem::take(key) + lit(0.0),
        _ => {}
    }
}
