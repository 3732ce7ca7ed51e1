//! Arithmetic on integers, rounding, and numbers as text.
//!
//! PostgreSQL has two kinds of fraction: `numeric`, as of `2.5` and the mean of integers, and `double precision`.
//! DataFusion holds both as doubles, so the [`Scope`] says which one a value would be.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::functions::expr_fn::round;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, Operator, TryCast, lit};

use super::kernels::Kernel;
use super::scope::{Number, Scope};

/// The type that DataFusion gives `NUMERIC` without a precision. A cast to it would turn a small p-value into zero.
const BARE_NUMERIC: DataType = DataType::Decimal128(DECIMAL128_MAX_PRECISION, 10);

pub(super) fn mend(expr: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    use Operator::{Divide, Minus, Multiply, Plus};
    let mut expr = match expr {
        Expr::BinaryExpr(sum) if matches!(sum.op, Plus | Minus | Multiply | Divide) => {
            return Ok(of_integers(sum, scope));
        }
        other => other,
    };
    let type_of = |expr: &Expr| scope.type_of(expr);
    // Until DataFusion has cast their branches, a `CASE` and a `UNION` have the type of the first.
    let is_fraction = |value: &Expr| scope.number(value) >= Number::Numeric && !type_of(value).is_decimal();
    let whole = |number: Expr| match scope.number(&number) {
        Number::Float => Kernel::RoundToEven.call(vec![number]),
        _ => Kernel::RoundDecimal.call(vec![number, lit(0)]),
    };
    let spell = |value: &mut Expr| {
        if scope.number(value) == Number::Float {
            *value = Kernel::FloatText.call(vec![std::mem::take(value)]);
        }
    };
    match &mut expr {
        Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) => {
            let from = type_of(value);
            let to = field.data_type();
            if to.is_integer() && is_fraction(value) {
                **value = whole(std::mem::take(value));
            } else if to.is_integer() && from.is_decimal() {
                **value = round(vec![std::mem::take(value)]);
            } else if to.is_string() {
                spell(value);
            } else if *to == BARE_NUMERIC && is_fraction(value) && value.as_literal().is_none() {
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
                && call
                    .args
                    .first()
                    .is_some_and(|number| is_fraction(number) && type_of(number) != DataType::Float32) =>
        {
            let mut arguments = std::mem::take(&mut call.args);
            expr = if arguments.len() == 1 { whole(arguments.remove(0)) } else { Kernel::RoundDecimal.call(arguments) };
        }
        _ => return Ok(Transformed::no(expr)),
    }
    Ok(Transformed::yes(expr))
}

/// Mends arithmetic on two integers: an overflow is an error, and dividing a `sum` of 64-bit integers keeps the
/// fraction.
fn of_integers(operation: BinaryExpr, scope: &Scope) -> Transformed<Expr> {
    let kernel = match operation.op {
        Operator::Plus => Some(Kernel::Add),
        Operator::Minus => Some(Kernel::Subtract),
        Operator::Multiply => Some(Kernel::Multiply),
        _ => None,
    };
    let operands = [&*operation.left, &*operation.right];
    if !operands.iter().all(|operand| scope.type_of(operand).is_integer()) {
        return Transformed::no(Expr::BinaryExpr(operation));
    }
    match (kernel, scope.number(operands[0]).max(scope.number(operands[1]))) {
        (Some(kernel), Number::Integer | Number::WideSum) => {
            Transformed::yes(kernel.call(vec![*operation.left, *operation.right]))
        }
        (None, Number::WideSum) => Transformed::yes(*operation.left * lit(1.0) / *operation.right),
        _ => Transformed::no(Expr::BinaryExpr(operation)),
    }
}
