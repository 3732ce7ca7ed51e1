//! `TaskExec`, which carries out assignments.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::{BinaryArray, RecordBatch};
use cytofusion_core::{Error, Result};
use cytofusion_store::tables::{WellTable, batch, plain_text, required};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::assignment::{Assignment, TaskOutcome};
use super::block::FeatureBlock;
use super::classify::classify_unit;
use super::exec::{BatchStream, ItemWork, ListExec};
use super::executor::Opened;
use super::job::Job;
use super::pooled::{fit_all_pooled, fit_pooled};
use super::scope::TaskScope;
use super::spec::JobSpec;
use super::unit::Unit;
use super::writing::write_unit;
use crate::remote::wire::to_bytes;

pub(crate) type TaskExec = ListExec<Task>;

/// One kind of work, on the assignments of one job.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub job: Opened<Arc<Job>, JobSpec>,
    pub work: Work,
}

/// What is done with an assignment. Every kind but `Rows` gives one row, which holds the assignment's [`TaskOutcome`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Gives a unit's rows of one table, and fails on a plate that cannot be read.
    Rows(WellTable),
    /// Fits some features to controls that are pooled over plates.
    Fit,
    /// Bins a unit, and puts its tables in the content store.
    Bin,
    /// Counts a unit's cells of each class.
    Classify,
}

impl Work {
    /// What the progress bar and an executor's log call this work.
    pub fn activity(self) -> &'static str {
        match self {
            Self::Rows(table) => table.name(),
            Self::Fit => "reading the pooled controls",
            Self::Bin => "binning",
            Self::Classify => "classifying",
        }
    }
}

impl Task {
    /// The operator that does `work` on `assignments`, in at most `partitions`.
    pub fn plan(job: &Arc<Job>, work: Work, assignments: &[Assignment], partitions: usize) -> Result<Arc<TaskExec>> {
        let schema = match work {
            Work::Rows(table) => table.schema()?,
            _ => outcome_row(&Ok(TaskOutcome::default()))?.schema(),
        };
        TaskExec::new(Self { job: Opened::Here(job.clone()), work }, schema, assignments, partitions).map(Arc::new)
    }

    async fn open(&self, assignment: &Assignment) -> Result<Arc<Job>> {
        match &self.job {
            Opened::Here(job) => Ok(job.clone()),
            Opened::Sent(spec, executor) => {
                executor.log(format!("{self}: {assignment}"));
                executor.job(spec).await
            }
        }
    }

    async fn outcome(&self, assignment: Assignment, scope: &TaskScope) -> Result<TaskOutcome> {
        let job = self.open(&assignment).await?;
        let (plates, mut outcome) = assignment.find_plates(&job.design);
        match self.work {
            Work::Fit => fit_pooled(&job, &plates, &assignment, &mut outcome, scope).await?,
            Work::Bin => write_unit(&job, plates, assignment, &mut outcome, scope).await?,
            Work::Classify => classify_unit(&job, plates, &mut outcome).await?,
            Work::Rows(_) => return Err(Error::internal("rows have no outcome")),
        }
        // A read that was cancelled is no fault of its plate.
        job.resources.cancellation.check().map(|()| outcome)
    }

    async fn rows(&self, table: WellTable, assignment: Assignment, scope: &TaskScope) -> Result<BatchStream> {
        let job = self.open(&assignment).await?;
        let (plates, outcome) = assignment.find_plates(&job.design);
        outcome.require_no_fault()?;
        job.pooled.get_or_try_init(|| fit_all_pooled(&job, scope)).await?;
        let to_rows = move |block: FeatureBlock| {
            block.plates.iter().map(|tables| plain_text(&tables[table as usize])).collect_vec()
        };
        let features = (0..job.features.len()).collect();
        let unit = Unit::open(job.clone(), plates, 0..job.features.len(), Vec::new(), scope).await??;
        let blocks =
            unit.map_blocks(features, move |unit, features| unit.analyse(features, |_, _, _| Ok(())).map(to_rows));
        Ok(blocks.map(|batches| batches?.map(stream::iter)).try_flatten().boxed())
    }
}

impl ItemWork for Task {
    const OPERATOR: &'static str = "TaskExec";

    type Item = Assignment;

    async fn execute(self, assignment: Assignment, scope: TaskScope) -> Result<BatchStream> {
        match self.work {
            Work::Rows(table) => self.rows(table, assignment, &scope).await,
            // An error goes in the row, so that it keeps its kind and its words on the way from an executor.
            _ => Ok(stream::iter([outcome_row(&self.outcome(assignment, &scope).await)]).boxed()),
        }
    }
}

impl Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.work.activity())
    }
}

fn outcome_row(outcome: &Result<TaskOutcome>) -> Result<RecordBatch> {
    batch([required("outcome", BinaryArray::from_iter_values([to_bytes(outcome)?]))])
}
