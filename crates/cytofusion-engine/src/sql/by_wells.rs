//! Queries on cells, carried out well by well.
//!
//! A well's plate, name and plate-map columns are the same for all its cells, and so is whatever is computed from them
//! or joined to them. That work is done once for each well, while the plan is made. What is left for the cells is a
//! [`Flow`]: some columns to read, and steps on them. Aggregates then take a well's cells as one slice.
//!
//! A node that cannot be part of a flow stays DataFusion's, with a scan of the flow as its input.

mod aggregate;
mod flow;
mod grouping;
mod join;
mod kernels;
mod lookup;
mod node;
mod planner;
mod reading;
mod scan;
mod summary;

use std::sync::Arc;

use cytofusion_core::Cancellation;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;
use futures::future::BoxFuture;

use self::flow::Flow;
use self::node::Node;
use self::planner::Planner;
use super::cells::table_of;
use super::distribution::OnCluster;
use super::stopping::stoppable_plan;

/// The physical plan of an optimised `plan`. The parts that are about wells are carried out at once, in `context`.
pub async fn physical_plan(
    plan: LogicalPlan,
    state: &SessionState,
    context: &Arc<TaskContext>,
    cancellation: Cancellation,
) -> Result<Arc<dyn ExecutionPlan>> {
    let planner = Planner { state, context, cancellation: &cancellation };
    let is_local = state.config().get_extension::<OnCluster>().is_none();
    let plan = if is_local { planner.rewrite(plan).await?.into_plan(&planner)? } else { plan };
    stoppable_plan(plan, state, cancellation).await
}

impl Planner<'_> {
    fn rewrite(&self, plan: LogicalPlan) -> BoxFuture<'_, Result<Node>> {
        async move {
            let is_carried_out = !matches!(plan, LogicalPlan::Explain(_) | LogicalPlan::RecursiveQuery(_));
            if !is_carried_out || !plan.exists(|node| Ok(table_of(node).is_some()))? {
                return Ok(plan.into());
            }
            let plan = self.with_subqueries_answered(plan).await?;
            let mut inputs = Vec::new();
            for input in plan.inputs() {
                inputs.push(self.rewrite(input.clone()).await?);
            }

            let below = inputs.first().and_then(|input| input.flow.clone());
            let flow = match (&plan, below) {
                (LogicalPlan::TableScan(scan), _) => Flow::of_scan(&plan, scan)?,
                (LogicalPlan::SubqueryAlias(_), below) => below,
                (LogicalPlan::Projection(node), Some(flow)) => flow.project(&node.expr, node.input.schema(), self).ok(),
                (LogicalPlan::Filter(node), Some(flow)) => flow.filter(&node.predicate, node.input.schema(), self).ok(),
                (LogicalPlan::Join(node), _) => join::to_wells(node, &inputs, self).await?,
                (_, Some(flow)) => match self.end(flow, &plan)? {
                    Some(plan) => return Ok(plan.into()),
                    None => None,
                },
                _ => None,
            };
            if flow.is_some() {
                return Ok(Node { plan, flow });
            }
            let mut inputs = inputs.into_iter().map(|input| input.into_plan(self));
            Ok(plan.map_children(|input| inputs.next().unwrap_or(Ok(input)).map(Transformed::yes))?.data.into())
        }
        .boxed()
    }

    /// A quicker plan for a `node` that takes the rows of `flow`, if there is one.
    fn end(&self, flow: Flow, node: &LogicalPlan) -> Result<Option<LogicalPlan>> {
        match node {
            LogicalPlan::Aggregate(groups) => grouping::aggregate(flow, groups, node, self),
            LogicalPlan::Sort(order) => lookup::sort(flow, order, self),
            _ => Ok(None),
        }
    }

    /// Replaces each subquery of one value by that value, so that a flow can use it.
    async fn with_subqueries_answered(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut subqueries = Vec::new();
        plan.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::ScalarSubquery(query) = part
                    && query.outer_ref_columns.is_empty()
                    && !subqueries.contains(query)
                {
                    subqueries.push(query.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        let mut answers = Vec::new();
        for query in subqueries {
            let inner = self.rewrite(LogicalPlan::clone(&query.subquery)).await?.into_plan(self)?;
            let Some(rows) = self.rows_of(inner, 1).await? else { continue };
            let value = match rows.num_rows() {
                0 => ScalarValue::try_new_null(rows.column(0).data_type()),
                _ => ScalarValue::try_from_array(rows.column(0), 0),
            };
            answers.push((Expr::ScalarSubquery(query), lit(value?)));
        }
        if answers.is_empty() {
            return Ok(plan);
        }
        let names = NamePreserver::new(&plan);
        let answer = |part: Expr| {
            let known = answers.iter().find(|(query, _)| *query == part);
            Ok(known.map_or(Transformed::no(part), |(_, value)| Transformed::yes(value.clone())))
        };
        let in_expression = |expr: Expr| {
            let name = names.save(&expr);
            Ok(expr.transform_down(answer)?.update_data(|expr| name.restore(expr)))
        };
        Ok(plan.map_expressions(in_expression)?.data)
    }
}
