//! Which parts of a query a cluster carries out.
//!
//! Ballista runs each partition of an operator in a process of its own. That is wrong for any operator whose
//! partitions share state, as those of most outer and anti joins do. So only operators that are known to be safe are
//! sent, and the client does the rest on their rows.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::provider_as_source;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, TableSource};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryFutureExt, TryStreamExt, stream};

use crate::context::Cluster;
use crate::error::to_datafusion;
use crate::operator::{CellScanExec, TaskExec};

/// A marker in a session's settings, which shows that the session's plans are for a cluster.
pub(super) struct OnCluster;

/// Replaces each largest part of an optimised `plan` that the cluster can do by a table of that part's rows.
pub(super) async fn distribute(
    plan: LogicalPlan,
    state: &SessionState,
    cluster: &Arc<dyn Cluster>,
    is_whole: bool,
) -> Result<LogicalPlan> {
    if !plan.exists(|node| Ok(!is_safe(node, is_whole)))? {
        let physical = state.query_planner().create_physical_plan(&plan, state).await?;
        if physical.exists(reads_files)? && !physical.exists(is_bound_to_the_client)? {
            let schema = plan.schema().inner().clone();
            let rows = RemoteRows { schema: schema.clone(), plan: physical, cluster: cluster.clone() };
            let table = provider_as_source(Arc::new(StreamingTable::try_new(schema, vec![Arc::new(rows)])?));
            return Ok(as_table(&plan, table));
        }
    }
    let mut inputs = Vec::new();
    for input in plan.inputs().into_iter().filter(|_| !matches!(plan, LogicalPlan::Explain(_))) {
        inputs.push(Box::pin(distribute(input.clone(), state, cluster, false)).await?);
    }
    let mut inputs = inputs.into_iter();
    Ok(plan.map_children(|input| Ok(Transformed::yes(inputs.next().unwrap_or(input))))?.data)
}

/// A scan of `source` that has the columns of `plan`, qualified as they are there.
fn as_table(plan: &LogicalPlan, source: Arc<dyn TableSource>) -> LogicalPlan {
    let table_name = "rows".into();
    let projected_schema = plan.schema().clone();
    let (filters, statistics_requests) = Default::default();
    LogicalPlan::TableScan(TableScan {
        table_name,
        source,
        projection: None,
        projected_schema,
        filters,
        fetch: None,
        statistics_requests,
    })
}

/// Whether the cluster may carry out `node`. The client does not keep the order of the rows that it gets, so only a
/// whole query may sort on the cluster.
fn is_safe(node: &LogicalPlan, is_whole: bool) -> bool {
    let has_subquery =
        node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop)).is_ok_and(|walk| walk == TreeNodeRecursion::Stop);
    match node {
        _ if has_subquery => false,
        LogicalPlan::TableScan(_)
        | LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_) => true,
        // Grouping sets need the rule `padded_rows`, whose plans Ballista does not finish.
        LogicalPlan::Aggregate(groups) => !groups.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))),
        LogicalPlan::Join(join) => join.join_type == JoinType::Inner && !join.on.is_empty(),
        LogicalPlan::Sort(_) | LogicalPlan::Limit(_) => is_whole,
        _ => false,
    }
}

fn reads_files(node: &Arc<dyn ExecutionPlan>) -> Result<bool> {
    let source = node.downcast_ref::<DataSourceExec>();
    let reads_results = source.is_some_and(|source| source.data_source().is::<FileScanConfig>());
    Ok(reads_results || node.is::<CellScanExec>() || node.is::<TaskExec>())
}

/// Whether a node makes rows that no executor could, as `generate_series` and the catalogue do.
fn is_bound_to_the_client(node: &Arc<dyn ExecutionPlan>) -> Result<bool> {
    Ok(node.children().is_empty() && !node.is::<DataSourceExec>() && !node.is::<EmptyExec>())
}

#[derive(Debug)]
struct RemoteRows {
    schema: SchemaRef,
    plan: Arc<dyn ExecutionPlan>,
    cluster: Arc<dyn Cluster>,
}

impl PartitionStream for RemoteRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let cluster = self.cluster.clone();
        let plan = self.plan.clone();
        let schema = self.schema.clone();
        let rows = stream::once(async move { cluster.execute(plan).map_err(to_datafusion).await }).try_flatten();
        // The physical plan may name its columns otherwise, and know better which can be NULL.
        let renamed = rows.and_then(move |rows| {
            let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
            std::future::ready(
                RecordBatch::try_new_with_options(schema.clone(), rows.columns().into(), &options).map_err(Into::into),
            )
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), renamed))
    }
}
