//! What the operator can do with an assignment.

use std::fmt;
use std::sync::Arc;

use arrow::array::{BinaryArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use cytofusion_screen::{Error, Part, Result, Screen};
use datafusion::execution::TaskContext;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::block::Block;
use super::remote::{sees_other_input, to_bytes};
use super::unit::Unit;
use super::{Assignment, Job, Outcome, pooled, writing};
use crate::cell_columns::CellColumns;
use crate::tables::{WellRows, WellTable, batch, plain_text, required};
use crate::{phenotypes, workers};

type Rows = BoxStream<'static, Result<RecordBatch>>;

/// The first two give rows, and fail on a plate that cannot be read. The others give an [`Outcome`] for each assignment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Some columns of the table `cells`, in a screen of this [`Screen::version`].
    Cells {
        columns: Vec<usize>,
        version: u64,
    },
    Rows(WellTable),
    /// Fits some features to controls that are pooled over plates.
    Fit,
    /// Bins a unit, and puts its tables on the shelf.
    Bin,
    /// Counts a unit's cells of each class.
    Classify,
}

impl Work {
    pub(super) fn schema(&self, job: &Job) -> Result<SchemaRef> {
        Ok(match self {
            Self::Cells { columns, .. } => CellColumns::of(&job.design.screen).project(columns)?.schema,
            Self::Rows(table) => plain_text(&WellRows::empty_batches()?[*table as usize])?.schema(),
            _ => outcome_row(&Ok(Outcome::default()))?.schema(),
        })
    }

    pub(super) async fn execute(
        self,
        job: Arc<Job>,
        assignment: Assignment,
        context: Arc<TaskContext>,
    ) -> Result<Rows> {
        let (plates, mut outcome) = assignment.find_plates(&job.design);
        let done = match self {
            Self::Cells { version, .. } if version != job.design.screen.version() => {
                return Err(sees_other_input("the cells"));
            }
            Self::Cells { columns, .. } => return cells(job.design.screen.clone(), &columns, assignment.parts),
            Self::Rows(table) => {
                outcome.require_no_fault()?;
                return table_rows(job, plates, table, &context).await;
            }
            Self::Fit => pooled::fit(&job, &plates, &assignment, &mut outcome, &context).await,
            Self::Bin => writing::write_unit(&job, plates, assignment, &mut outcome, &context).await,
            Self::Classify => {
                let own = job.clone();
                workers::spawn(move || phenotypes::classify(&own, &plates)).await?.map(|(counts, faults)| {
                    outcome.counts = counts;
                    outcome.add_faults(&job.design, faults);
                })
            }
        };
        done.map_or_else(|error| self.failure(error), |()| Ok(stream::iter([outcome_row(&Ok(outcome))]).boxed()))
    }

    /// In a row if it can be, so that the error keeps its kind and its words on the way from an executor.
    pub(super) fn failure(&self, error: Error) -> Result<Rows> {
        match self {
            Self::Cells { .. } | Self::Rows(_) => Err(error),
            _ => Ok(stream::iter([outcome_row(&Err(error))]).boxed()),
        }
    }
}

impl fmt::Display for Work {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cells { columns, .. } => write!(formatter, "cells, columns={}", columns.len()),
            Self::Rows(table) => formatter.write_str(table.name()),
            Self::Fit => formatter.write_str("pooled controls"),
            Self::Bin => formatter.write_str("binning"),
            Self::Classify => formatter.write_str("classifying"),
        }
    }
}

fn outcome_row(outcome: &Result<Outcome>) -> Result<RecordBatch> {
    batch([required("outcome", BinaryArray::from_iter_values([to_bytes(outcome)?]))])
}

fn cells(screen: Arc<Screen>, columns: &[usize], parts: Vec<Part>) -> Result<Rows> {
    let (columns, (sender, receiver)) = (CellColumns::of(&screen).project(columns)?, tokio::sync::mpsc::channel(1));
    let read = move || {
        for part in &parts {
            for batch in screen.scan(part, &columns.in_files())? {
                let batch = batch?;
                let rows = columns.rows(&batch.wells, &batch.columns)?;
                let rows = batch.kept.map_or(Ok(rows.clone()), |kept| filter_record_batch(&rows, &kept))?;
                if sender.blocking_send(rows).is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    };
    let next = |(mut receiver, reader): (tokio::sync::mpsc::Receiver<_>, tokio::task::JoinHandle<Result<()>>)| async move {
        match receiver.recv().await {
            Some(rows) => Ok(Some((rows, (receiver, reader)))),
            None => reader.await.map_err(Error::internal)?.map(|()| None),
        }
    };
    Ok(stream::try_unfold((receiver, tokio::task::spawn_blocking(read)), next).boxed())
}

async fn table_rows(job: Arc<Job>, plates: Vec<usize>, table: WellTable, context: &TaskContext) -> Result<Rows> {
    job.pooled.get_or_try_init(|| pooled::fit_all(&job, context)).await?;
    let to_rows =
        move |block: Block| block.plates.iter().map(|tables| plain_text(&tables[table as usize])).collect_vec();
    let (features, unit) = ((0..job.features.len()).collect(), Unit::open(job, plates, Vec::new(), context).await??);
    let blocks = unit.map_blocks(features, move |unit, features| unit.analyse(features, |_, _, _| Ok(())).map(to_rows));
    Ok(blocks.map(|batches| batches?.map(stream::iter)).try_flatten().boxed())
}
