//! Plates that are read together.

use std::collections::HashSet;
use std::sync::Arc;

use cytofusion_screen::{Error, Result, Screen, WellOrder};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::Job;
use super::budget::{Cost, Pace};
use crate::workers;

/// A unit takes in plates until this share of the rows that it reads are its own.
const OWN_ROWS_SHARE: f64 = 0.8;

/// Groups plates so that a row group which holds several is not read once for each.
pub(super) fn share_row_groups(screen: &Screen, plates: &[usize], most_cells: u64) -> Vec<Vec<usize>> {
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
        let has_room = (own as f64) < OWN_ROWS_SHARE * read as f64 && own + cells <= most_cells;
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
    cost: Cost,
    _memory: MemoryReservation,
}

impl Unit {
    /// Without `field_columns`, each well is one field.
    /// The inner error is a fault of the plates' files, and need not stop other units.
    pub async fn open(
        job: Arc<Job>,
        plates: Vec<usize>,
        field_columns: Vec<usize>,
        context: &TaskContext,
    ) -> Result<Result<Arc<Self>>> {
        let cost = job.budget.cost(&job.design, &plates);
        let memory = MemoryConsumer::new("ScreenExec").register(context.memory_pool());
        memory
            .try_grow(cost.least() as usize)
            .map_err(|error| Error::failed("not enough memory").detail(error).detail("raise --memory-limit"))?;
        workers::spawn(move || {
            let order = WellOrder::new(&job.design.screen, &plates, &field_columns)?;
            Ok(Arc::new(Self { job, plates, order, cost, _memory: memory }))
        })
        .await
    }

    /// The wells of all its plates.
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
        let Pace { width, blocks_at_once } = self.job.budget.pace(&self.cost, features.len());
        let blocks = features.chunks(width).map(<[usize]>::to_vec).collect_vec();
        let start = move |block: Vec<usize>| {
            let (unit, work) = (self.clone(), work.clone());
            workers::spawn(move || {
                let columns = block.iter().map(|&feature| unit.job.features[feature]).collect_vec();
                let _at_hand = unit.order.prefetch(&unit.job.design.screen, &columns)?;
                let outcome = work(&unit, &block);
                unit.job.progress.advance((unit.order.cells() * block.len()) as u64);
                outcome
            })
        };
        stream::iter(blocks).map(start).buffered(blocks_at_once).boxed()
    }
}
