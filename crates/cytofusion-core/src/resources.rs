//! The threads and the memory that some work may use.

use std::fmt::{self, Debug, Display};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytesize::ByteSize;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;

use crate::cancellation::Cancellation;
use crate::error::{Error, Result};
use crate::progress::Progress;

/// The stack size of each thread. SQL is planned by recursion, and a long chain of ORs is deep. Untouched stack costs
/// nothing.
pub const STACK_BYTES: usize = 64 << 20;

/// The memory that the program itself, its threads and the allocator take.
pub const PROGRAM_BYTES: u64 = 90_000_000;

/// The memory that a thread needs to parse an export or to decode a block of columns.
const THREAD_BYTES: u64 = 100_000_000;

/// At most this many threads wait for a bucket, each to open one file. A file takes about seven requests, one after
/// another.
const WAITING_THREADS: u64 = 32;

/// Threads, a memory limit, a progress sink and a cancellation token. Only clones share the threads.
///
/// Rayon's parallel iterators use these threads only within [`Self::install`] and [`Self::spawn`].
#[derive(Clone)]
pub struct Resources {
    threads: Arc<Threads>,
    /// The memory that the work must stay within, in bytes.
    pub memory_limit: u64,
    pub progress: Arc<dyn Progress>,
    pub cancellation: Cancellation,
}

struct Threads {
    /// The pool that does the arithmetic.
    pool: ThreadPool,
    /// The handle of the runtime that drives DataFusion's streams.
    handle: Handle,
    /// The runtime behind `handle`. It is `None` only while the threads are being dropped.
    runtime: Option<Runtime>,
}

impl Resources {
    /// Starts the threads: by default one for each core, but no more than the memory limit has room for. That limit is
    /// by default three quarters of the memory.
    pub fn new(threads: Option<NonZero<u16>>, memory_limit: Option<ByteSize>) -> Result<Self> {
        let default_limit = || available_memory().map_or(u64::MAX / 2, |bytes| bytes / 4 * 3);
        let memory_limit = memory_limit.map_or_else(default_limit, |size| size.as_u64());
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
        let wanted = threads.map_or_else(cores, |threads| threads.get().into());
        let threads = wanted.min(memory_limit / THREAD_BYTES).max(1) as usize;

        let pool =
            ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build().map_err(cannot_start)?;
        let runtime =
            Builder::new_multi_thread().worker_threads(threads).thread_stack_size(STACK_BYTES).enable_all().build();
        let runtime = runtime.map_err(cannot_start)?;
        let threads = Arc::new(Threads { pool, handle: runtime.handle().clone(), runtime: Some(runtime) });
        Ok(Self { threads, memory_limit, progress: Arc::new(()), cancellation: Cancellation::default() })
    }

    pub fn threads(&self) -> usize {
        self.threads.pool.current_num_threads()
    }

    /// Refuses work that holds more `bytes` at once than the memory limit leaves room for. `what` names the work.
    pub fn require_room(&self, what: impl Display, bytes: u64) -> Result<()> {
        let needed = bytes.saturating_add(PROGRAM_BYTES);
        (needed <= self.memory_limit).then_some(()).ok_or_else(|| Error::needs_memory(what, needed))
    }

    /// The runtime on which to spawn asynchronous tasks.
    pub fn runtime(&self) -> &Handle {
        &self.threads.handle
    }

    /// Does `work` on the pool, and waits for it. Cancelled work may have skipped steps, so its outcome is discarded.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.cancellation.check()?;
        let outcome = self.threads.pool.install(|| catch_unwind(AssertUnwindSafe(work)));
        self.cancellation.check()?;
        outcome.unwrap_or_else(|_| Err(worker_stopped()))
    }

    /// Does `work` whose threads mostly wait for a bucket, on a pool of its own with many more of them.
    pub fn install_waiting<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let threads = (self.memory_limit / THREAD_BYTES).min(WAITING_THREADS) as usize;
        let pool = ThreadPoolBuilder::new().num_threads(threads.max(self.threads())).stack_size(STACK_BYTES).build();
        pool.map_err(cannot_start)?.install(work)
    }

    /// Queues `work` on the pool at once. The work is skipped if the future has been dropped by the time its turn
    /// comes.
    pub fn spawn<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (sender, receiver) = oneshot::channel();
        self.threads.pool.spawn_fifo(move || {
            if !sender.is_closed()
                && let Ok(outcome) = catch_unwind(AssertUnwindSafe(work))
            {
                // Nobody is left to tell if the receiver went away meanwhile.
                let _ = sender.send(outcome);
            }
        });
        async { receiver.await.map_err(|_| worker_stopped()) }
    }

    /// Waits for asynchronous `work`, from any thread that is not the pool's. The work gets a thread of its own, since
    /// the caller's may have a small stack or be in another runtime.
    pub fn block_on<T: Send>(&self, work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
        let outcome = std::thread::scope(|scope| {
            let wait = || self.runtime().block_on(self.cancellation.guard(work()));
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, wait);
            thread.map_err(cannot_start)?.join().unwrap_or_else(|_| Err(worker_stopped()))
        });
        self.cancellation.check().and(outcome)
    }
}

impl Debug for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Resources({} threads, {} bytes)", self.threads(), self.memory_limit)
    }
}

/// The last clone may be dropped by one of the runtime's own tasks, which must not wait for the runtime.
impl Drop for Threads {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn cannot_start(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::failed("cannot start threads").caused_by(cause).detail("lower --threads")
}

fn worker_stopped() -> Error {
    Error::internal("a worker stopped")
}

/// The least of the machine's memory, the container's, and that of the job that systemd or Slurm runs this in.
fn available_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    let own = sysinfo::get_current_pid().ok()?;
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let groups = [system.cgroup_limits(), system.process(own).and_then(|process| process.cgroup_limits())];
    let limits = groups.into_iter().flatten().map(|group| group.total_memory).chain([system.total_memory()]);
    limits.filter(|&bytes| bytes > 0).min()
}
