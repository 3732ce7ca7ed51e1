//! What the rewriting of one query works with.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use cytofusion_core::Cancellation;
use datafusion::error::Result;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use crate::sql::stopping::stoppable_plan;

pub(super) struct Planner<'a> {
    pub state: &'a SessionState,
    pub context: &'a Arc<TaskContext>,
    pub cancellation: &'a Cancellation,
}

impl Planner<'_> {
    /// All the rows of `plan`, or `None` if they are more than `limit`.
    pub async fn rows_of(&self, plan: LogicalPlan, limit: usize) -> Result<Option<RecordBatch>> {
        let plan = stoppable_plan(plan, self.state, self.cancellation.clone()).await?;
        let (mut stream, mut batches, mut rows) = (execute_stream(plan, self.context.clone())?, Vec::new(), 0);
        while let Some(batch) = stream.try_next().await? {
            rows += batch.num_rows();
            if rows > limit {
                return Ok(None);
            }
            batches.push(batch);
        }
        Ok(Some(concat_batches(&stream.schema(), &batches)?))
    }

    pub fn partitions(&self) -> usize {
        self.state.config().target_partitions()
    }
}
