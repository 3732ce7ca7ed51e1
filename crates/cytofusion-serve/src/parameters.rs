//! The types of a statement's parameters, which must be known before their values.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{self, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, Expr, Statement, Value, visit_expressions_mut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use pgwire::api::Type;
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

/// The type that each parameter is cast to, compared with or used as, where the plan shows it.
pub(crate) fn types(plan: &LogicalPlan) -> datafusion::error::Result<Vec<Option<DataType>>> {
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
    Ok((1..=count).map(|number| types.remove(&format!("${number}")).flatten()).collect())
}
