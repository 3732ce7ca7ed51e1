//! The wells that a scan reads, and how their cells are shared out.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{concat_batches, sort_to_indices, take_record_batch};
use arrow::datatypes::UInt32Type;
use cytofusion_core::Result;
use cytofusion_io::{Part, Screen};
use datafusion::error::Result as PlanResult;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::TryStreamExt;
use itertools::Itertools;

use super::recipe::{PLACE_OF_WELL, Recipe};
use crate::error::from_datafusion;
use crate::operator::scope::TaskScope;

/// The rows of a scan's wells, in the screen's order.
#[derive(Debug)]
pub(super) struct ScannedWells {
    pub screen: Arc<Screen>,
    pub rows: RecordBatch,
    /// The well of each row.
    pub places: Vec<u32>,
    /// The first row of each of the screen's wells, or a number past the last row if it has none.
    pub first_rows: Vec<u32>,
    _memory: MemoryReservation,
}

/// The cells that a scan reads in one go: those of some wells, in some row groups of one file.
#[derive(Debug)]
pub(super) struct ScanPiece {
    /// The row groups to read. It is `None` if no column is read, since the wells' counts can then stand for their
    /// cells.
    pub part: Option<Part>,
    /// The rows of the wells whose cells are taken from it.
    pub rows: Range<u32>,
}

impl ScannedWells {
    pub async fn gather(screen: Arc<Screen>, plan: Arc<dyn ExecutionPlan>, scope: TaskScope) -> Result<Arc<Self>> {
        let memory = scope.reservation();
        let rows = in_order(plan, &scope, &memory).await.map_err(|error| from_datafusion("the query failed", error))?;
        let places = rows.column(PLACE_OF_WELL).as_primitive::<UInt32Type>().values().to_vec();
        let mut first_rows = vec![u32::MAX; screen.wells.len()];
        for (row, &well) in places.iter().enumerate().rev() {
            first_rows[well as usize] = row as u32;
        }
        Ok(Arc::new(Self { screen, rows, places, first_rows, _memory: memory }))
    }

    /// The row after `row`, if that is of the same well.
    pub fn next_row(&self, row: u32) -> Option<u32> {
        (self.places.get(row as usize + 1) == self.places.get(row as usize)).then_some(row + 1)
    }

    /// The pieces that one `share` of the reading consists of. All the `shares` have about as many cells.
    pub fn pieces(&self, share: usize, shares: usize, recipe: &Recipe) -> Vec<ScanPiece> {
        let reads_files = recipe.read().next().is_some();
        if reads_files && !recipe.is_by_plate {
            let rows = 0..self.places.len() as u32;
            let parts = self.screen.divide(&self.screen.parts_of_wells(&self.places), shares).swap_remove(share);
            return parts.into_iter().map(|part| ScanPiece { part: Some(part), rows: rows.clone() }).collect();
        }

        let well = |place: &u32| &self.screen.wells[*place as usize];
        let cells_in = |places: &[u32]| places.iter().map(|place| well(place).cells).sum::<u64>();
        let total = cells_in(&self.places);
        let mut pieces = Vec::new();
        let mut rows = 0..0;
        let mut cells_before = 0;
        for plate in self.places.chunk_by(|a, b| well(a).plate == well(b).plate) {
            rows = rows.end..rows.end + plate.len() as u32;
            let middle = cells_before + cells_in(plate) / 2;
            cells_before += cells_in(plate);
            if middle * shares as u64 / (total + 1) != share as u64 {
                continue;
            }
            let parts = match reads_files {
                true => self.screen.parts_of_wells(plate).into_iter().map(Some).collect_vec(),
                false => vec![None],
            };
            pieces.extend(parts.into_iter().map(|part| ScanPiece { part, rows: rows.clone() }));
        }
        pieces
    }
}

async fn in_order(
    plan: Arc<dyn ExecutionPlan>,
    scope: &TaskScope,
    memory: &MemoryReservation,
) -> PlanResult<RecordBatch> {
    /// The rows are held three times over: as batches, joined into one batch, and sorted.
    const COPIES: usize = 3;
    let mut stream = execute_stream(plan, scope.context.clone())?;
    let mut batches = Vec::new();
    while let Some(batch) = stream.try_next().await? {
        let bytes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size());
        memory.try_grow(COPIES * bytes.sum::<Result<usize, _>>()?)?;
        batches.push(batch);
    }
    memory.resize(memory.size() / COPIES);
    let rows = concat_batches(&stream.schema(), &batches)?;
    if rows.column(PLACE_OF_WELL).as_primitive::<UInt32Type>().values().is_sorted() {
        return Ok(rows);
    }
    Ok(take_record_batch(&rows, &sort_to_indices(rows.column(PLACE_OF_WELL), None, None)?)?)
}
