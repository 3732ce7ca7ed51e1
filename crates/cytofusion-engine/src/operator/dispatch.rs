//! Having assignments carried out, here or on a cluster.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use cytofusion_screen::{Error, Result};
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt, stream};

use super::remote::{Cluster, from_bytes};
use super::{Assignment, Job, Outcome, ScreenExec, Work};
use crate::from_datafusion;

/// Each holds a connection. It is also the most plates that a cluster works on at once.
const MOST_SUBMITTED: usize = 256;

/// The outcomes together. Those of one control group are in the order of their assignments.
pub(crate) async fn carry_out(
    job: &Arc<Job>,
    (stage, work): (&str, Work),
    assignments: Vec<Assignment>,
    cluster: Option<&dyn Cluster>,
) -> Result<Outcome> {
    let mut all = Outcome::default();
    if assignments.is_empty() {
        return Ok(all);
    }
    let weigh = |assignment: &Assignment| assignment.values(job);
    job.progress.start(stage, Some(assignments.iter().map(weigh).sum()));
    let failed = |error| from_datafusion("the analysis failed", &error);
    let plan = |assignments: &[Assignment], partitions| {
        ScreenExec::new(job.clone(), work.clone(), assignments, partitions).map(Arc::new).map_err(failed)
    };

    let outcomes: Vec<Outcome> = match cluster {
        None => {
            let partitions = match work {
                Work::Fit => 1,
                Work::Classify => rayon::current_num_threads() + 1,
                _ => job.budget.units,
            };
            let context = crate::sql::context().task_ctx();
            let rows = execute_stream(plan(&assignments, partitions)?, context);
            rows.map_err(failed)?.map(|row| outcome(&[row.map_err(failed)?])).try_collect().await?
        }
        // A job for each, so that each is counted once, tried again alone, and seen to finish.
        Some(cluster) => {
            let submit = async |(index, assignment): (usize, &Assignment)| {
                let rows = cluster.collect(plan(std::slice::from_ref(assignment), 1)?).await?;
                job.progress.advance(weigh(assignment));
                Ok::<_, Error>((index, outcome(&rows)?))
            };
            let submitted: Vec<_> = assignments.iter().enumerate().map(submit).collect();
            let mut outcomes: Vec<_> = stream::iter(submitted).buffer_unordered(MOST_SUBMITTED).try_collect().await?;
            outcomes.sort_by_key(|(index, _)| *index);
            outcomes.into_iter().map(|(_, outcome)| outcome).collect()
        }
    };
    for Outcome { faults, fits, counts } in outcomes {
        all.faults.extend(faults);
        all.fits.extend(fits);
        all.counts.extend(counts);
    }
    Ok(all)
}

fn outcome(batches: &[RecordBatch]) -> Result<Outcome> {
    let mut rows = batches.iter().flat_map(|rows| rows.column(0).as_binary::<i32>().iter().flatten());
    match (rows.next(), rows.next()) {
        (Some(row), None) => from_bytes(row)?,
        _ => Err(Error::failed("a piece of work did not come back exactly once").detail("run again")),
    }
}
