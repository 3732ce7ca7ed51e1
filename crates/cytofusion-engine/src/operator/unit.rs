//! Plates that are read together.

use std::ops::Range;
use std::sync::Arc;

use cytofusion_core::{Error, Result};
use cytofusion_io::WellOrder;
use cytofusion_io::parquet_file::Prefetched;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::memory_pool::MemoryReservation;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::budget::{Cost, Pace};
use super::job::Job;
use super::scope::TaskScope;

/// A *unit*: one plate, or several plates that share row groups, opened for reading with its rows in order of well.
pub(super) struct Unit {
    pub job: Arc<Job>,
    pub plates: Vec<usize>,
    pub order: WellOrder,
    cost: Cost,
    /// Reserves the memory that reading one feature at a time takes.
    memory: MemoryReservation,
    scope: TaskScope,
    _prefetched: Vec<Prefetched>,
}

impl Unit {
    /// Orders the rows of `plates` by well and field, ready for reading those `features` of the job.
    /// Without `field_columns`, each well is one field.
    /// The inner error is a fault of the plates' files, and need not stop other units.
    pub async fn open(
        job: Arc<Job>,
        plates: Vec<usize>,
        features: Range<usize>,
        field_columns: Vec<usize>,
        scope: &TaskScope,
    ) -> Result<Result<Arc<Self>>> {
        let cost = job.budget.cost(&job.design, &plates);
        let memory = scope.reservation();
        match job.store {
            // A run has budgeted for all its units. A query shares its pool with other operators and other queries.
            Some(_) => memory.grow(cost.least() as usize),
            None => memory
                .try_grow(cost.least() as usize)
                .map_err(|error| Error::failed("not enough memory").caused_by(error).detail("raise --memory-limit"))?,
        }
        let columns = job.features[features].iter().copied().chain(job.count_column()).collect_vec();
        let mut at_once = field_columns.clone();
        if job.store.is_some() && job.budget.fetches_whole(&cost, columns.len()) {
            at_once.extend(&columns);
        }
        let screen = job.design.screen.clone();
        let parts = screen.parts_of(plates.iter().copied());
        let prefetched = off_the_pool(move || screen.prefetch(parts.iter(), &at_once)).await?;
        let scope = scope.clone();
        let resources = job.resources.clone();
        let put_in_order = move || {
            let _prefetched = prefetched?;
            let timer = scope.compute.timer();
            let order = WellOrder::new(&job.design.screen, &plates, &columns, &field_columns)?;
            timer.done();
            Ok(Arc::new(Self { job, plates, order, cost, memory, scope, _prefetched }))
        };
        resources.spawn(put_in_order).await
    }

    /// The wells of all the unit's plates.
    pub fn wells(&self) -> impl Iterator<Item = usize> + Clone {
        self.plates.iter().flat_map(|&plate| self.job.design.screen.plates[plate].wells.clone())
    }

    /// Does `work` on each block of `features`, on all threads, and gives the outcomes in order.
    /// The inner error is a fault of the plates' files.
    pub fn map_blocks<T: Send + 'static>(
        self: Arc<Self>,
        features: Vec<usize>,
        work: impl Fn(&Self, &[usize]) -> Result<T> + Clone + Send + 'static,
    ) -> BoxStream<'static, Result<Result<T>>> {
        let (Pace { width, blocks_at_once }, memory) = self.reserve_pace(features.len());
        let blocks = features.chunks(width).map(<[usize]>::to_vec).collect_vec();
        let start = move |block: Vec<usize>| {
            // The closure holds the reservation, so that it lasts as long as the stream.
            let _memory = &memory;
            let unit = self.clone();
            let work = work.clone();
            // As a task, a block goes from its request to the pool without waiting for the stream to be polled.
            let task = SpawnedTask::spawn(unit.do_block(block, work));
            async { task.await.map_err(Error::internal)? }
        };
        stream::iter(blocks).map(start).buffered(blocks_at_once).boxed()
    }

    async fn do_block<T: Send + 'static>(
        self: Arc<Self>,
        block: Vec<usize>,
        work: impl Fn(&Self, &[usize]) -> Result<T> + Send + 'static,
    ) -> Result<Result<T>> {
        let columns = block.iter().map(|&feature| self.job.features[feature]).collect_vec();
        let unit = self.clone();
        let prefetched = off_the_pool(move || unit.order.prefetch(&unit.job.design.screen, &columns)).await?;
        let resources = self.job.resources.clone();
        let compute = move || {
            let _timer = self.scope.compute.timer();
            let _prefetched = prefetched?;
            let outcome = work(&self, &block);
            let values = self.order.cells() * block.len();
            self.scope.values_read.add(values);
            self.job.resources.progress.advance(values as u64);
            outcome
        };
        resources.spawn(compute).await
    }

    /// The quickest `Pace` (the size of a block, and the blocks at once) that both the budget and the memory pool
    /// allow, and a reservation for its extra memory.
    fn reserve_pace(&self, features: usize) -> (Pace, MemoryReservation) {
        let budget = &self.job.budget;
        let memory = self.memory.new_empty();
        // A job that stores nothing is part of a query, whose other operators need the other half of the pool.
        let share = self.scope.pool_bytes().filter(|_| self.job.store.is_none()).map(|bytes| bytes / 2);
        let mut room = share.map_or(budget.room, |share| share.min(budget.room));
        loop {
            let pace = budget.pace(&self.cost, features, room);
            let more = self.cost.at(&pace) - self.cost.least();
            if more == 0 || memory.try_grow(more as usize).is_ok() {
                self.scope.note_memory(self.memory.size() + memory.size());
                return (pace, memory);
            }
            room /= 2;
        }
    }
}

/// Does a `fetch`, and keeps no thread of the pool waiting for it. The inner error is a fault of the plates' files.
async fn off_the_pool(
    fetch: impl FnOnce() -> Result<Vec<Prefetched>> + Send + 'static,
) -> Result<Result<Vec<Prefetched>>> {
    tokio::task::spawn_blocking(fetch).await.map_err(Error::internal)
}
