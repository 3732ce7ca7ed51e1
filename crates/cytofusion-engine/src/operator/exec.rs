//! What `CellScanExec` and `TaskExec` share: each works through a list of items.
//!
//! The list is their input, a row for each item, since Ballista runs a custom leaf whole in every task and
//! renumbers partitions.

use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use arrow::array::{AsArray, BinaryArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use cytofusion_core::{Error, Result};
use cytofusion_store::tables::{batch, required};
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::scope::TaskScope;
use crate::error::to_datafusion;
use crate::remote::wire::{from_bytes, to_bytes};

pub(crate) type BatchStream = BoxStream<'static, Result<RecordBatch>>;

/// What an operator does with each item of its list. `EXPLAIN` shows its `Display` form.
pub(crate) trait ItemWork: Clone + Debug + Display + Send + Sync + 'static {
    const OPERATOR: &'static str;

    type Item: Serialize + DeserializeOwned + Send;

    fn execute(self, item: Self::Item, scope: TaskScope) -> impl Future<Output = Result<BatchStream>> + Send;

    /// A second input, of which every item needs all the rows.
    fn input(&self) -> Option<&Arc<dyn ExecutionPlan>> {
        None
    }

    /// The same work on another [`Self::input`], with nothing left of an earlier execution.
    fn with_input(&self, _: Option<Arc<dyn ExecutionPlan>>) -> Self {
        self.clone()
    }

    fn expressions(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        Vec::new()
    }
}

#[derive(Debug)]
pub(crate) struct ListExec<W> {
    pub work: W,
    items: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl<W: ItemWork> ListExec<W> {
    /// An operator whose items are dealt out among at most `partitions`.
    pub fn new(work: W, schema: SchemaRef, items: &[W::Item], partitions: usize) -> Result<Self> {
        let partitions = partitions.min(items.len()).max(1);
        let rows = |partition: usize| {
            let own: Vec<Vec<u8>> = items.iter().skip(partition).step_by(partitions).map(to_bytes).try_collect()?;
            Ok::<_, Error>(vec![batch([required("item", BinaryArray::from_iter_values(own))])?])
        };
        let rows: Vec<Vec<RecordBatch>> = (0..partitions).map(rows).try_collect()?;
        let items = MemorySourceConfig::try_new_exec(&rows, rows[0][0].schema(), None).map_err(Error::internal)?;
        Ok(Self::above(items, work, schema))
    }

    /// An operator that takes its list from the plan `items`.
    pub fn above(items: Arc<dyn ExecutionPlan>, work: W, schema: SchemaRef) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(items.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { work, items, properties: Arc::new(properties), metrics: ExecutionPlanMetricsSet::new() }
    }
}

impl<W: ItemWork> DisplayAs for ListExec<W> {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", W::OPERATOR, self.work)
    }
}

impl<W: ItemWork> ExecutionPlan for ListExec<W> {
    fn name(&self) -> &str {
        W::OPERATOR
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        [&self.items].into_iter().chain(self.work.input()).collect()
    }

    /// The list has been dealt out already, and each further partition would hold more cells in memory.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.children().len()]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        self.work.expressions().into_iter().apply_until_stop(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let mut children = children.into_iter();
        let items = children.next().ok_or_else(|| to_datafusion(Error::internal("an operator has lost its list")))?;
        Ok(Arc::new(Self::above(items, self.work.with_input(children.next()), self.schema())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let work = self.work.clone();
        let scope = TaskScope::new(W::OPERATOR, &context, &self.metrics, partition);
        let items = self.items.execute(partition, context)?.map_ok(|rows| {
            let items = rows.column(0).as_binary::<i32>().iter().flatten().map(from_bytes::<W::Item>);
            stream::iter(items.collect_vec()).map_err(to_datafusion)
        });
        let start = move |item| {
            stream::once(work.clone().execute(item, scope.clone())).try_flatten().map_err(to_datafusion).boxed()
        };
        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let batches =
            items.try_flatten().map_ok(start).try_flatten().map_ok(move |batch| batch.record_output(&baseline));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
