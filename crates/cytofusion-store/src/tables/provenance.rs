//! The tables that repeat the manifest, for readers that have only SQL.

use std::collections::HashMap;

use arrow::array::{Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use cytofusion_core::Result;
use itertools::Itertools;

use super::columns::{batch, optional, required};
use crate::manifest::{Manifest, RunRecord};

pub fn plates(manifest: &Manifest) -> Result<RecordBatch> {
    let plates = || manifest.plates.iter();
    batch([
        required("plate", StringArray::from_iter_values(plates().map(|plate| plate.plate.as_str()))),
        required("state", StringArray::from_iter_values(plates().map(|plate| plate.state.name()))),
        optional("cells", plates().map(|plate| plate.cells.map(|cells| cells as i64)).collect::<Int64Array>()),
        optional("reason", plates().map(|plate| plate.reason.as_deref()).collect::<StringArray>()),
    ])
}

/// A row for each file and plate in it; a file that gave no plate has one too.
pub fn inputs(manifest: &Manifest) -> Result<RecordBatch> {
    let held =
        manifest.plates.iter().flat_map(|plate| plate.inputs.iter().map(|path| (path, Some(plate.plate.as_str()))));
    let held: HashMap<_, _> = held.into_group_map();
    let rows = manifest.inputs.iter().flat_map(|input| {
        held.get(&input.path).map_or(&[None][..], Vec::as_slice).iter().map(move |plate| (input, *plate))
    });
    let rows = rows.collect_vec();
    let inputs = || rows.iter().map(|(input, _)| input);
    batch([
        required("path", StringArray::from_iter_values(inputs().map(|input| &input.path))),
        optional("plate", rows.iter().map(|(_, plate)| *plate).collect::<StringArray>()),
        optional("bytes", inputs().map(|input| Some(input.bytes? as i64)).collect::<Int64Array>()),
        optional("modified", times(inputs().map(|input| input.modified))),
        optional("error", inputs().map(|input| input.error.as_deref()).collect::<StringArray>()),
    ])
}

pub fn runs(manifest: &Manifest) -> Result<RecordBatch> {
    let runs = || manifest.runs.iter();
    let count = |of: fn(&RunRecord) -> u64| Int64Array::from_iter_values(runs().map(|run| of(run) as i64));
    batch([
        required("run", count(|run| run.run)),
        required("command", StringArray::from_iter_values(runs().map(|run| run.command.name()))),
        required("version", StringArray::from_iter_values(runs().map(|run| &run.version))),
        required("started", times(runs().map(|run| Some(run.started)))),
        required("seconds", Float64Array::from_iter_values(runs().map(|run| run.seconds))),
        required("plates", count(|run| run.plates as u64)),
        required("plates_read", count(|run| run.plates_read as u64)),
        required("cells_read", count(|run| run.cells_read)),
        required("errors", count(|run| run.errors as u64)),
    ])
}

fn times(seconds: impl Iterator<Item = Option<f64>>) -> TimestampMicrosecondArray {
    seconds.map(|seconds| Some((seconds? * 1e6) as i64)).collect::<TimestampMicrosecondArray>().with_timezone("UTC")
}
