//! A unit's results, written to its own files.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray, UInt32Array};
use arrow::datatypes::UInt32Type;
use cytofusion_screen::{Error, Result};
use datafusion::execution::TaskContext;
use futures::TryStreamExt;
use itertools::{Itertools, iproduct};

use super::block::Block;
use super::job::Job;
use super::unit::Unit;
use crate::design::Faults;
use crate::store::{Encoder, RowGroup, Staging};
use crate::tables::{Fit, GroupTable, WellRows, WellTable, batch, required};
use crate::workers;

/// Returns a row for each plate that could not be read. Failing to write fails the run.
pub(super) async fn write_unit(
    job: Arc<Job>,
    plates: Vec<usize>,
    staging: Arc<Staging>,
    context: Arc<TaskContext>,
) -> Result<RecordBatch> {
    job.require_pooled_fits(&context).await?;
    let unit = match Unit::open(job.clone(), plates.clone(), &context).await? {
        Ok(unit) => unit,
        Err(fault) => return fault_rows(&plates, Some(&fault)),
    };
    let encoders: Arc<[Encoder]> =
        WellRows::empty_batches()?.iter().map(|rows| Encoder::new(rows.schema())).try_collect()?;
    let writer = |(&plate, (table, encoder)): (&usize, (&WellTable, &Encoder))| {
        encoder.create(staging.path(table.name(), job.design.screen.plates[plate].id.as_str()))
    };
    let mut writers: Vec<_> = iproduct!(&plates, WellTable::ALL.iter().zip(&*encoders)).map(writer).try_collect()?;

    // Encoding costs more than counting, so it too is done where the block is.
    let encode = move |Block { plates, fits }| {
        let row_groups =
            plates.iter().flat_map(|tables| encoders.iter().zip(tables)).map(|(encoder, rows)| encoder.encode(rows));
        Ok::<_, Error>((row_groups.collect::<Result<Vec<RowGroup>>>()?, fits))
    };
    let mut blocks = unit.map_blocks(move |unit, features| unit.analyse(features).map(&encode));
    let mut groups: BTreeMap<usize, Vec<Fit>> = BTreeMap::new();
    while let Some(block) = blocks.try_next().await? {
        let (row_groups, fits) = match block {
            Ok(encoded) => encoded?,
            Err(fault) => return fault_rows(&plates, Some(&fault)),
        };
        writers.iter_mut().zip(row_groups).try_for_each(|(writer, row_group)| writer.append(row_group))?;
        fits.into_iter().for_each(|(group, fits)| groups.entry(group).or_default().extend(fits));
    }
    workers::spawn(move || {
        writers.into_iter().try_for_each(|writer| writer.finish())?;
        groups.iter().try_for_each(|(&group, fits)| write_group(&job, &staging, group, fits))
    })
    .await??;
    fault_rows(&[], None)
}

pub(crate) fn write_group(job: &Job, staging: &Staging, group: usize, fits: &[Fit]) -> Result<()> {
    let name = &job.design.groups[group].name;
    GroupTable::ALL
        .into_iter()
        .try_for_each(|table| staging.write(table.name(), name, &table.rows(name, fits, job.bins)?))
}

pub(super) fn fault_rows(plates: &[usize], fault: Option<&Error>) -> Result<RecordBatch> {
    let fault = serde_json::to_string(&fault).map_err(Error::internal)?;
    batch([
        required("plate", UInt32Array::from_iter_values(plates.iter().map(|&plate| plate as u32))),
        required("fault", StringArray::new_repeated(fault, plates.len())),
    ])
}

/// The faults in the output of an operator that writes files.
pub(crate) fn read_faults(rows: &[RecordBatch]) -> Result<Faults> {
    let faults = rows.iter().flat_map(|rows| {
        rows.column(0)
            .as_primitive::<UInt32Type>()
            .values()
            .iter()
            .zip(rows.column(1).as_string::<i32>().iter().flatten())
    });
    faults.map(|(&plate, fault)| Ok((plate as usize, serde_json::from_str(fault).map_err(Error::internal)?))).collect()
}
