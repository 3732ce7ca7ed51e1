//! The operators that DataFusion lacks, or lets overflow.

use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::functions::expr_fn::{left, power, to_local_time};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::kernels::Kernel;
use super::time_zones::named_zone;

// These stand for syntax whose meaning depends on the operands' types.
pub(super) const AT_TIME_ZONE: &str = "AT TIME ZONE";
pub(super) const CUT_TO: &str = "CUT TO";

#[derive(Debug)]
pub(super) struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Custom, Divide, Minus, Multiply, PGExp, Plus};
        if !matches!(raw.op, Custom(_) | Divide | Minus | Multiply | PGExp | Plus) {
            return Ok(PlannerResult::Original(raw));
        }
        let [of_left, of_right] =
            [&raw.left, &raw.right].map(|operand| operand.get_type(schema).unwrap_or(DataType::Null));
        let are_integers = of_left.is_integer() && of_right.is_integer();
        let interval = DataType::Interval(IntervalUnit::MonthDayNano);
        let RawBinaryExpr { op, left: a, right: b } = raw;
        Ok(PlannerResult::Planned(match &op {
            PGExp => power(cast(a, DataType::Float64), cast(b, DataType::Float64)),
            Plus if are_integers => Kernel::Add.call(vec![a, b]),
            Minus if are_integers => Kernel::Subtract.call(vec![a, b]),
            Multiply if are_integers => Kernel::Multiply.call(vec![a, b]),
            Divide if are_integers && (has_wide_sum(&a, schema) || has_wide_sum(&b, schema)) => a * lit(1.0) / b,
            Multiply if of_left == interval && of_right.is_numeric() => Kernel::ScaleInterval.call(vec![a, b]),
            Multiply if of_right == interval && of_left.is_numeric() => Kernel::ScaleInterval.call(vec![b, a]),
            Custom(name) if name == CUT_TO => left(a, b),
            Custom(name) if name == AT_TIME_ZONE => at_time_zone(a, &of_left, &b)?,
            _ => return Ok(PlannerResult::Original(RawBinaryExpr { op, left: a, right: b })),
        }))
    }
}

/// In PostgreSQL a sum of 64-bit integers is a `numeric`, so dividing it keeps the fraction.
fn has_wide_sum(expr: &Expr, schema: &DFSchema) -> bool {
    let is_wide = |values: &[Expr]| {
        values.iter().all(|value| matches!(value.get_type(schema), Ok(DataType::Int64 | DataType::UInt32)))
    };
    match expr {
        Expr::AggregateFunction(call) => call.func.name() == "sum" && is_wide(&call.params.args),
        Expr::WindowFunction(call) => call.fun.name() == "sum" && is_wide(&call.params.args),
        Expr::ScalarFunction(call) => call.args.iter().any(|argument| has_wide_sum(argument, schema)),
        _ => false,
    }
}

/// An instant becomes what the zone's clocks showed, and a clock's time becomes the instant.
fn at_time_zone(time: Expr, data_type: &DataType, zone: &Expr) -> Result<Expr> {
    let Some(zone) = zone.as_literal().and_then(|zone| zone.try_as_str()?) else {
        return plan_err!("AT TIME ZONE takes a zone's name in quotes");
    };
    let in_zone = cast(time, DataType::Timestamp(TimeUnit::Nanosecond, Some(named_zone(zone)?.into())));
    Ok(if matches!(data_type, DataType::Timestamp(_, None)) { in_zone } else { to_local_time(vec![in_zone]) })
}
