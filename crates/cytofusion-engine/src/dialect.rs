//! PostgreSQL's answers, where DataFusion would silently give others.
//!
//! Each difference is mended at the first stage that knows enough: `parsing` and `syntax` in the text's tree,
//! `operators` as the operands get their types, and `numbers`, `time_zones`, `wells`, `guards` and `ordering` in the
//! whole plan.

mod formats;
mod guards;
mod kernels;
mod names;
mod numbers;
mod operators;
mod ordering;
mod parsing;
mod patterns;
mod scope;
mod syntax;
mod time_zones;
mod wells;

use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{Analyzer, AnalyzerRule};

pub(crate) use self::parsing::tokens;
use self::scope::{Meaning, Scope};
pub(crate) use self::syntax::{mend_statement, mend_syntax};
pub(crate) use self::time_zones::in_time_zone;
pub use self::time_zones::named_zone;

/// Adds the dialect to a session that has DataFusion's own features already.
pub(crate) fn install(mut session: SessionStateBuilder) -> SessionStateBuilder {
    session.expr_planners().get_or_insert_default().insert(0, Arc::new(operators::Operators));
    session.scalar_functions().get_or_insert_default().extend(kernels::all());
    // Our rule comes first, so that it does not take the casts that DataFusion's rules add for the user's.
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(Mending));
    session.with_analyzer_rules(rules)
}

/// Mends an expression on one of the screen's tables, outside any query.
pub(crate) fn mend_expression(expr: Expr, table: &DFSchema) -> Result<Expr> {
    let scope = Scope::of_table(table);
    Ok(expr.transform_up(|part| mend_part(part, &scope))?.data)
}

fn mend_part(part: Expr, scope: &Scope) -> Result<Transformed<Expr>> {
    // Dividing a sum in the outer query may have made a double of one of its columns.
    if let Expr::OuterReferenceColumn(field, column) = &part
        && let Some((now, _)) = scope.outer_column(column).filter(|(now, _)| now.data_type() != field.data_type())
    {
        return Ok(Transformed::yes(Expr::OuterReferenceColumn(Field::clone(now).into(), column.clone())));
    }
    numbers::mend(part, scope)?
        .transform_data(|part| Ok(time_zones::mend(part, &scope.schema)))?
        .transform_data(|part| Ok(wells::respell(part, scope)))?
        .transform_data(|part| guards::mend_case(part, scope))?
        .transform_data(|part| Ok(ordering::mend_call(part, scope)))?
        .transform_data(guards::mend_filter)
}

#[derive(Debug)]
struct Mending;

impl AnalyzerRule for Mending {
    fn name(&self) -> &str {
        "postgres_answers"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(mend_plan(plan, None)?.0.data)
    }
}

/// Mends `plan`, which is a subquery if it has an `outer` scope. Also returns the meaning of each of its columns.
fn mend_plan(plan: LogicalPlan, outer: Option<&Scope>) -> Result<(Transformed<LogicalPlan>, Vec<Meaning>)> {
    let mut scope = Scope::within(outer);
    let is_query = !matches!(plan, LogicalPlan::Analyze(_) | LogicalPlan::Copy(_));
    let mut plan = plan.map_children(|input| {
        // The right side of a lateral join can name the columns of the left.
        let (input, columns) = mend_plan(input, Some(&scope))?;
        scope.add_input(&input.data, columns);
        if is_query { input.transform_data(|input| Ok(ordering::limit_offset(input))) } else { Ok(input) }
    })?;
    plan = plan.transform_data(|node| node.map_subqueries(|query| Ok(mend_plan(query, Some(&scope))?.0)))?;

    let names = NamePreserver::new(&plan.data);
    let mend = |expr: Expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(|part| mend_part(part, &scope))?.update_data(|expr| name.restore(expr)))
    };
    let mend_each =
        |expr: Expr| if matches!(expr, Expr::GroupingSet(_)) { expr.map_children(mend) } else { mend(expr) };
    plan = plan.transform_data(|node| node.map_expressions(mend_each))?;
    plan.data = ordering::mend_sort(plan.data, &scope);
    if plan.transformed {
        plan.data = plan.data.recompute_schema()?;
    }
    if let LogicalPlan::Subquery(query) = &mut plan.data {
        let retyped = |column: &Expr| mend_part(column.clone(), &scope).map(|column| column.data);
        query.outer_ref_columns = query.outer_ref_columns.iter().map(retyped).collect::<Result<_>>()?;
    }
    let columns = scope.columns_of(&plan.data);
    Ok((plan, columns))
}
