//! Reading one partition's cells.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use cytofusion_core::Result;
use cytofusion_io::{CellBatch, CellId, Run};
use datafusion::error::Result as PlanResult;
use datafusion::execution::memory_pool::MemoryReservation;
use itertools::Itertools;

use super::recipe::Recipe;
use super::stepper::{ScannedCells, Stepper};
use super::well_rows::{ScanPiece, ScannedWells};
use crate::error::from_datafusion;
use crate::operator::scope::TaskScope;

/// The most rows in a batch that is made without reading a file. It is as many as a file gives at once.
const BATCH_ROWS: usize = 16_384;
/// A scan reserves this many times the size of a batch, since it holds both the batch and the pages that it came from.
const BATCHES_HELD: usize = 2;

type CellBatches = Box<dyn Iterator<Item = Result<CellBatch>> + Send>;

pub(super) struct ScanReader {
    wells: Arc<ScannedWells>,
    recipe: Arc<Recipe>,
    stepper: Stepper,
    pieces: VecDeque<ScanPiece>,
    /// The batches of the first piece, once it has been opened.
    batches: Option<CellBatches>,
    /// Cells that must be given again, because a join has given their wells more than one row.
    repeated: Option<ScannedCells>,
    has_repeated_wells: bool,
    scope: TaskScope,
    memory: MemoryReservation,
}

impl ScanReader {
    pub fn new(wells: Arc<ScannedWells>, recipe: Arc<Recipe>, pieces: Vec<ScanPiece>, scope: TaskScope) -> Self {
        Self {
            stepper: Stepper::new(wells.clone(), recipe.clone()),
            has_repeated_wells: wells.places.iter().tuple_windows().any(|(a, b)| a == b),
            wells,
            recipe,
            pieces: pieces.into(),
            batches: None,
            repeated: None,
            memory: scope.reservation(),
            scope,
        }
    }

    /// Whether the next batch may take long: it comes from a bucket, or from a file that is parsed whole.
    pub fn may_wait(&self) -> bool {
        let part = self.pieces.front().and_then(|piece| piece.part.as_ref());
        part.is_some_and(|part| self.wells.screen.file(part.file).may_wait())
    }

    /// The next rows, which may be none, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let compute = self.scope.compute.clone();
        let _timer = compute.timer();
        let failed = |error| from_datafusion("the query failed", error);
        let Some(piece) = self.pieces.front() else { return Ok(None) };
        let cells = match self.repeated.take() {
            Some(cells) => cells,
            None => {
                let mut batches = self.batches.take().map_or_else(|| self.open(piece), Ok)?;
                let Some(batch) = batches.next().transpose()? else {
                    self.pieces.pop_front();
                    return Ok(Some(RecordBatch::new_empty(self.recipe.schema.clone())));
                };
                self.batches = Some(batches);
                self.scope.values_read.add(batch.wells.len() * batch.columns.len());
                self.wanted(batch, &piece.rows).map_err(failed)?
            }
        };
        self.rows_of(cells).map(Some).map_err(failed)
    }

    fn open(&self, piece: &ScanPiece) -> Result<CellBatches> {
        let screen = &self.wells.screen;
        let columns = self.recipe.read().map(|(_, column)| column).collect_vec();
        let Some(part) = &piece.part else { return Ok(self.without_columns(&piece.rows)) };
        let is_wanted = |well: u32| piece.rows.contains(&self.wells.first_rows[well as usize]);
        Ok(match screen.read_few(part, &columns, is_wanted)? {
            Some(few) => Box::new(few.into_iter().map(Ok)),
            None => Box::new(screen.scan(part, &columns)?),
        })
    }

    /// Batches without columns, which have as many cells as the wells at `rows`. No file is read.
    fn without_columns(&self, rows: &Range<u32>) -> CellBatches {
        let places = self.wells.places[rows.start as usize..rows.end as usize].iter().dedup();
        let runs = places.map(|&well| (well, self.wells.screen.wells[well as usize].cells as usize)).collect_vec();
        let mut runs = VecDeque::from(runs);
        Box::new(std::iter::from_fn(move || {
            let mut wells = Vec::with_capacity(BATCH_ROWS);
            while let Some((well, left)) = runs.front_mut().filter(|_| wells.len() < BATCH_ROWS) {
                let taken = (BATCH_ROWS - wells.len()).min(*left);
                wells.resize(wells.len() + taken, *well);
                *left -= taken;
                runs.pop_front_if(|(_, left)| *left == 0);
            }
            let batch = CellBatch { first: CellId { file: 0, row: 0 }, wells, columns: Vec::new(), kept: None };
            (!batch.wells.is_empty()).then_some(Ok(batch))
        }))
    }

    /// The cells of a batch that the screen's filter keeps, and whose wells are at `rows`.
    fn wanted(
        &self,
        CellBatch { mut wells, columns, kept, .. }: CellBatch,
        rows: &Range<u32>,
    ) -> PlanResult<ScannedCells> {
        let first_rows = &self.wells.first_rows;
        let is_wanted = if Run::are_short(&wells) {
            wells.iter_mut().for_each(|well| *well = first_rows[*well as usize]);
            BooleanBuffer::collect_bool(wells.len(), |cell| rows.contains(&wells[cell]))
        } else {
            let runs = Run::all_in(&wells);
            wells.clear();
            runs.iter().for_each(|run| wells.resize(wells.len() + run.length as usize, first_rows[run.value as usize]));
            Run::mask(&runs, |well| rows.contains(&first_rows[well]))
        };
        let mut cells = ScannedCells { well_rows: wells.into(), slots: vec![None; self.recipe.sources.len()] };
        self.recipe.read().zip(columns).for_each(|((slot, _), values)| cells.slots[slot] = Some(values));

        // A scan cannot make do with less memory, so it takes what it needs; operators that can spill make way.
        let bytes: usize = cells.slots.iter().flatten().map(|values| values.get_array_memory_size()).sum();
        self.memory.resize(BATCHES_HELD * (bytes + size_of_val(&cells.well_rows.values()[..])));
        self.scope.note_memory(self.memory.size());
        cells.keep(kept.map_or(is_wanted.clone(), |kept| kept.values() & &is_wanted))?;
        Ok(cells)
    }

    fn rows_of(&mut self, cells: ScannedCells) -> PlanResult<RecordBatch> {
        if self.has_repeated_wells {
            let next_rows = cells.well_rows.values().iter().map(|&row| self.wells.next_row(row)).collect_vec();
            let mut again = cells.clone();
            again.keep(next_rows.iter().map(Option::is_some).collect())?;
            again.well_rows = next_rows.into_iter().flatten().collect();
            self.repeated = Some(again).filter(|again| !again.well_rows.is_empty());
        }
        let schema = self.recipe.schema.clone();
        match self.stepper.outputs(cells)? {
            (0, _) => Ok(RecordBatch::new_empty(schema)),
            (rows, columns) => {
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
            }
        }
    }
}
