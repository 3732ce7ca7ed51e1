//! The commands that open, query and export results.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatchReader;
use cytofusion::{Config, Context, Error, Result, Rows, Selection};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;

use super::{Call, Returned};
use crate::results::{PyResults, query};
use crate::table::PyTable;

/// The results in the folder that `results` names, or else in that of the configuration, if it has any yet.
fn named_results(call: &Call, context: &Context) -> Result<Option<cytofusion::Results>> {
    let configured =
        context.config().out.clone().filter(|out| call.results.is_none() && cytofusion::Results::exist_in(out));
    call.arguments().results.clone().or(configured).map(|folder| context.results_in(folder)).transpose()
}

fn no_results() -> Error {
    Error::usage("no results were named").detail("give results, their folder, or the config of their run")
}

pub fn open(call: &Call) -> Result<Returned> {
    let open = named_results(call, &call.context(call.config()?)?)?.ok_or_else(no_results)?;
    let warnings = open.session()?.warnings();
    Ok(Returned { results: Some(PyResults { open: Arc::new(open), in_memory: None }), ..Returned::default() }
        .warn(&warnings))
}

pub fn sql(call: &Call) -> Result<Returned> {
    let context = call.context(call.config()?)?;
    let named = named_results(call, &context)?;
    let session = context.session(named.as_ref().or(call.results()))?;
    for (name, table) in &call.keywords.tables {
        session.register(name, table.get().kept())?;
    }
    let rows = query(session.clone(), call.arguments().query.clone().unwrap_or_default(), &call.watch)?;
    Ok(Returned::default().table("rows", rows).warn(&session.warnings()))
}

pub fn export(call: &Call) -> Result<Returned> {
    let keywords = call.keywords;
    let context = call.context(call.config()?)?;
    let named = named_results(call, &context)?;
    let out = call.arguments().out.clone().unwrap_or_default();
    let results = named.as_ref().or(call.results());
    let selection = Selection::of(call.arguments().table.as_deref(), call.arguments().pick.as_deref())?;
    if !call.arguments().of_cells {
        if let Some(name) = ["per-well", "seed", "normalize"].into_iter().find(|name| keywords.has(name)) {
            return Err(Error::usage(format!("--{name} is for single cells")).detail("add cells=True"));
        }
        cytofusion::Results::refuse_settings(keywords.config_names().iter().map(String::as_str))?;
        let written = context.export(results.ok_or_else(no_results)?, selection, &out)?;
        return Ok(Returned::default().warn(&written.warnings));
    }
    if !matches!(selection, Selection::All) {
        return Err(Error::usage("table and pick are not for single cells").detail("leave out cells"));
    }
    let of_run = match call.results.and_then(|results| results.in_memory.clone()) {
        Some(config) => Config { rules: Vec::new(), ..config },
        None => results.map(cytofusion::Results::config_of_cells).transpose()?.unwrap_or_default(),
    };
    let written = call.context(keywords.config(of_run)?)?.export_cells(results, &keywords.options()?, &out)?;
    let outcome = Returned::default().facts(json!({"features": written.features})).warn(&written.warnings);
    if !call.arguments().read_back {
        return Ok(outcome);
    }
    Ok(outcome.table("rows", PyTable::streamed(call.watch.cancellation.clone(), move |_| read_parquet(&out))?))
}

fn read_parquet(path: &Path) -> Result<Rows> {
    let file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
    let reader =
        ParquetRecordBatchReaderBuilder::try_new(file).and_then(|builder| builder.with_batch_size(8192).build());
    let reader = reader.map_err(|error| Error::cannot_read(path, error))?;
    Ok(Rows::new(reader.schema(), reader.map(|batch| Ok(batch?))))
}
