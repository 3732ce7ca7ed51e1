//! The DataFusion operator through which all work on cells is done, on one machine or on many.
//!
//! Its input has a row for each [`Assignment`]: mostly a unit, which is a plate or the plates that
//! share row groups. A unit's features are cut into blocks, which run on all threads and come back in order.

mod assignment;
mod block;
mod budget;
mod dispatch;
mod field_check;
mod imaging;
mod job;
mod pooled;
mod probes;
pub mod remote;
mod scales;
mod unit;
mod work;
mod writing;

use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, BinaryArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

pub(crate) use self::assignment::{Assignment, Outcome};
pub(crate) use self::dispatch::carry_out;
pub(crate) use self::job::{Job, OpenScreen, PooledFits};
pub(crate) use self::probes::Probes;
use self::remote::{Ordered, from_bytes, to_bytes};
pub(crate) use self::scales::fit_scales;
pub(crate) use self::work::Work;
pub(crate) use self::writing::write_group;
use crate::error::to_datafusion;
use crate::tables::{batch, required};

#[derive(Clone, Debug)]
pub(crate) struct ScreenExec {
    job: JobSource,
    work: Work,
    assignments: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

#[derive(Clone, Debug)]
enum JobSource {
    Open(Arc<Job>),
    /// It came from another process, and is opened when it is first executed.
    Ordered(Ordered),
}

impl ScreenExec {
    /// The assignments are dealt out among at most `partitions`.
    pub fn new(job: Arc<Job>, work: Work, assignments: &[Assignment], partitions: usize) -> Result<Self> {
        let partitions = partitions.min(assignments.len()).max(1);
        let rows = |partition: usize| {
            let own: Vec<Vec<u8>> =
                assignments.iter().skip(partition).step_by(partitions).map(to_bytes).try_collect()?;
            Ok(vec![batch([required("assignment", BinaryArray::from_iter_values(own))])?])
        };
        let rows: Vec<Vec<RecordBatch>> = (0..partitions).map(rows).try_collect().map_err(to_datafusion)?;
        let schema = work.schema(&job).map_err(to_datafusion)?;
        Ok(Self::above(
            MemorySourceConfig::try_new_exec(&rows, rows[0][0].schema(), None)?,
            JobSource::Open(job),
            work,
            schema,
        ))
    }

    fn above(assignments: Arc<dyn ExecutionPlan>, job: JobSource, work: Work, schema: SchemaRef) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(assignments.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { job, work, assignments, properties: Arc::new(properties) }
    }
}

impl DisplayAs for ScreenExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "ScreenExec: {}", self.work)
    }
}

impl ExecutionPlan for ScreenExec {
    fn name(&self) -> &str {
        "ScreenExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.assignments]
    }

    /// Every partition holds a unit in memory, and the blocks of one already use all threads.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let assignments = children.into_iter().exactly_one();
        let assignments = assignments.map_err(|error| to_datafusion(crate::Error::internal(error)))?;
        Ok(Arc::new(Self::above(assignments, self.job.clone(), self.work.clone(), self.schema())))
    }

    /// What to do comes from the input, since Ballista renumbers partitions.
    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let assignments = self.assignments.execute(partition, context.clone())?.map_ok(|rows| {
            let assignments = rows.column(0).as_binary::<i32>().iter().flatten().map(from_bytes::<Assignment>);
            stream::iter(assignments.collect_vec()).map_err(to_datafusion)
        });
        let (source, work) = (self.job.clone(), self.work.clone());
        let rows = assignments.try_flatten().map_ok(move |assignment| {
            let (source, work, context) = (source.clone(), work.clone(), context.clone());
            let rows = async move {
                let job = match source {
                    JobSource::Open(job) => job,
                    JobSource::Ordered(ordered) => match ordered.open(&work, &assignment).await {
                        Ok(job) => job,
                        Err(error) => return work.failure(error),
                    },
                };
                work.execute(job, assignment, context).await
            };
            stream::once(rows).try_flatten().map_err(to_datafusion).boxed()
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.try_flatten())))
    }
}
