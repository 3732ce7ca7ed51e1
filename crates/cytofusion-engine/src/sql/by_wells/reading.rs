//! Reading the cells of a flow, and taking its steps.

use std::collections::HashSet;
use std::ops::ControlFlow;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, take};
use arrow::datatypes::{Field, Schema};
use cytofusion_core::Result;
use cytofusion_io::{CellBatch, Part, Run};
use datafusion::error::Result as PlanResult;
use itertools::{Either, Itertools};

use super::flow::{Flow, Slot, Step};
use crate::error::{from_datafusion, to_datafusion};
use crate::operator::TaskScope;

/// As many as a file gives at once.
const BATCH_ROWS: u64 = 16_384;
const UNWANTED: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Reader {
    pub flow: Flow,
    pub parts: Vec<Part>,
    /// For each of the screen's wells, its place among the flow's, or [`UNWANTED`].
    places: Vec<u32>,
    order: Order,
    /// For each step, the slots that are used after it.
    used_after: Vec<HashSet<Slot>>,
}

/// How the cells of a batch come where a file has its wells interleaved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Order {
    OfFiles,
    ByWell,
}

/// A piece of the work.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) enum Share {
    Parts(Vec<Part>),
    /// Where no column is read, the wells' counts stand for their cells. These are places among the flow's wells.
    Wells(std::ops::Range<usize>),
}

/// Some consecutive cells that have passed the steps.
pub(super) struct Cells<'a> {
    flow: &'a Flow,
    /// Their wells, by their places among the flow's.
    pub runs: Vec<Run>,
    /// The same, before any step dropped a cell.
    pub seen: Vec<Run>,
    /// `None` once a slot is no longer used.
    columns: Vec<Option<ArrayRef>>,
    /// Where the cells are in the columns that were read, if they are not in order. A column is put in order only when it
    /// is wanted, so that it is still in the cache when it is used.
    rows: Option<UInt32Array>,
}

impl Cells<'_> {
    pub fn column(&self, slot: Slot) -> PlanResult<ArrayRef> {
        match slot {
            Slot::Well(column) => Ok(Run::repeat(&self.flow.of_wells[column], &self.runs)?),
            Slot::Cell(column) => {
                let values = self.columns[column].as_ref().expect("a slot is kept for as long as it is used");
                match self.rows.as_ref().filter(|_| column < self.flow.read.len()) {
                    Some(rows) => Ok(take(values, rows, None)?),
                    None => Ok(values.clone()),
                }
            }
        }
    }

    /// The column as it was read, where putting it in order would be a copy.
    pub fn interleaved(&self, slot: Slot) -> Option<&ArrayRef> {
        let Slot::Cell(column) = slot else { return None };
        self.columns[column].as_ref().filter(|_| self.rows.is_some() && column < self.flow.read.len())
    }

    /// For each of the `length` rows of an interleaved column, the label of its run, or `dropped`.
    pub fn labels_as_read(&self, length: usize, of_runs: &[usize], dropped: usize) -> Vec<u32> {
        let (mut labels, mut rows) = (vec![dropped as u32; length], self.rows.iter().flat_map(|rows| rows.values()));
        for (run, &label) in self.runs.iter().zip(of_runs) {
            rows.by_ref().take(run.length as usize).for_each(|&row| labels[row as usize] = label as u32);
        }
        labels
    }

    pub fn len(&self) -> usize {
        Run::rows(&self.runs)
    }

    fn keep(&mut self, kept: BooleanBuffer) -> PlanResult<()> {
        if kept.count_set_bits() == kept.len() {
            return Ok(());
        }
        let mut start = 0;
        self.runs.retain_mut(|run| {
            let own = kept.slice(start, run.length as usize);
            (start, run.length) = (start + own.len(), own.count_set_bits() as u32);
            run.length > 0
        });
        let filter = FilterBuilder::new(&BooleanArray::new(kept, None)).optimize().build();
        self.rows =
            self.rows.as_ref().map(|rows| filter.filter(rows)).transpose()?.map(|rows| rows.as_primitive().clone());
        let in_order = if self.rows.is_some() { self.flow.read.len() } else { 0 };
        for column in self.columns.iter_mut().skip(in_order).flatten() {
            *column = filter.filter(column)?;
        }
        Ok(())
    }
}

/// The rows for which a condition is true, and not NULL.
pub(super) fn true_rows(condition: &ArrayRef) -> BooleanBuffer {
    let values = condition.as_boolean().values();
    condition.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

/// A counting sort of `rows` by their `wells`.
fn by_well(rows: &[u32], wells: &[u32]) -> Vec<u32> {
    let (first, last) = wells.iter().fold((u32::MAX, 0), |(first, last), &well| (first.min(well), last.max(well)));
    let bucket = |row: u32| (wells[row as usize] - first) as usize;
    let (mut starts, mut sorted) = (vec![0; last.saturating_sub(first) as usize + 2], vec![0; rows.len()]);
    rows.iter().for_each(|&row| starts[bucket(row) + 1] += 1);
    (1..starts.len()).for_each(|next| starts[next] += starts[next - 1]);
    for &row in rows {
        let start = &mut starts[bucket(row)];
        sorted[*start] = row;
        *start += 1;
    }
    sorted
}

impl Reader {
    /// `wanted` are the slots that will be taken of the cells.
    pub fn new(flow: Flow, order: Order, wanted: impl IntoIterator<Item = Slot>) -> Self {
        let screen = &flow.table.open.screen;
        let mut places = vec![UNWANTED; screen.wells.len()];
        flow.wells.iter().zip(0..).for_each(|(&well, place)| places[well as usize] = place);

        let (mut used, mut slots, mut used_after) = (HashSet::from_iter(wanted), flow.types.len(), Vec::new());
        for step in flow.steps.iter().rev() {
            used_after.push(used.clone());
            match step {
                Step::Keep(slot) => _ = used.insert(*slot),
                Step::Compute(formula) => {
                    slots -= 1;
                    used.extend(
                        formula
                            .inputs
                            .iter()
                            .filter(|_| used_after.last().is_some_and(|after| after.contains(&Slot::Cell(slots)))),
                    );
                }
            }
        }
        used_after.reverse();
        Self { parts: screen.parts_of_wells(&flow.wells), places, order, used_after, flow }
    }

    /// How many threads can read at once, of the `wanted`.
    pub fn threads(&self, wanted: usize) -> PlanResult<usize> {
        let read =
            self.flow.types[..self.flow.read.len()].iter().map(|data_type| Field::new("", data_type.clone(), true));
        let rows = self.flow.table.open.screen.rows_of(&self.parts);
        Ok(self.flow.table.scans_that_fit(&Schema::new(read.collect_vec()), rows).map_err(to_datafusion)?.min(wanted))
    }

    /// At most `count` shares, none of them empty.
    pub fn shares(&self, count: usize) -> Vec<Share> {
        if self.flow.read.is_empty() {
            let (wells, step) = (self.flow.wells.len(), self.flow.wells.len().div_ceil(count).max(1));
            return (0..wells).step_by(step).map(|first| Share::Wells(first..wells.min(first + step))).collect();
        }
        self.flow
            .table
            .open
            .screen
            .divide(&self.parts, count)
            .into_iter()
            .filter(|parts| !parts.is_empty())
            .map(Share::Parts)
            .collect()
    }

    /// Hands the cells of `share` to `take`, until it has had enough.
    pub fn read(
        &self,
        share: &Share,
        scope: &TaskScope,
        mut take: impl FnMut(Cells) -> PlanResult<ControlFlow<()>>,
    ) -> Result<()> {
        let (screen, memory) = (&self.flow.table.open.screen, scope.reservation());
        let failed = |error| from_datafusion("the query failed", error);
        let mut hand_on = |cells: Cells| {
            let columns = cells.columns.iter().flatten();
            self.flow.table.resources.cancellation.check()?;
            // A scan cannot make do with less memory, so it takes what it needs; operators that can spill make way.
            memory.resize(2 * columns.map(|column| column.get_array_memory_size()).sum::<usize>());
            scope.note_memory(memory.size());
            scope.values_read.add(cells.len() * cells.columns.len());
            self.take_steps(cells).and_then(&mut take).map_err(failed)
        };
        match share {
            Share::Wells(places) => {
                for place in places.clone() {
                    let cells = screen.wells[self.flow.wells[place] as usize].cells;
                    for first in (0..cells).step_by(BATCH_ROWS as usize) {
                        let run = Run { value: place as u32, length: (cells - first).min(BATCH_ROWS) as u32 };
                        if hand_on(Cells {
                            flow: &self.flow,
                            runs: vec![run],
                            seen: Vec::new(),
                            columns: Vec::new(),
                            rows: None,
                        })?
                        .is_break()
                        {
                            return Ok(());
                        }
                    }
                }
            }
            Share::Parts(parts) => {
                for part in parts {
                    let batches =
                        match screen.read_few(part, &self.flow.read, |well| self.places[well as usize] != UNWANTED)? {
                            Some(few) => Either::Left(few.into_iter().map(Ok)),
                            None => Either::Right(screen.scan(part, &self.flow.read)?),
                        };
                    for batch in batches {
                        if hand_on(self.wanted(batch?).map_err(failed)?)?.is_break() {
                            return Ok(());
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The cells of a batch that are of the flow's wells, and that the screen's filter keeps.
    fn wanted(&self, CellBatch { mut wells, columns, mut kept, .. }: CellBatch) -> PlanResult<Cells<'_>> {
        let rows = Run::are_short(&wells).then(|| self.wanted_rows(&wells, kept.take()));
        if let Some(rows) = &rows {
            wells = rows.iter().map(|&row| wells[row as usize]).collect();
        }
        let mut runs = Run::all_in(&wells);
        runs.iter_mut().for_each(|run| run.value = self.places[run.value as usize]);
        let columns = columns.into_iter().map(Some).collect();
        let mut cells = Cells { flow: &self.flow, runs, seen: Vec::new(), columns, rows: rows.map(UInt32Array::from) };
        if let Some(kept) = kept {
            cells.keep(kept.into_parts().0)?;
        }
        if cells.runs.iter().any(|run| run.value == UNWANTED) {
            cells.keep(Run::mask(&cells.runs, |place| place != UNWANTED as usize))?;
        }
        Ok(cells)
    }

    /// The same, where the wells are interleaved.
    fn wanted_rows(&self, wells: &[u32], kept: Option<BooleanArray>) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..wells.len() as u32).collect();
        if self.flow.wells.len() < self.places.len() || kept.is_some() {
            let is_kept = |row: usize| kept.as_ref().is_none_or(|kept| kept.value(row));
            rows.retain(|&row| self.places[wells[row as usize] as usize] != UNWANTED && is_kept(row as usize));
        }
        if self.order == Order::ByWell { by_well(&rows, wells) } else { rows }
    }

    fn take_steps<'a>(&self, mut cells: Cells<'a>) -> PlanResult<Cells<'a>> {
        cells.seen = cells.runs.clone();
        for (step, used) in self.flow.steps.iter().zip(&self.used_after) {
            match step {
                Step::Compute(formula) => {
                    let is_used = used.contains(&Slot::Cell(cells.columns.len()));
                    let values = is_used.then(|| formula.evaluate(cells.len(), |slot| cells.column(slot)));
                    cells.columns.push(values.transpose()?);
                }
                Step::Keep(slot) => {
                    let kept = true_rows(&cells.column(*slot)?);
                    let unused =
                        cells.columns.iter_mut().enumerate().filter(|&(column, _)| !used.contains(&Slot::Cell(column)));
                    unused.for_each(|(_, values)| *values = None);
                    cells.keep(kept)?;
                }
            }
        }
        Ok(cells)
    }
}
