//! The differences that show in a statement's text.

use std::ops::ControlFlow;

use cytofusion_core::{Error, Result};
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CharacterLength, DataType, ExactNumberInfo, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
    UnaryOperator, Value, VisitMut, visit_expressions_mut,
};

use itertools::Itertools;

use super::formats::time_format;
use super::names::NameTwins;
use super::operators::{AT_TIME_ZONE, CUT_TO};
use super::parsing::regroup;
use super::patterns::similar_to;

pub(crate) fn mend_statement(statement: &mut Statement) -> Result<()> {
    match statement {
        Statement::Statement(statement) => mend_syntax(statement),
        Statement::Explain(explain) => mend_statement(&mut explain.statement),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => mend_syntax(query),
            CopyToSource::Relation(_) => Ok(()),
        },
        _ => Ok(()),
    }
}

pub(crate) fn mend_syntax(tree: &mut impl VisitMut) -> Result<()> {
    let _ = tree.visit(&mut NameTwins);
    let visit = visit_expressions_mut(tree, |expr| mend(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue));
    visit.break_value().map_or(Ok(()), Err)
}

fn mend(expr: &mut Expr) -> Result<()> {
    let custom = |left: &Expr, operator: &str, right: Expr| Expr::BinaryOp {
        left: Box::new(left.clone()),
        op: BinaryOperator::Custom(operator.into()),
        right: Box::new(right),
    };
    regroup(expr);
    match expr {
        Expr::SimilarTo { negated, expr: text, pattern, escape_char } => {
            let op = if *negated { BinaryOperator::PGRegexNotMatch } else { BinaryOperator::PGRegexMatch };
            let regex = as_regex(pattern, escape_char.as_ref().map(|escape| &escape.value))?;
            *expr = Expr::BinaryOp {
                left: text.clone(),
                op,
                right: Box::new(Expr::value(Value::SingleQuotedString(regex))),
            };
        }
        // In PostgreSQL, -2 ^ 2 is 4.
        Expr::UnaryOp { op: UnaryOperator::Minus, expr: power } if is_power(power) => {
            negate_base(power);
            *expr = Expr::clone(power);
        }
        Expr::AtTimeZone { timestamp, time_zone } => *expr = custom(timestamp, AT_TIME_ZONE, Expr::clone(time_zone)),
        Expr::Cast { data_type, .. } => match data_type {
            DataType::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..)) => {
                *data_type = DataType::DoublePrecision
            }
            DataType::Varchar(Some(CharacterLength::IntegerLength { length, .. }))
            | DataType::Char(Some(CharacterLength::IntegerLength { length, .. })) => {
                let length = Expr::value(Value::Number(length.to_string(), false));
                *expr = custom(expr, CUT_TO, length);
            }
            _ => {}
        },
        Expr::Function(function) => {
            let name = function.name.to_string().to_lowercase();
            if ["to_char", "to_date", "to_timestamp"].contains(&name.as_str())
                && let FunctionArguments::List(list) = &mut function.args
                && let [_, FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(format)))] = &mut list.args[..]
                && let Value::SingleQuotedString(format) = &mut format.value
                && !format.contains('%')
            {
                *format = time_format(format).map_err(|unknown| {
                    Error::usage(format!("{name} does not know {unknown} in '{format}'")).detail(
                        "it formats times, as in 'YYYY-MM-DD HH24:MI' or '%Y-%m-%d %H:%M'; round numbers with round",
                    )
                })?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn as_regex(pattern: &Expr, escape: Option<&Value>) -> Result<String> {
    let refuse = |cause: &str| {
        Error::usage(format!("SIMILAR TO cannot use {pattern}"))
            .detail(cause)
            .detail("use LIKE, or ~ with a regular expression")
    };
    let text_of = |value: &Value| value.clone().into_string();
    let text = if let Expr::Value(value) = pattern { text_of(&value.value) } else { None };
    let text = text.ok_or_else(|| refuse("its pattern must be a text in quotes"))?;
    let escape = escape.map_or(Some("\\".into()), text_of).and_then(|escape| escape.chars().at_most_one().ok());
    similar_to(&text, escape.ok_or_else(|| refuse("its ESCAPE must be one character"))?).map_err(refuse)
}

fn is_power(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryOp { op: BinaryOperator::PGExp, .. })
}

fn negate_base(expr: &mut Expr) {
    match expr {
        Expr::BinaryOp { left, op: BinaryOperator::PGExp, .. } => negate_base(left),
        _ => *expr = Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(expr.clone()) },
    }
}
