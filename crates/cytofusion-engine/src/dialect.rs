//! PostgreSQL's answers, where DataFusion would silently give others.
//!
//! Each difference is mended at the first stage that knows enough: `syntax` in the text's tree, `operators` as the
//! operands get their types, and `numbers`, `time_zones` and `wells` in the whole plan.

mod formats;
mod kernels;
mod names;
mod numbers;
mod operators;
mod syntax;
mod time_zones;
mod wells;

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{Analyzer, AnalyzerRule};

pub(crate) use self::syntax::{dialect_for, mend_statement, mend_syntax};
pub use self::time_zones::{in_time_zone, named_zone};

/// Adds the dialect to a session that has DataFusion's own features already.
pub(crate) fn install(mut session: SessionStateBuilder) -> SessionStateBuilder {
    session.expr_planners().get_or_insert_default().insert(0, Arc::new(operators::Operators));
    session.scalar_functions().get_or_insert_default().extend(kernels::all());
    // The casts that DataFusion adds itself are not the user's, so ours come first.
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(Mending));
    session.with_analyzer_rules(rules)
}

/// Mends one node of an expression, whose columns come from `inputs`.
pub(crate) fn mend_expression(expr: Expr, schema: &DFSchema, inputs: &[LogicalPlan]) -> Result<Transformed<Expr>> {
    let mended = numbers::mend(expr, schema, inputs)?.data;
    Ok(Transformed::yes(wells::respell(time_zones::mend(mended, schema).data).data))
}

#[derive(Debug)]
struct Mending;

impl AnalyzerRule for Mending {
    fn name(&self) -> &str {
        "postgres_answers"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mend_node = |node: LogicalPlan| {
            let inputs: Vec<LogicalPlan> = node.inputs().into_iter().cloned().collect();
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let mend = |expr: Expr| mend_expression(expr, &schema, &inputs);
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform_up(mend)?.update_data(|expr| name.restore(expr)))
            })?
            .map_data(LogicalPlan::recompute_schema)
        };
        Ok(plan.transform_up_with_subqueries(mend_node)?.data)
    }
}
