//! The commands on profiles.

use cytofusion::{
    Account, Config, Context, Error, EvaluateOptions, ExportOptions, Format, ProfileTable, Result, Results,
};
use serde_json::json;

use super::{Call, Returned};
use crate::keywords::PathOrFrame;
use crate::table::PyTable;

/// Does `work` on the results that the call names. If its sources are tables of wells, `work` gets no results and a
/// context that has those tables.
fn on_wells<T>(call: &Call, work: impl FnOnce(&Context, Option<&Results>) -> Result<T>) -> Result<T> {
    let config = call.config()?;
    let no_results = || Error::usage("no results were named").detail("give results, their folder, or tables of wells");
    let folder = match call.keywords.sources.as_slice() {
        [] if call.results.is_some() => None,
        [] => Some(config.out.clone().ok_or_else(no_results)?),
        [PathOrFrame::Path(folder)] if Results::exist_in(folder) => Some(folder.clone()),
        _ => return work(&call.context(config)?, None),
    };
    Results::refuse_settings(call.keywords.config_names().iter().map(String::as_str))?;
    let context = call.context(Config { cells: Vec::new(), ..config })?;
    let opened = folder.map(|folder| context.results_in(folder)).transpose()?;
    work(&context, opened.as_ref().or(call.results()))
}

fn accounted(account: Account, features: Option<usize>) -> Returned {
    let facts = json!({"notes": account.notes, "features": features});
    Returned::default()
        .table("steps", account.steps)
        .table("dropped", account.dropped)
        .facts(facts)
        .warn(&account.warnings)
}

pub fn profiles(call: &Call) -> Result<Returned> {
    let keywords = call.keywords;
    let out = call.arguments().out.clone();
    let format = out.as_deref().map(Format::of_file).transpose()?;
    let ProfileTable { rows, account } = on_wells(call, |context, results| {
        // A configuration's treatment is for its hits. Only the keyword turns wells into treatments here.
        let treatment = if keywords.has("treatment") { context.config().treatment.clone() } else { Vec::new() };
        out.iter().try_for_each(|path| context.check_output("--out", path, results))?;
        context.profiles(
            results,
            &keywords.options()?,
            &keywords.options()?,
            &ExportOptions { treatment, ..keywords.options()? },
        )
    })?;
    if let Some((format, path)) = format.zip(out) {
        format.save(rows.clone(), &path)?;
    }
    let outcome = accounted(account, Some(rows.shape().1));
    Ok(outcome.table("rows", PyTable::streamed(call.watch.cancellation.clone(), move |_| Ok(rows.clone().into()))?))
}

pub fn activity(call: &Call) -> Result<Returned> {
    let keywords = call.keywords;
    let found = on_wells(call, |context, results| {
        context.activity(results, &keywords.options()?, &keywords.options()?, &keywords.options()?)
    })?;
    let outcome = accounted(found.account, None).table("rows", found.treatments);
    Ok(found.labels.into_iter().fold(outcome, |outcome, labels| outcome.table("labels", labels)))
}

pub fn similar(call: &Call) -> Result<Returned> {
    let keywords = call.keywords;
    let found = on_wells(call, |context, results| {
        context.similar(results, &keywords.options()?, &keywords.options()?, &keywords.options()?)
    })?;
    Ok(accounted(found.account, None).table("rows", found.neighbours).table("clusters", found.clusters))
}

pub fn evaluate(call: &Call) -> Result<Returned> {
    let keywords = call.keywords;
    let found = on_wells(call, |context, results| {
        let treatment = context.config().replicate_columns();
        let leave_classes_out = call.arguments().left_out;
        context.evaluate(
            results,
            &keywords.options()?,
            &EvaluateOptions { treatment, leave_classes_out, ..keywords.options()? },
        )
    })?;
    Ok(Returned::default()
        .table("rows", found.table)
        .table("summary", found.summary)
        .table("scan", found.scan)
        .table("confusion", found.confusion)
        .table("left_out", found.left_out)
        .table("predictions", found.predictions)
        .facts(json!({"notes": found.notes, "best": found.best}))
        .warn(&found.warnings))
}

pub fn curves(call: &Call) -> Result<Returned> {
    let found = on_wells(call, Context::curves)?;
    Ok(Returned::default().table("rows", found.curves).table("points", found.points).warn(&found.warnings))
}
