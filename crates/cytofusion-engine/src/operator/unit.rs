//! Plates that are read together.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use cytofusion_screen::{Error, Result, Screen, WellOrder};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::job::{BLOCK_FEATURES, Job};
use crate::workers;

/// A unit takes in plates until this share of the rows that it reads are its own…
const OWN_ROWS_SHARE: f64 = 0.8;

/// …or until one feature of it would be 128 MB.
const MAX_SHARED_CELLS: u64 = 16 << 20;

/// The most rows of `bins` that a block makes, when it has more than one feature.
const MAX_BLOCK_ROWS: usize = 1 << 20;

/// Groups plates so that a row group which holds several is not read once for each.
pub(super) fn share_row_groups(screen: &Screen, plates: &[usize]) -> Vec<Vec<usize>> {
    let row_groups = |plate: usize| {
        screen.plates[plate]
            .parts
            .iter()
            .flat_map(|part| part.row_groups.iter().map(|&row_group| (part.file, row_group)))
    };
    let mut units: Vec<Vec<usize>> = Vec::new();
    let (mut touched, mut read, mut own) = (HashSet::new(), 0, 0);
    for plate in plates.iter().copied().sorted_by_key(|&plate| row_groups(plate).next()) {
        let cells = screen.cells_of(plate);
        let has_room = (own as f64) < OWN_ROWS_SHARE * read as f64 && own + cells <= MAX_SHARED_CELLS;
        match units.last_mut().filter(|_| has_room && row_groups(plate).any(|row_group| touched.contains(&row_group))) {
            Some(unit) => unit.push(plate),
            None => {
                units.push(vec![plate]);
                (touched, read, own) = (HashSet::new(), 0, 0);
            }
        }
        own += cells;
        let new = row_groups(plate).filter(|&row_group| touched.insert(row_group));
        read += new.map(|(file, row_group)| screen.rows_in(file, row_group)).sum::<usize>();
    }
    units
}

pub(super) struct Unit {
    pub job: Arc<Job>,
    pub plates: Vec<usize>,
    pub order: WellOrder,
    _memory: MemoryReservation,
}

impl Unit {
    /// The inner error is a fault of the plates' files, and need not stop other units.
    pub async fn open(job: Arc<Job>, plates: Vec<usize>, context: &TaskContext) -> Result<Result<Arc<Self>>> {
        let cells: u64 = plates.iter().map(|&plate| job.design.screen.cells_of(plate)).sum();
        let memory = MemoryConsumer::new("BinningExec").register(context.memory_pool());
        // The order of the rows, and one feature for each thread.
        let bytes = cells as usize * (size_of::<u32>() + size_of::<f64>() * rayon::current_num_threads());
        memory
            .try_grow(bytes)
            .map_err(|error| Error::failed("not enough memory").detail(error).detail("use fewer threads"))?;
        workers::spawn(move || {
            let order = WellOrder::new(&job.design.screen, &plates)?;
            Ok(Arc::new(Self { job, plates, order, _memory: memory }))
        })
        .await
    }

    /// The wells of all its plates.
    pub fn wells(&self) -> impl Iterator<Item = usize> + Clone {
        self.plates.iter().flat_map(|&plate| self.job.design.screen.plates[plate].wells.clone())
    }

    /// Does `work` on each block of the job's features, on all threads, and gives the outcomes in order.
    pub fn map_blocks<T: Send + 'static>(
        self: Arc<Self>,
        work: impl Fn(&Self, Range<usize>) -> T + Clone + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let (features, threads) = (self.job.features.len(), rayon::current_num_threads());
        let rows_per_feature = self.wells().count().max(1) * self.job.bins.get();
        let width = BLOCK_FEATURES.min(features.div_ceil(threads)).min(MAX_BLOCK_ROWS / rows_per_feature).max(1);
        let start = move |first: usize| {
            let (unit, work, block) = (self.clone(), work.clone(), first..features.min(first + width));
            workers::spawn(move || {
                let outcome = work(&unit, block.clone());
                unit.job.progress.advance((unit.order.cells() * block.len()) as u64);
                outcome
            })
        };
        stream::iter((0..features).step_by(width)).map(start).buffered(threads + 1).boxed()
    }
}
