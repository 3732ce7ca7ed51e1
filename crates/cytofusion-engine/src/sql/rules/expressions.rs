//! What the rules must know of an expression before they move it.

use arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Operator, Volatility};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
    TryCastExpr,
};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{HigherOrderFunctionExpr, PhysicalExprRef, ScalarFunctionExpr};

use crate::sql::stopping::is_check_for_cancellation;

fn has_part(expr: &PhysicalExprRef, is_wanted: impl Fn(&PhysicalExprRef) -> bool) -> bool {
    expr.exists(|part| Ok(is_wanted(part))).unwrap_or(true)
}

/// Whether `expr` has a lambda. A lambda finds its variables by their places after the input's columns, so its input
/// must stay as it is.
pub(super) fn has_lambda(expr: &PhysicalExprRef) -> bool {
    has_part(expr, |part| part.is::<HigherOrderFunctionExpr>())
}

/// Whether `expr` may give other values each time, as `random()` does.
pub(super) fn is_volatile(expr: &PhysicalExprRef) -> bool {
    has_part(expr, |part| match part.downcast_ref::<ScalarFunctionExpr>() {
        Some(call) => call.fun().signature().volatility == Volatility::Volatile && !is_check_for_cancellation(part),
        None => part.is_volatile_node(),
    })
}

/// Whether some row could make `expr` fail. An expression that cannot fail may safely be evaluated on rows that the
/// query would have filtered out first.
pub(super) fn may_fail(expr: &PhysicalExprRef, schema: &Schema) -> bool {
    has_part(expr, |part| !is_safe(part, schema))
}

fn is_safe(part: &PhysicalExprRef, schema: &Schema) -> bool {
    use Operator::*;
    let type_of = |expr: &PhysicalExprRef| expr.data_type(schema).unwrap_or(DataType::Null);
    if let Some(operation) = part.downcast_ref::<BinaryExpr>() {
        return match operation.op() {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom | And | Or | StringConcat => true,
            Plus | Minus | Multiply | Divide => type_of(part).is_floating(),
            _ => false,
        };
    }
    if let Some(cast) = part.downcast_ref::<CastExpr>() {
        let from = type_of(cast.expr());
        let to = cast.cast_type();
        return cast.is_bigger_cast(&from)
            || from.is_string() && to.is_string()
            || from.is_numeric() && to.is_floating();
    }
    let is_leaf = part.is::<Column>() || part.is::<Literal>() || part.is::<ScalarSubqueryExpr>();
    let is_test = part.is::<IsNullExpr>() || part.is::<IsNotNullExpr>() || part.is::<NotExpr>();
    let is_choice = part.is::<InListExpr>() || part.is::<LikeExpr>() || part.is::<CaseExpr>();
    is_leaf || is_test || is_choice || part.is::<TryCastExpr>() || is_check_for_cancellation(part)
}
