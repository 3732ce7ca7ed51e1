//! The operators that DataFusion lacks.

use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::functions::expr_fn::{left, power, to_local_time};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::kernels::Kernel;
use super::time_zones::named_zone;

// These custom operators stand for syntax whose meaning depends on the operands' types.
pub(super) const AT_TIME_ZONE: &str = "AT TIME ZONE";
pub(super) const CUT_TO: &str = "CUT TO";

#[derive(Debug)]
pub(super) struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Custom, Multiply, PGExp};
        if !matches!(raw.op, Custom(_) | Multiply | PGExp) {
            return Ok(PlannerResult::Original(raw));
        }
        let [of_left, of_right] =
            [&raw.left, &raw.right].map(|operand| operand.get_type(schema).unwrap_or(DataType::Null));
        let interval = DataType::Interval(IntervalUnit::MonthDayNano);
        let RawBinaryExpr { op, left: a, right: b } = raw;
        Ok(PlannerResult::Planned(match &op {
            PGExp => power(cast(a, DataType::Float64), cast(b, DataType::Float64)),
            Multiply if of_left == interval && of_right.is_numeric() => Kernel::ScaleInterval.call(vec![a, b]),
            Multiply if of_right == interval && of_left.is_numeric() => Kernel::ScaleInterval.call(vec![b, a]),
            Custom(name) if name == CUT_TO => left(a, b),
            Custom(name) if name == AT_TIME_ZONE => at_time_zone(a, &of_left, &b)?,
            _ => return Ok(PlannerResult::Original(RawBinaryExpr { op, left: a, right: b })),
        }))
    }
}

/// Plans `AT TIME ZONE`. An instant becomes the time that the zone's clocks showed, and a time without a zone becomes
/// an instant.
fn at_time_zone(time: Expr, data_type: &DataType, zone: &Expr) -> Result<Expr> {
    let Some(zone) = zone.as_literal().and_then(|zone| zone.try_as_str()?) else {
        return plan_err!("AT TIME ZONE takes a zone's name in quotes");
    };
    let in_zone = cast(time, DataType::Timestamp(TimeUnit::Nanosecond, Some(named_zone(zone)?.into())));
    Ok(if matches!(data_type, DataType::Timestamp(_, None)) { in_zone } else { to_local_time(vec![in_zone]) })
}
