//! `FILTER` and `CASE` as guards, where DataFusion would work out for every row what they guard.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator, lit, when};

use super::scope::Scope;

/// DataFusion turns a `CASE` of flags into `AND` and `OR`, which guard nothing. It leaves `CASE true WHEN` alone.
pub(super) fn mend_case(mut expr: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    let Expr::Case(case) = &expr else { return Ok(Transformed::no(expr)) };
    let is_of_flags = case.when_then_expr.iter().any(|(_, value)| scope.type_of(value) == DataType::Boolean);
    let later_conditions = case.when_then_expr.iter().skip(1).map(|(condition, _)| condition);
    let mut guarded = case.when_then_expr.iter().map(|(_, value)| value).chain(&case.else_expr).chain(later_conditions);
    let needs_guard = case.expr.is_none() && is_of_flags && guarded.any(|part| may_fail(part));
    if let Expr::Case(case) = &mut expr
        && needs_guard
    {
        case.expr = Some(Box::new(lit(true)));
    }
    Ok(Transformed::new_transformed(expr, needs_guard))
}

/// Spares the arguments of an aggregate the rows that its `FILTER` leaves out, if they could fail on those.
pub(super) fn mend_filter(mut expr: Expr) -> Result<Transformed<Expr>> {
    let (condition, arguments, order) = match &mut expr {
        Expr::AggregateFunction(call) => (&call.params.filter, &mut call.params.args, &mut call.params.order_by[..]),
        Expr::WindowFunction(call) => {
            let params = &mut call.params;
            (&params.filter, &mut params.args, &mut [][..])
        }
        _ => return Ok(Transformed::no(expr)),
    };
    // A condition such as `random() < 0.5` would choose other rows the second time.
    let Some(condition) = condition.as_deref().filter(|condition| !condition.is_volatile()) else {
        return Ok(Transformed::no(expr));
    };
    for argument in arguments.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)) {
        if argument.any_column_refs() && may_fail(argument) {
            *argument = when(condition.clone(), std::mem::take(argument)).end()?;
        }
    }
    Ok(Transformed::yes(expr))
}

fn may_fail(expr: &Expr) -> bool {
    use Operator::*;
    let is_safe = |part: &Expr| match part {
        // Arithmetic on integers, which can overflow, has become function calls by now.
        Expr::BinaryExpr(operation) => {
            matches!(operation.op, Plus | Minus | Multiply | Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or)
        }
        Expr::Column(_) | Expr::Literal(..) | Expr::Negative(_) | Expr::Alias(_) => true,
        _ => false,
    };
    expr.exists(|part| Ok(!is_safe(part))).unwrap_or(true)
}
