//! The types of a statement's parameters, which must be known before their values.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use arrow_pg::datatypes::df::deserialize_parameters;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{ParamValues, ScalarValue};
use datafusion::logical_expr::{self, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, Expr, Statement, Value, visit_expressions_mut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use pgwire::api::Type;
use pgwire::api::portal::Portal;
use pgwire::error::PgWireResult;

use crate::refusal::refusal;

/// Casts the parameters to the types that the client has `declared`. Otherwise 2.5 would be rounded to
/// be compared with a column of integers.
pub(crate) fn add_types(statement: &mut Statement, declared: &[Option<Type>]) -> PgWireResult<()> {
    let declared = |number: usize| declared.get(number.checked_sub(1)?)?.as_ref();
    let visit = visit_expressions_mut(statement, |expr| {
        match expr {
            Expr::AnyOp { right: list, .. } | Expr::AllOp { right: list, .. } => {
                cast(list, |number| declared(number).is_none().then_some("TEXT[]"));
            }
            // DataFusion would cast PostgreSQL's `'{a,b}'` to a list of that one text.
            Expr::Cast { expr, data_type: ast::DataType::Array(_), .. } if expr.to_string().starts_with("'{") => {
                return ControlFlow::Break(refusal("22P02", "write a list as ARRAY['a', 'b'], and not as '{a,b}'"));
            }
            _ => cast(expr, |number| match *declared(number)? {
                Type::INT2 | Type::INT4 | Type::INT8 => Some("BIGINT"),
                Type::FLOAT4 | Type::FLOAT8 | Type::NUMERIC => Some("DOUBLE"),
                Type::BOOL => Some("BOOLEAN"),
                Type::DATE => Some("DATE"),
                Type::TIMESTAMP => Some("TIMESTAMP"),
                Type::TIMESTAMPTZ => Some("TIMESTAMPTZ"),
                _ => None,
            }),
        }
        ControlFlow::Continue(())
    });
    visit.break_value().map_or(Ok(()), Err)
}

/// Wraps `expr` in a cast if it is a parameter for whose number `sql_type` gives a type.
fn cast(expr: &mut Expr, sql_type: impl Fn(usize) -> Option<&'static str>) {
    let Expr::Value(ast::ValueWithSpan { value: Value::Placeholder(name), .. }) = expr else { return };
    let text = number(name).and_then(|number| Some(format!("CAST(${number} AS {})", sql_type(number)?)));
    if let Some(Ok(cast)) = text.map(|text| Parser::new(&GenericDialect).try_with_sql(&text)?.parse_expr()) {
        *expr = cast;
    }
}

fn number(name: &str) -> Option<usize> {
    name.strip_prefix('$')?.parse::<u16>().ok().map(usize::from)
}

/// The type that each parameter is cast to, compared with or used as, or text where the plan does not show it.
pub(crate) fn types(plan: &LogicalPlan) -> datafusion::error::Result<Vec<DataType>> {
    let mut types = plan.get_parameter_types()?;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|expr| {
                let (inner, data_type) = match expr {
                    logical_expr::Expr::Cast(cast) => (&*cast.expr, Some(cast.field.data_type().clone())),
                    _ => (expr, matches!(node, LogicalPlan::Limit(_)).then_some(DataType::Int64)),
                };
                if let (logical_expr::Expr::Placeholder(parameter), Some(_)) = (inner, &data_type) {
                    types.insert(parameter.id.clone(), data_type);
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    let count = types.keys().filter_map(|name| number(name)).max().unwrap_or(0);
    Ok((1..=count).map(|number| types.remove(&format!("${number}")).flatten().unwrap_or(DataType::Utf8)).collect())
}

/// The values of a portal's parameters. One that the client has not declared has the type that was `described` to it.
pub(crate) fn values<S: Clone>(portal: &Portal<S>, described: &[DataType]) -> PgWireResult<ParamValues> {
    let declared = |index: usize| portal.statement.parameter_types.get(index)?.as_ref();
    let is_time_as_text = |index: usize| {
        declared(index).is_none() && described[index].is_temporal() && portal.parameter_format.is_text(index)
    };
    let read_as = |(index, described)| match declared(index) {
        // arrow-pg would make a decimal with too few digits of 0.05.
        Some(&Type::NUMERIC) => Some(&DataType::Float64),
        Some(_) => None,
        // DataFusion reads more spellings of a time than arrow-pg does.
        None if is_time_as_text(index) => Some(&DataType::Utf8),
        None => Some(described),
    };
    let mut values = deserialize_parameters(portal, &described.iter().enumerate().map(read_as).collect::<Vec<_>>())?;
    if let ParamValues::List(values) = &mut values {
        for (_, value) in
            values.iter_mut().enumerate().take(described.len()).filter(|(index, _)| is_time_as_text(*index))
        {
            // JDBC puts a zone after a date: `2024-05-01 +02`.
            if let ScalarValue::Utf8(Some(text)) = &mut value.value
                && matches!(text.get(10..12), Some(" +" | " -"))
            {
                text.truncate(10);
            }
        }
    }
    Ok(values)
}
