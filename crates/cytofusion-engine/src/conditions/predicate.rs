//! The SQL in settings, such as the conditions of `--controls` and `--where`.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::prep_null_mask_filter;
use arrow::datatypes::{DataType, Schema};
use cytofusion_core::{Error, Result};
use cytofusion_io::find_name;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::Expr as LogicalExpr;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::sql::sqlparser::ast::{Expr, ExprWithAlias, Ident, visit_expressions, visit_expressions_mut};

use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use itertools::Itertools;

use crate::datafusion_setup::plain_context;
use crate::dialect::{mend_expression, mend_syntax, tokens};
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
            let (tokens, dialect) = tokens(sql)?;
            let mut parser = Parser::new(dialect).with_tokens_with_locations(tokens);
            let expr = parser.parse_expr()?;
            parser.expect_token(&Token::EOF).map(|_| expr)
        };
        match parse() {
            Ok(mut expr) => mend_syntax(&mut expr).map(|()| Self { label, flag, expr }),
            Err(cause) => Err(not_a_condition(flag, &label, cause)),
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

    /// Finds the expression's columns, in any letter case, in `schema`, which messages call `table`. Returns their
    /// places, and the expression as DataFusion plans it.
    pub fn resolve(&self, schema: &Schema, table: &str) -> Result<(Vec<usize>, LogicalExpr)> {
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
            ControlFlow::Continue(())
        });
        if let ControlFlow::Break(name) = unknown {
            return Err(unknown_name(self.flag, &name, table, known()));
        }

        let columns = columns.into_iter().unique().collect_vec();
        let plan = || {
            let names = DFSchema::try_from(schema.project(&columns)?)?;
            let logical = plain_context(1)
                .state()
                .create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, &names)?;
            let logical = mend_expression(logical, &names)?;
            if logical.is_volatile() {
                return Err(DataFusionError::Plan("it would give other values each time".into()));
            }
            Ok(logical)
        };
        let logical = plan().map_err(|error| self.refuse(&error))?;
        Ok((columns, logical))
    }

    /// Makes a condition ready to be evaluated on the rows of `schema`.
    pub fn bind(&self, schema: &Schema, table: &str) -> Result<BoundPredicate> {
        self.bind_resolved(self.resolve(schema, table)?.1, schema)
    }

    /// Like `bind`, for a `logical` expression that [`Self::resolve`] gave, or that was made from such an expression.
    pub fn bind_resolved(&self, logical: LogicalExpr, schema: &Schema) -> Result<BoundPredicate> {
        let mut columns = Vec::new();
        let _ = logical.apply(|part| {
            columns.extend(part.try_as_col().and_then(|column| schema.index_of(&column.name).ok()));
            Ok(TreeNodeRecursion::Continue)
        });
        let columns = columns.into_iter().unique().collect_vec();
        let plan = || {
            let read = schema.project(&columns)?;
            let physical =
                plain_context(1).state().create_physical_expr(logical, &DFSchema::try_from(read.clone())?)?;
            match physical.data_type(&read)? {
                DataType::Boolean => Ok(physical),
                other => Err(DataFusionError::Plan(format!("it gives {other}, and not true or false"))),
            }
        };
        let expr = plan().map_err(|error| self.refuse(&error))?;
        Ok(BoundPredicate { columns, label: self.label.clone(), expr })
    }

    pub fn refuse(&self, error: &DataFusionError) -> Error {
        not_a_condition(self.flag, &self.label, error.find_root().message())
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

fn not_a_condition(flag: &str, label: &str, cause: impl Display) -> Error {
    Error::usage(format!("{label} is not a SQL {}", if flag == "--derive" { "number" } else { "condition" }))
        .detail(cause)
        .detail("text goes in single quotes, and a name with spaces in double: compound = 'DMSO' AND \"dose (uM)\" = 0")
}
