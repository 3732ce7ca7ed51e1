//! Having assignments carried out, here or on a cluster.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use cytofusion_core::{Error, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt, stream};

use super::assignment::{Assignment, TaskOutcome};
use super::job::Job;
use super::task::{Task, Work};
use crate::context::Cluster;
use crate::error::from_datafusion;
use crate::remote::wire::from_bytes;

/// The most assignments that a cluster is given at once, since each holds a connection.
const MAX_SUBMITTED: usize = 256;

/// Does `work` on each assignment, and merges the outcomes. A control group's fits are in the order of the assignments.
/// It blocks, and must not be called on a thread of the pool.
pub(crate) fn carry_out(
    job: &Arc<Job>,
    work: Work,
    assignments: &[Assignment],
    cluster: Option<&dyn Cluster>,
) -> Result<TaskOutcome> {
    let mut all = TaskOutcome::default();
    if assignments.is_empty() {
        return Ok(all);
    }
    let values = assignments.iter().map(|assignment| assignment.values(job)).sum();
    job.resources.progress.start(work.activity(), Some(values));
    let outcomes = job.resources.block_on(async || match cluster {
        None => locally(job, work, assignments).await,
        Some(cluster) => on_cluster(job, work, assignments, cluster).await,
    })?;
    for TaskOutcome { faults, fits, counts } in outcomes {
        all.faults.extend(faults);
        all.fits.extend(fits);
        all.counts.extend(counts);
    }
    Ok(all)
}

async fn locally(job: &Arc<Job>, work: Work, assignments: &[Assignment]) -> Result<Vec<TaskOutcome>> {
    let partitions = match work {
        Work::Fit => 1,
        Work::Classify => job.resources.threads() + 1,
        _ => job.budget.units,
    };
    let failed = |error| from_datafusion("the analysis failed", error);
    let pool = GreedyMemoryPool::new(job.resources.memory_limit.try_into().unwrap_or(usize::MAX));
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(pool)).build_arc().map_err(failed)?;
    let context = Arc::new(TaskContext::default().with_runtime(runtime));
    let rows = execute_stream(Task::plan(job, work, assignments, partitions)?, context).map_err(failed)?;
    rows.map(|row| outcome(&[row.map_err(failed)?])).try_collect().await
}

/// Submits each assignment alone, so that each is counted once, tried again alone, and seen to finish.
async fn on_cluster(
    job: &Arc<Job>,
    work: Work,
    assignments: &[Assignment],
    cluster: &dyn Cluster,
) -> Result<Vec<TaskOutcome>> {
    let submit = async |(index, assignment): (usize, &Assignment)| {
        let rows = cluster.collect(Task::plan(job, work, std::slice::from_ref(assignment), 1)?).await?;
        job.resources.progress.advance(assignment.values(job));
        Ok::<_, Error>((index, outcome(&rows)?))
    };
    let submitted = stream::iter(assignments.iter().enumerate().map(submit));
    let mut outcomes: Vec<_> = submitted.buffer_unordered(MAX_SUBMITTED).try_collect().await?;
    outcomes.sort_by_key(|(index, _)| *index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

fn outcome(batches: &[RecordBatch]) -> Result<TaskOutcome> {
    let mut rows = batches.iter().flat_map(|rows| rows.column(0).as_binary::<i32>().iter().flatten());
    match (rows.next(), rows.next()) {
        (Some(row), None) => from_bytes(row)?,
        _ => Err(Error::failed("a piece of work did not come back exactly once").detail("run again")),
    }
}
