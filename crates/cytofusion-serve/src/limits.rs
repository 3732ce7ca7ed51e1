//! What keeps one query from harming another: its own threads, a time limit, and a share of the memory.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cytofusion_core::STACK_BYTES;
use cytofusion_engine::sql::pool_bytes;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use pgwire::error::PgWireResult;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::refusal::refusal;

/// The memory for queries is cut into this many shares, of which a connection may take one.
const SHARES: usize = 3;

/// What a running query takes that no pool counts: its threads, its plan and the pages that it decodes.
const QUERY_BYTES: usize = 50_000_000;

pub(crate) struct Limits {
    pub time: Duration,
    bytes: usize,
    pool: Arc<GreedyMemoryPool>,
    /// A permit for each query that may run at once. Others wait, within their time limit.
    turns: Semaphore,
}

impl Limits {
    pub fn new(time: Duration, memory_limit: u64) -> Self {
        let bytes = pool_bytes(memory_limit);
        Self {
            time,
            bytes,
            pool: Arc::new(GreedyMemoryPool::new(bytes)),
            turns: Semaphore::new((bytes / QUERY_BYTES).clamp(2, 1 << 16)),
        }
    }

    pub fn share_of_memory(&self) -> Arc<dyn MemoryPool> {
        Arc::new(ConnectionMemory { own: FairSpillPool::new(self.bytes / SHARES), all: self.pool.clone() })
    }

    /// Does `work` on threads of its own, where it cannot hold up other queries even if it never yields,
    /// and where a panic ends nothing else. All its tasks stop when this future does.
    pub async fn isolated<T: Send + 'static>(
        &self,
        limit: Duration,
        work: impl Future<Output = PgWireResult<T>> + Send + 'static,
    ) -> PgWireResult<T> {
        struct Threads(Option<Runtime>);
        impl Drop for Threads {
            fn drop(&mut self) {
                self.0.take().into_iter().for_each(Runtime::shutdown_background);
            }
        }
        let stopped = |_| refusal("57014", format!("the query was stopped at the time limit of {limit:?}"));
        let since = Instant::now();
        let _turn = timeout(limit, self.turns.acquire()).await.map_err(stopped)?;
        let threads = tokio::runtime::Handle::current().metrics().num_workers();
        let runtime =
            Builder::new_multi_thread().worker_threads(threads).thread_stack_size(STACK_BYTES).enable_time().build()?;
        let task = runtime.spawn(work);
        let _threads = Threads(Some(runtime));
        let outcome = timeout(limit.saturating_sub(since.elapsed()), task).await.map_err(stopped)?;
        outcome.unwrap_or_else(|_| Err(refusal("XX000", "the query stopped on an internal error")))
    }
}

/// A memory pool that counts against both one connection's share and the memory of all queries.
#[derive(Debug)]
struct ConnectionMemory {
    own: FairSpillPool,
    all: Arc<GreedyMemoryPool>,
}

impl MemoryPool for ConnectionMemory {
    fn name(&self) -> &str {
        "share"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.own.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.own.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.own.grow(reservation, bytes);
        self.all.grow(reservation, bytes);
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.own.shrink(reservation, bytes);
        self.all.shrink(reservation, bytes);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        self.own.try_grow(reservation, bytes)?;
        self.all.try_grow(reservation, bytes).inspect_err(|_| self.own.shrink(reservation, bytes))
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.own.memory_limit()
    }

    fn reserved(&self) -> usize {
        self.own.reserved()
    }
}

impl fmt::Display for ConnectionMemory {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.own.fmt(formatter)
    }
}
