//! The SQL conditions of `--controls` and `--where`.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use cytofusion_core::{Error, Result, Well};
use cytofusion_io::find_name;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::DataFusionError;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::sql::sqlparser::ast::{Expr, ExprWithAlias, Ident, Value, visit_expressions, visit_expressions_mut};

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use itertools::Itertools;

use crate::datafusion_setup::plain_context;
use crate::dialect::{dialect_for, mend_numbers, mend_syntax};
use crate::error::unknown_name;

#[derive(Clone, Debug)]
pub(crate) struct Predicate {
    /// The flag and its text, for messages.
    pub label: String,
    flag: &'static str,
    expr: Expr,
}

/// A predicate whose names have been found in a table.
#[derive(Debug)]
pub(crate) struct BoundPredicate {
    /// The table's columns that the predicate reads, in the order that [`Self::evaluate`] takes them.
    pub columns: Vec<usize>,
    label: String,
    expr: Arc<dyn PhysicalExpr>,
}

impl Predicate {
    pub fn parse(flag: &'static str, sql: &str) -> Result<Self> {
        let label = format!("{flag} \"{sql}\"");
        let parse = || {
            let mut parser = Parser::new(dialect_for(sql)).try_with_sql(sql)?;
            let expr = parser.parse_expr()?;
            parser.expect_token(&Token::EOF).map(|_| expr)
        };
        match parse() {
            Ok(mut expr) => mend_syntax(&mut expr).map(|()| Self { label, flag, expr }),
            Err(cause) => Err(not_a_condition(&label, cause)),
        }
    }

    /// The columns that the predicate names, as the user spelled them.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        let _ = visit_expressions(&self.expr, |expr| {
            if let Expr::Identifier(name) = expr {
                names.push(name.value.clone());
            }
            ControlFlow::<()>::Continue(())
        });
        names
    }

    /// Finds the predicate's columns, in any letter case, in `schema`, which messages call `table`.
    pub fn bind(&self, schema: &Schema, table: &str) -> Result<BoundPredicate> {
        let known = || schema.fields().iter().map(|field| field.name().as_str());
        let mut columns = Vec::new();
        let mut expr = self.expr.clone();
        let unknown = visit_expressions_mut(&mut expr, |expr| {
            if let Expr::Identifier(name) = expr {
                let Some(column) = find_name(known(), &name.value) else {
                    return ControlFlow::Break(name.value.clone());
                };
                *name = Ident::with_quote('"', schema.field(column).name());
                columns.push(column);
            }
            respell_wells(expr);
            ControlFlow::Continue(())
        });
        if let ControlFlow::Break(name) = unknown {
            return Err(unknown_name(self.flag, &name, table, known()));
        }

        let columns = columns.into_iter().unique().collect_vec();
        let plan = || {
            let read: SchemaRef = Arc::new(schema.project(&columns)?);
            let names = DFSchema::try_from(read.clone())?;
            let state = plain_context(1).state();
            let logical = state.create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, &names)?;
            let logical = logical.transform_up(|expr| mend_numbers(expr, &names, &[]))?.data;
            if logical.is_volatile() {
                return Err(DataFusionError::Plan("it would pick other rows each time".into()));
            }
            let physical = state.create_physical_expr(logical, &names)?;
            match physical.data_type(&read)? {
                DataType::Boolean => Ok(physical),
                other => Err(DataFusionError::Plan(format!("it gives {other}, and not true or false"))),
            }
        };
        let expr = plan().map_err(|error| not_a_condition(&self.label, error.find_root().message()))?;
        Ok(BoundPredicate { columns, label: self.label.clone(), expr })
    }
}

impl BoundPredicate {
    /// Whether each row meets the predicate. NULL counts as false.
    pub fn evaluate(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let values =
            self.expr.evaluate(rows).and_then(|values| values.into_array(rows.num_rows())).map_err(|error| {
                Error::usage(format!("cannot apply {}", self.label))
                    .detail(error.find_root().message())
                    .detail("compare text with text in single quotes, and numbers with numbers")
            })?;
        let values = values.as_boolean();
        Ok(if values.nulls().is_some() { prep_null_mask_filter(values) } else { values.clone() })
    }
}

/// The column `well` says `A01`, and a condition may spell it as the plate map does.
fn respell_wells(comparison: &mut Expr) {
    let operands = match comparison {
        Expr::BinaryOp { left, right, .. } => vec![&mut **left, right],
        Expr::Between { expr, low, high, .. } => vec![&mut **expr, low, high],
        Expr::InList { expr, list, .. } => [&mut **expr].into_iter().chain(list).collect(),
        _ => return,
    };
    if !operands.iter().any(|operand| matches!(operand, Expr::Identifier(name) if name.value == "well")) {
        return;
    }
    for operand in operands {
        if let Expr::Value(literal) = operand
            && let Value::SingleQuotedString(text) = &mut literal.value
            && let Ok(well) = text.parse::<Well>()
        {
            *text = well.to_string();
        }
    }
}

fn not_a_condition(label: &str, cause: impl Display) -> Error {
    Error::usage(format!("{label} is not a SQL condition"))
        .detail(cause)
        .detail("text goes in single quotes, and a name with spaces in double: compound = 'DMSO' AND \"dose (uM)\" = 0")
}
