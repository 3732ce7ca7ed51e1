//! The rows of an answer, a batch at a time.

use std::sync::{Arc, mpsc};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use cytofusion_analysis::profiles::ProfileRows;
use cytofusion_core::{Cancellation, Error, Resources, Result};
use cytofusion_engine::from_datafusion;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;
use itertools::Itertools;
use tokio::sync::Semaphore;

/// The rows of a query, as an iterator of Arrow batches. They are made as they are taken, so an answer need not
/// fit in memory. Dropping them stops the query.
pub struct Rows {
    schema: SchemaRef,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

/// A query that runs two batches ahead of its reader.
struct RunningQuery {
    /// `Ok(None)` marks the end, so that a task that dies cannot pass for a short answer.
    receiver: mpsc::Receiver<Result<Option<RecordBatch>>>,
    /// A permit for each batch that the task may still send. The channel itself is the standard library's unbounded
    /// one, on which any thread may wait.
    room: Arc<Semaphore>,
    has_ended: bool,
    _stop: Box<dyn Send>,
    _task: SpawnedTask<()>,
    _threads: Resources,
}

impl Rows {
    pub(crate) fn streamed(
        mut stream: SendableRecordBatchStream,
        cancellation: Cancellation,
        resources: &Resources,
    ) -> Self {
        let schema = stream.schema();
        let stop = Box::new(cancellation.on_drop());
        let (sender, receiver) = mpsc::channel();
        let room = Arc::new(Semaphore::new(2));
        let turns = room.clone();
        let _entered = resources.runtime().enter();
        let task = SpawnedTask::spawn(async move {
            while let Ok(turn) = turns.acquire().await {
                turn.forget();
                let next = stream.try_next();
                let next = cancellation
                    .guard(async { next.await.map_err(|error| from_datafusion("the query failed", error)) })
                    .await;
                let is_last = !matches!(next, Ok(Some(_)));
                if sender.send(next).is_err() || is_last {
                    return;
                }
            }
        });
        let query =
            RunningQuery { receiver, room, has_ended: false, _stop: stop, _task: task, _threads: resources.clone() };
        Self { schema, batches: Box::new(query) }
    }

    /// Rows that another reader makes. Each batch must have the columns of `schema`.
    pub fn new(schema: SchemaRef, batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self { schema, batches: Box::new(batches) }
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// All the rows, as one batch in memory.
    pub fn into_batch(self) -> Result<RecordBatch> {
        let batches: Vec<RecordBatch> = self.batches.try_collect()?;
        Ok(concat_batches(&self.schema, &batches)?)
    }
}

impl From<RecordBatch> for Rows {
    fn from(rows: RecordBatch) -> Self {
        Self { schema: rows.schema(), batches: Box::new(std::iter::once(Ok(rows))) }
    }
}

impl From<ProfileRows> for Rows {
    fn from(rows: ProfileRows) -> Self {
        Self { schema: rows.schema(), batches: Box::new(rows) }
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next()
    }
}

impl Iterator for RunningQuery {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let next = self.receiver.recv().unwrap_or_else(|_| Err(Error::internal("the query stopped before its end")));
        self.room.add_permits(1);
        self.has_ended = !matches!(next, Ok(Some(_)));
        next.transpose()
    }
}
