//! `WellAggregateExec`, which aggregates groups of whole wells.
//!
//! Each group's number of cells is known, so it is finished and freed as soon as its last cell has been read.

use std::collections::HashMap;

use std::fmt::{self, Display};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use cytofusion_core::{Error, STACK_BYTES, Spool};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use itertools::Itertools;
use tokio::sync::mpsc::Sender;

use super::flow::Flow;
use super::planner::Planner;
use super::reading::{Cells, Order, Reader, Share, true_rows};
use super::summary::{Arguments, Call, Summary, sums_by_label};
use crate::error::{from_datafusion, to_datafusion};
use crate::operator::{Batches, ItemWork, ListExec, TaskScope, from_thread};

/// The cells that a thread takes at a time, if the row groups are no larger.
const SHARE_ROWS: usize = 1 << 20;
/// What a function that holds its values takes for each, with its copies.
const HELD_BYTES: u64 = 24;
/// What any function takes for a group, at most.
const SUMMARY_BYTES: u64 = 200;

#[derive(Clone, Debug)]
pub(super) struct Groups {
    /// The group of each of the flow's wells.
    pub of_wells: Vec<usize>,
    pub count: usize,
    /// Columns with a value for each group.
    pub keys: Vec<ArrayRef>,
}

#[derive(Clone, Debug)]
pub(super) struct WellAggregate(Arc<Work>);

#[derive(Debug)]
struct Work {
    reader: Reader,
    groups: Groups,
    /// The number of cells of each group.
    sizes: Vec<u64>,
    calls: Vec<Call>,
    schema: SchemaRef,
    threads: usize,
    /// The memory that the open groups may take.
    bytes: u64,
    spills: bool,
}

/// A group of which some cells have been read.
struct Open {
    seen: u64,
    has_rows: bool,
    summaries: Vec<Summary>,
}

/// What the threads of one execution share.
struct Shared<'a> {
    /// The groups that span shares.
    waiting: Vec<Mutex<Option<Open>>>,
    spool: Option<Arc<Spool>>,
    sender: &'a Sender<RecordBatch>,
    scope: TaskScope,
}

/// Finished groups, each with its results.
type Finished = Vec<(u32, Vec<ScalarValue>)>;

impl WellAggregate {
    /// `None` where DataFusion's own operator does better: on cells in no order, and where it must spill.
    pub fn plan(
        flow: Flow,
        groups: Groups,
        calls: Vec<Call>,
        schema: SchemaRef,
        planner: &Planner,
    ) -> Result<Option<ListExec<Self>>> {
        let reader = Reader::new(
            flow,
            Order::ByWell,
            calls.iter().flat_map(|call| call.arguments.iter().chain(&call.condition)).copied(),
        );
        let (screen, threads) = (&reader.flow.table.open.screen, reader.threads(planner.partitions())?);
        let (mut sizes, mut plates) = (vec![0; groups.count], vec![(usize::MAX, 0); groups.count]);
        for (&well, &group) in reader.flow.wells.iter().zip(&groups.of_wells) {
            let well = &screen.wells[well as usize];
            sizes[group] += well.cells;
            plates[group] = (plates[group].0.min(well.plate), well.plate);
        }

        // A group within one plate is open only while that plate is read.
        let is_in_runs = reader.flow.read.is_empty() || screen.has_few_wells_at_once(&reader.parts);
        let is_lasting = |&group: &usize| !is_in_runs || plates[group].0 != plates[group].1;
        let (lasting, brief): (Vec<usize>, Vec<usize>) = (0..groups.count).partition(is_lasting);
        let by_plate = brief.iter().map(|&group| (plates[group].0, sizes[group])).into_grouping_map().sum();
        let held =
            lasting.iter().map(|&group| sizes[group]).chain(by_plate.into_values().k_largest(2 * threads)).sum::<u64>();
        let of_calls = |is_counted: fn(&Call) -> bool| {
            held * HELD_BYTES * calls.iter().filter(|call| is_counted(call)).count() as u64
        };
        let room = TaskScope::unmetered(planner.context).pool_bytes().unwrap_or(u64::MAX) / 2;
        let (summaries, spillable) =
            (lasting.len() as u64 * calls.len() as u64 * SUMMARY_BYTES, of_calls(Call::can_spill));
        let bytes = summaries + of_calls(Call::holds_values);
        let spills = bytes > room && spillable > 0;
        let bytes = if spills { bytes - spillable } else { bytes };
        if bytes > room || !(is_in_runs || spills) {
            return Ok(None);
        }
        let work = Work { reader, groups, sizes, calls, schema: schema.clone(), threads, bytes, spills };
        ListExec::new(Self(Arc::new(work)), schema, &[()], 1).map(Some).map_err(to_datafusion)
    }
}

impl ItemWork for WellAggregate {
    const OPERATOR: &'static str = "WellAggregateExec";
    type Item = ();

    async fn execute(self, (): (), scope: TaskScope) -> cytofusion_core::Result<Batches> {
        Ok(from_thread(move |sender| self.0.carry_out(sender, scope)))
    }
}

impl Display for WellAggregate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Work { reader: Reader { flow, .. }, groups, .. } = &*self.0;
        write!(formatter, "wells={}, groups={}, columns={}", flow.wells.len(), groups.count, flow.read.len())
    }
}

impl Work {
    fn carry_out(&self, sender: &Sender<RecordBatch>, scope: TaskScope) -> cytofusion_core::Result<()> {
        let memory = scope.reservation();
        memory.resize(self.bytes as usize);
        let rows = self.reader.flow.table.open.screen.rows_of(&self.reader.parts);
        let (shares, next) = (self.reader.shares((rows / SHARE_ROWS).max(4 * self.threads) * 2), AtomicUsize::new(0));
        let shared = Shared {
            waiting: self.sizes.iter().map(|_| Mutex::default()).collect(),
            spool: self.spills.then(|| Arc::new(Spool::on_disk(std::env::temp_dir()))),
            sender,
            scope,
        };
        let work = || {
            while let Some(share) = shares.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| !sender.is_closed()) {
                self.aggregate(share, &shared).inspect_err(|_| next.store(shares.len(), Ordering::Relaxed))?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let start = |_| {
                std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map_err(Error::internal)
            };
            let others: Vec<_> = (1..self.threads.min(shares.len())).map(start).try_collect()?;
            let stopped = |_| Err(Error::internal("a worker stopped"));
            others.into_iter().fold(work(), |outcome: cytofusion_core::Result<()>, other| {
                outcome.and(other.join().unwrap_or_else(stopped))
            })
        })?;
        let is_left = |group: Mutex<Option<Open>>| group.into_inner().is_ok_and(|open| open.is_some());
        match !sender.is_closed() && shared.waiting.into_iter().any(is_left) {
            true => Err(Error::failed("the cells changed while they were read").detail("run the query again")),
            false => Ok(()),
        }
    }

    fn aggregate(&self, share: &Share, shared: &Shared) -> cytofusion_core::Result<()> {
        let _timer = shared.scope.compute.timer();
        let (mut open, mut finished) = (HashMap::new(), Finished::new());
        self.reader.read(share, &shared.scope, |cells| {
            self.add(&cells, &mut open, &mut finished, shared)?;
            if finished.len() * self.calls.len().max(8) >= 1 << 16 {
                self.send(&mut finished, shared)?;
            }
            Ok(if shared.sender.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let hand_over =
            open.into_iter().try_for_each(|(group, open)| self.hand_over(group, open, &mut finished, shared));
        hand_over
            .and_then(|()| self.send(&mut finished, shared))
            .map_err(|error| from_datafusion("the query failed", error))
    }

    fn add(
        &self,
        cells: &Cells,
        open: &mut HashMap<usize, Open>,
        finished: &mut Finished,
        shared: &Shared,
    ) -> Result<()> {
        let group_of = |well: u32| self.groups.of_wells[well as usize];
        // The batch's groups are taken out of the map, so that each call can go through them without looking them up.
        let (mut here, mut places) = (Vec::<(usize, Open)>::new(), HashMap::new());
        for run in &cells.seen {
            let group = group_of(run.value);
            let place = *places.entry(group).or_insert(here.len());
            if place == here.len() {
                here.push((group, open.remove(&group).map_or_else(|| self.start(shared), Ok)?));
            }
            here[place].1.seen += u64::from(run.length);
        }
        let places = cells.runs.iter().map(|run| places[&group_of(run.value)]).collect_vec();
        places.iter().for_each(|&place| here[place].1.has_rows = true);

        let mut labels = None;
        for (index, call) in self.calls.iter().enumerate() {
            // A sum needs no order, so interleaved cells are added where they lie.
            let interleaved = call.summed().and_then(|slot| cells.interleaved(slot));
            if let Some(column) = interleaved.filter(|column| column.null_count() == 0) {
                let labels = labels.get_or_insert_with(|| cells.labels_as_read(column.len(), &places, here.len()));
                let mut sums = sums_by_label(column, labels, here.len() + 1);
                for (run, &place) in cells.runs.iter().zip(&places) {
                    let sum = Summary::Sum(f64::from(run.length), std::mem::take(&mut sums[place]));
                    here[place].1.summaries[index].merge(sum)?;
                }
                continue;
            }
            let passing = call.condition.map(|slot| cells.column(slot)).transpose()?;
            let arrays = call.arguments.iter().map(|&slot| cells.column(slot)).try_collect()?;
            let arguments = Arguments::new(call, arrays, passing.map(|passing| NullBuffer::new(true_rows(&passing))));
            let mut rows = 0..0;
            for (run, &place) in cells.runs.iter().zip(&places) {
                rows = rows.end..rows.end + run.length as usize;
                let of_well = call.of_well.as_ref().map(|values| values.slice(run.value as usize, 1));
                here[place].1.summaries[index].add(&arguments, rows.clone(), of_well)?;
            }
        }

        for (group, own) in here {
            match own.seen == self.sizes[group] {
                true => self.finish(group, own, finished)?,
                false => _ = open.insert(group, own),
            }
        }
        Ok(())
    }

    fn start(&self, shared: &Shared) -> Result<Open> {
        let summaries = self.calls.iter().map(|call| call.start(shared.spool.as_ref())).try_collect()?;
        Ok(Open { seen: 0, has_rows: false, summaries })
    }

    /// Joins a share's part of a group to those of the other shares.
    fn hand_over(&self, group: usize, mut own: Open, finished: &mut Finished, shared: &Shared) -> Result<()> {
        own.summaries.iter_mut().try_for_each(Summary::rest)?;
        let mut waiting = shared.waiting[group].lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(mut earlier) = waiting.take() {
            earlier.summaries.iter_mut().zip(own.summaries).try_for_each(|(summary, more)| summary.merge(more))?;
            own = Open { seen: earlier.seen + own.seen, has_rows: earlier.has_rows || own.has_rows, ..earlier };
        }
        if own.seen == self.sizes[group] {
            return self.finish(group, own, finished);
        }
        *waiting = Some(own);
        Ok(())
    }

    /// A group without rows gives none, unless the query has no keys.
    fn finish(&self, group: usize, mut open: Open, finished: &mut Finished) -> Result<()> {
        if open.has_rows || self.groups.keys.is_empty() {
            let results = self.calls.iter().zip(&mut open.summaries).map(|(call, summary)| call.finish(summary));
            finished.push((group as u32, results.try_collect()?));
        }
        Ok(())
    }

    fn send(&self, finished: &mut Finished, shared: &Shared) -> Result<()> {
        if finished.is_empty() {
            return Ok(());
        }
        let (groups, mut results): (Vec<u32>, Vec<_>) =
            finished.drain(..).map(|(group, results)| (group, results.into_iter())).unzip();
        let groups = UInt32Array::from(groups);
        let mut columns: Vec<ArrayRef> = self.groups.keys.iter().map(|keys| take(keys, &groups, None)).try_collect()?;
        for _ in &self.calls {
            columns.push(ScalarValue::iter_to_array(results.iter_mut().filter_map(Iterator::next))?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(groups.len()));
        // A receiver that has gone is noticed before the next cells are read.
        let _ = shared.sender.blocking_send(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?);
        Ok(())
    }
}
