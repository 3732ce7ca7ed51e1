//! Rounding, and numbers as text.
//!
//! PostgreSQL has two kinds of fraction: `numeric`, as of `2.5` and the mean of integers, and `double precision`.
//! DataFusion holds both as doubles, so which one a value would be is read from the plan.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::functions::expr_fn::round;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, lit};

use super::kernels::Kernel;

/// What DataFusion makes of `NUMERIC`. It would turn a small p-value into zero.
const BARE_NUMERIC: DataType = DataType::Decimal128(DECIMAL128_MAX_PRECISION, 10);

pub(super) fn mend(mut expr: Expr, schema: &DFSchema, inputs: &[LogicalPlan]) -> Result<Transformed<Expr>> {
    let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
    let whole = |number: Expr| match is_numeric(&number, inputs) {
        true => Kernel::RoundDecimal.call(vec![number, lit(0)]),
        false => Kernel::RoundToEven.call(vec![number]),
    };
    let spell = |value: &mut Expr| {
        if type_of(value).is_floating() && !is_numeric(value, inputs) {
            *value = Kernel::FloatText.call(vec![std::mem::take(value)]);
        }
    };
    match &mut expr {
        Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) => {
            let (from, to) = (type_of(value), field.data_type());
            if to.is_integer() && from.is_floating() {
                **value = whole(std::mem::take(value));
            } else if to.is_integer() && from.is_decimal() {
                **value = round(vec![std::mem::take(value)]);
            } else if to.is_string() {
                spell(value);
            } else if *to == BARE_NUMERIC && from.is_floating() && value.as_literal().is_none() {
                // Rounding at more places than a double has changes nothing, and marks the value as a `numeric`.
                return Ok(Transformed::yes(Kernel::RoundDecimal.call(vec![std::mem::take(value), lit(308)])));
            }
        }
        Expr::BinaryExpr(joined)
            if joined.op == Operator::StringConcat
                && !type_of(&joined.left).is_nested()
                && !type_of(&joined.right).is_nested() =>
        {
            [&mut *joined.left, &mut *joined.right].into_iter().for_each(spell);
        }
        Expr::ScalarFunction(call) if ["concat", "concat_ws"].contains(&call.name()) => {
            call.args.iter_mut().for_each(spell)
        }
        Expr::ScalarFunction(call)
            if call.name() == "round"
                && call.args.first().is_some_and(|number| type_of(number) == DataType::Float64) =>
        {
            let mut arguments = std::mem::take(&mut call.args);
            expr = if arguments.len() == 1 { whole(arguments.remove(0)) } else { Kernel::RoundDecimal.call(arguments) };
        }
        _ => return Ok(Transformed::no(expr)),
    }
    Ok(Transformed::yes(expr))
}

/// Whether PostgreSQL would hold the value as an integer or a `numeric`.
fn is_numeric(expr: &Expr, inputs: &[LogicalPlan]) -> bool {
    let all = |values: &[Expr]| values.iter().all(|value| is_numeric(value, inputs));
    match expr {
        Expr::Literal(..) => true,
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => !field.data_type().is_floating(),
        Expr::Alias(alias) => is_numeric(&alias.expr, inputs),
        Expr::Negative(value) => is_numeric(value, inputs),
        Expr::BinaryExpr(sum) => is_numeric(&sum.left, inputs) && is_numeric(&sum.right, inputs),
        Expr::Case(case) => case
            .when_then_expr
            .iter()
            .map(|(_, value)| value)
            .chain(&case.else_expr)
            .all(|value| is_numeric(value, inputs)),
        Expr::ScalarFunction(call) if call.func.inner().downcast_ref() == Some(&Kernel::RoundDecimal) => true,
        Expr::ScalarFunction(call) => all(&call.args),
        Expr::AggregateFunction(call) => call.func.name() == "count" || all(&call.params.args),
        Expr::WindowFunction(call) => all(&call.params.args),
        Expr::Column(column) => inputs.iter().find_map(|input| is_numeric_column(column, input)).unwrap_or(false),
        _ => false,
    }
}

/// `None` if `plan` has no such column.
fn is_numeric_column(column: &Column, plan: &LogicalPlan) -> Option<bool> {
    let place = plan.schema().maybe_index_of_column(column)?;
    if !plan.schema().field(place).data_type().is_floating() {
        return Some(true);
    }
    let made_by = match plan {
        LogicalPlan::Projection(projection) => projection.expr.get(place).cloned(),
        LogicalPlan::Aggregate(groups) => groups.group_expr.iter().chain(&groups.aggr_expr).nth(place).cloned(),
        LogicalPlan::SubqueryAlias(alias) => Some(Expr::from(alias.input.schema().qualified_field(place))),
        LogicalPlan::Window(window) => {
            place.checked_sub(window.input.schema().fields().len()).map(|own| window.window_expr[own].clone())
        }
        LogicalPlan::Values(rows) => rows.values.first().map(|row| row[place].clone()),
        _ => None,
    };
    let inputs: Vec<LogicalPlan> = plan.inputs().into_iter().cloned().collect();
    Some(is_numeric(&made_by.unwrap_or_else(|| column.clone().into()), &inputs))
}
