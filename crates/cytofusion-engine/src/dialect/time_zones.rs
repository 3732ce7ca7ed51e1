//! Stored times are in UTC, and a query sees them in its session's zone.

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::functions::expr_fn::to_local_time;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Projection, cast, lit};

const UTC: &str = "UTC";

/// Checks the name of a time zone, and gives `UTC` for all the names of UTC. Any other offset is refused, since
/// PostgreSQL counts some spellings westward and Arrow all eastward.
pub fn named_zone(zone: &str) -> Result<&str> {
    const NAMES_OF_UTC: [&str; 9] = [UTC, "Etc/UTC", "GMT", "Z", "0", "+00", "+00:00", "UTC+0", "GMT+00:00"];
    if NAMES_OF_UTC.iter().any(|name| name.eq_ignore_ascii_case(zone)) {
        Ok(UTC)
    } else if zone.starts_with(char::is_alphabetic) && zone.parse::<Tz>().is_ok() {
        Ok(zone)
    } else {
        plan_err!("the time zone {zone} is not known; name one such as Europe/Berlin or UTC")
    }
}

/// Mends the two conversions in which DataFusion forgets a zone.
pub(super) fn mend(expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let type_of = |expr: &Expr| expr.get_type(schema).unwrap_or(DataType::Null);
    let is_zoned = |expr: &Expr| matches!(type_of(expr), DataType::Timestamp(_, Some(zone)) if &*zone != UTC);
    Transformed::yes(match &expr {
        Expr::Cast(to) if matches!(to.field.data_type(), DataType::Timestamp(_, None)) && is_zoned(&to.expr) => {
            cast(to_local_time(vec![Expr::clone(&to.expr)]), type_of(&expr))
        }
        Expr::ScalarFunction(call)
            if call.name() == "to_timestamp" && is_zoned(&expr) && type_of(&call.args[0]).is_numeric() =>
        {
            let microseconds = cast(call.args[0].clone() * lit(1e6), DataType::Int64);
            cast(cast(microseconds, DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))), type_of(&expr))
        }
        _ => return Transformed::no(expr),
    })
}

/// Moves the times that `plan` reads to the session's zone, so that days begin and hours count as they do there.
pub(crate) fn in_time_zone(plan: LogicalPlan, session: &SessionState) -> Result<LogicalPlan> {
    let Some(zone) = session.config_options().execution.time_zone.as_deref().filter(|&zone| zone != UTC) else {
        return Ok(plan);
    };
    let shift = |node: LogicalPlan| {
        let in_zone = |data_type: &DataType| match data_type {
            DataType::Timestamp(unit, Some(_)) => Some(DataType::Timestamp(*unit, Some(zone.into()))),
            _ => None,
        };
        let schema = node.schema().clone();
        if !matches!(node, LogicalPlan::TableScan(_))
            || schema.fields().iter().all(|field| in_zone(field.data_type()).is_none())
        {
            return node.recompute_schema().map(Transformed::yes);
        }
        let columns = schema.iter().map(|column @ (table, field)| match in_zone(field.data_type()) {
            Some(data_type) => cast(Expr::from(column), data_type).alias_qualified(table.cloned(), field.name()),
            None => Expr::from(column),
        });
        Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns.collect(), node.into())?)))
    };
    Ok(plan.transform_up_with_subqueries(shift)?.data)
}
