//! An aggregate's `FILTER` as a guard. With `GROUP BY`, DataFusion works out the arguments for every row.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Operator, when};

/// Spares the arguments of an aggregate the rows that its `FILTER` leaves out, if they could fail on those.
pub(super) fn mend(mut expr: Expr) -> Result<Transformed<Expr>> {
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
        if argument.any_column_refs() && argument.exists(|part| Ok(may_fail(part)))? {
            *argument = when(condition.clone(), std::mem::take(argument)).end()?;
        }
    }
    Ok(Transformed::yes(expr))
}

fn may_fail(part: &Expr) -> bool {
    match part {
        Expr::BinaryExpr(operation) => !matches!(operation.op, Operator::Plus | Operator::Minus | Operator::Multiply),
        Expr::Column(_) | Expr::Literal(..) | Expr::Negative(_) | Expr::Alias(_) => false,
        _ => true,
    }
}
