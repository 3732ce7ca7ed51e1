//! The commands that read cells.

use std::sync::Arc;

use cytofusion::{Config, Context, Error, Result, Trained};
use serde_json::json;

use super::{Call, Returned};
use crate::results::PyResults;

/// A context whose results go to `out`, or to the folder that the configuration names, or to a temporary one.
fn writing(call: &Call) -> Result<Context> {
    let config = call.config()?;
    call.context(Config {
        out: call.arguments().out.clone().or(config.out).or(call.arguments().temporary.clone()),
        ..config
    })
}

fn written(context: &Context) -> Result<Returned> {
    let config = context.config();
    let has_frames = config.cells.iter().chain(&config.platemap).any(|input| input.as_path().is_none());
    let results = PyResults { open: Arc::new(context.results()?), in_memory: has_frames.then(|| config.clone()) };
    Ok(Returned { results: Some(results), ..Returned::default() })
}

/// The error for when every source has failed, with the reasons.
fn nothing_done(headline: &str, failures: &[Error]) -> Error {
    failures.iter().fold(Error::failed(headline), Error::detail)
}

pub fn run(call: &Call) -> Result<Returned> {
    let context = writing(call)?;
    let summary = context.run()?;
    match (summary.plates, summary.failures.as_slice(), summary.waiting.first()) {
        (0, [], Some(waiting)) => Err(waiting.clone()),
        (0, failures, _) => Err(nothing_done("no plate could be analysed", failures)),
        _ => Ok(written(&context)?
            .facts(json!(summary))
            .warn(&summary.failures)
            .warn(&summary.waiting)
            .warn(&summary.warnings)),
    }
}

pub fn score(call: &Call) -> Result<Returned> {
    let context = writing(call)?;
    let summary = context.score()?;
    Ok(written(&context)?.facts(json!(summary)).warn(&summary.failures).warn(&summary.waiting).warn(&summary.warnings))
}

pub fn inspect(call: &Call) -> Result<Returned> {
    let found = call.context(call.config()?)?.inspect()?;
    let facts = json!({
        "wells": found.wells,
        "cells": found.cells,
        "features": found.features,
        "possible_controls": serde_json::Value::from_iter(found.possible_controls),
        "problems": found.problems.iter().map(ToString::to_string).collect::<Vec<_>>(),
    });
    Ok(Returned::default().table("plates", found.plates).table("columns", found.columns).facts(facts))
}

pub fn import(call: &Call) -> Result<Returned> {
    let import = call.context(call.config()?)?.import(call.arguments().out.clone().unwrap_or_default())?;
    if import.files.is_empty() {
        return Err(nothing_done("no plate was imported", &import.failures));
    }
    let files = import.files.iter().map(|path| path.to_string_lossy()).collect();
    Ok(Returned::default().facts(files).warn(&import.failures).warn(&import.warnings))
}

pub fn sample(call: &Call) -> Result<Returned> {
    let options = call.keywords.options::<cytofusion::SampleOptions>()?;
    let mut config = call.config()?;
    if !options.needs_rules() && !call.keywords.has("rules") {
        config.rules.clear();
    }
    let sample = call.context(config)?.sample(&options)?;
    Ok(Returned::default().table("rows", sample.rows).warn(&sample.warnings))
}

pub fn train(call: &Call) -> Result<Returned> {
    let Trained { training, warnings } = call.context(call.config()?)?.train(&call.keywords.options()?)?;
    let facts =
        json!({"rules": training.model.rules(), "classes": training.model.classes, "withheld": training.withheld});
    let tables = Returned::default()
        .table("accuracy", training.accuracy_table()?)
        .table("confusion", training.confusion_table()?);
    Ok(tables.facts(facts).warn(&warnings))
}
