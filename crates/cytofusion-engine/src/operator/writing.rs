//! A unit's results, written to its own files.

use std::collections::BTreeMap;
use std::sync::Arc;

use cytofusion_screen::{Error, Result};
use datafusion::execution::TaskContext;
use futures::TryStreamExt;
use itertools::{Itertools, iproduct};

use super::block::Block;
use super::unit::Unit;
use super::{Assignment, Job, Outcome};
use crate::store::{Encoder, PartRecord, RowGroup};
use crate::tables::{Fit, GroupTable, WellRows, WellTable};

/// Plates that cannot be read join the outcome's faults. Failing to write fails the run.
pub(super) async fn write_unit(
    job: &Arc<Job>,
    plates: Vec<usize>,
    assignment: Assignment,
    outcome: &mut Outcome,
    context: &TaskContext,
) -> Result<()> {
    let mut fail = |fault: Error| outcome.add_faults(&job.design, plates.iter().map(|&plate| (plate, fault.clone())));
    let unit = match Unit::open(job.clone(), plates.clone(), context).await? {
        Ok(unit) => unit,
        Err(fault) => {
            fail(fault);
            return Ok(());
        }
    };
    let encoders: Arc<[Encoder]> =
        WellRows::empty_batches()?.iter().map(|rows| Encoder::new(rows.schema())).try_collect()?;
    let shelf = job.shelf()?;
    let mut writers: Vec<_> = iproduct!(&plates, &*encoders).map(|(_, encoder)| shelf.create(encoder)).try_collect()?;

    // Encoding costs more than counting, so it too is done where the block is.
    let encode = move |Block { plates, fits }| {
        let row_groups =
            plates.iter().flat_map(|tables| encoders.iter().zip(tables)).map(|(encoder, rows)| encoder.encode(rows));
        Ok::<_, Error>((row_groups.collect::<Result<Vec<RowGroup>>>()?, fits))
    };
    let mut blocks =
        unit.map_blocks(assignment.features.clone(), move |unit, features| unit.analyse(features).map(&encode));
    let mut groups: BTreeMap<usize, Vec<Fit>> = BTreeMap::new();
    while let Some(block) = blocks.try_next().await? {
        let (row_groups, fits) = match block {
            Ok(encoded) => encoded?,
            Err(fault) => {
                fail(fault);
                return Ok(());
            }
        };
        writers.iter_mut().zip(row_groups).try_for_each(|(writer, row_group)| writer.append(row_group))?;
        fits.into_iter().for_each(|(group, fits)| groups.entry(group).or_default().extend(fits));
    }
    drop(blocks);

    // Most of this is waiting for the disk, which should not keep a thread from the next unit.
    let job = job.clone();
    let finish = move || {
        let ids = plates.iter().map(|&plate| &job.design.screen.plates[plate].id);
        let versions = ids.filter_map(|id| assignment.plate_versions.iter().find(|(own, _)| own == id));
        for (((id, version), table), writer) in iproduct!(versions, WellTable::ALL).zip(writers) {
            job.shelf()?.finish(writer, &PartRecord::new(table.name(), id.as_str(), *version))?;
        }
        groups.iter().try_for_each(|(&group, fits)| {
            let named = assignment.groups.iter().find(|(name, _)| *name == job.design.groups[group].name);
            named.map_or(Ok(()), |(name, version)| write_group(&job, name, *version, fits))
        })
    };
    tokio::task::spawn_blocking(finish).await.map_err(Error::internal)?
}

pub(crate) fn write_group(job: &Job, group: &str, version: u64, fits: &[Fit]) -> Result<()> {
    GroupTable::ALL.into_iter().try_for_each(|table| {
        let rows = table.rows(group, fits, job.analysis.bins)?;
        job.shelf()?.write_as(&PartRecord::new(table.name(), group, version), &rows)
    })
}
