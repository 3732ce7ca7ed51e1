//! A query's rows as compact JSON: a list for each column, text as codes, flags as 0 or 1, numbers to four
//! digits.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use cytofusion_core::Result;
use cytofusion_engine::from_datafusion;
use cytofusion_io::as_text;
use datafusion::dataframe::DataFrame;
use datafusion::prelude::SessionContext;
use serde_json::{Value, json};

pub(crate) async fn query(context: &SessionContext, sql: &str) -> Result<RecordBatch> {
    rows(context.sql(sql).await).await
}

/// The columns among `wanted` that `table` has. Some columns depend on the settings, and `score` also writes the report
/// over results of format 1, which have fewer.
pub(crate) async fn columns_of<'a>(context: &SessionContext, table: &str, wanted: &[&'a str]) -> Vec<&'a str> {
    let Ok(table) = context.table_provider(table).await else { return Vec::new() };
    wanted.iter().copied().filter(|name| table.schema().index_of(name).is_ok()).collect()
}

/// Those columns as the continuation of a `SELECT` list.
pub(crate) async fn further_columns(context: &SessionContext, table: &str, wanted: &[&str]) -> String {
    columns_of(context, table, wanted).await.iter().map(|name| format!(", {name}")).collect()
}

/// Something that a limit keeps out of the page, to be said in the section that lacks it.
pub(crate) struct Omission {
    pub section: &'static str,
    pub text: String,
}

/// The omissions among `limits`, which each say whether they were reached, in which section, and what is missing.
pub(crate) fn omissions<const N: usize>(limits: [(bool, &'static str, String); N]) -> Vec<Omission> {
    let reached = limits.into_iter().filter(|(is_reached, ..)| *is_reached);
    reached.map(|(_, section, text)| Omission { section, text }).collect()
}

/// Whether a [`table`] has as many rows as its query's `limit`.
pub(crate) fn is_full(table: &Value, limit: usize) -> bool {
    let first = table.as_object().and_then(|columns| columns.values().next());
    let values = first.and_then(|column| column.get("codes").unwrap_or(column).as_array());
    values.is_some_and(|values| values.len() == limit)
}

/// Whether the results were made from cells, and not from a table of wells.
pub(crate) fn has_cells(context: &SessionContext) -> bool {
    context.table_exist("hit_bins").unwrap_or(false)
}

/// The rows of `sql` as JSON, or null if there is no such `source` table.
pub(crate) async fn if_there(context: &SessionContext, source: &str, sql: &str) -> Result<Value> {
    if context.table_exist(source).unwrap_or(false) { table(&query(context, sql).await?) } else { Ok(Value::Null) }
}

pub(crate) async fn rows(query: datafusion::error::Result<DataFrame>) -> Result<RecordBatch> {
    let failed = |error| from_datafusion("a query of the report failed", error);
    let query = query.map_err(failed)?;
    let planned = query.schema().inner().clone();
    let batches = query.collect().await.map_err(failed)?;
    Ok(concat_batches(batches.first().map_or(&planned, RecordBatch::schema_ref), &batches)?)
}

/// The columns that have any value, by name.
pub(crate) fn table(rows: &RecordBatch) -> Result<Value> {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns());
    let columns = columns.filter(|(_, values)| values.null_count() < values.len());
    columns.map(|(field, values)| Ok((field.name().clone(), column(values)?))).collect()
}

pub(crate) fn column(values: &ArrayRef) -> Result<Value> {
    Ok(match values.data_type() {
        DataType::Float64 => values.as_primitive::<Float64Type>().iter().map(|value| value.map(rounded)).collect(),
        DataType::Float32 => column(&arrow::compute::cast(values, &DataType::Float64)?)?,
        DataType::List(_) => values
            .as_list::<i32>()
            .iter()
            .map(|items| items.map_or(Ok(Value::Null), |items| column(&items)))
            .collect::<Result<_>>()?,
        DataType::Boolean => values.as_boolean().iter().map(|flag| flag.map(u8::from)).collect(),
        integers if integers.is_integer() => {
            arrow::compute::cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().iter().collect()
        }
        _ => {
            let texts = as_text(values)?;
            let mut levels = Vec::new();
            let mut known = HashMap::new();
            let mut code = |text| {
                *known.entry(text).or_insert_with(|| {
                    levels.push(text);
                    levels.len() - 1
                })
            };
            let codes: Value = texts.iter().map(&mut code).collect();
            if levels.len() == texts.len() {
                return Ok(json!(levels));
            }
            object([("levels", json!(levels)), ("codes", codes)])
        }
    })
}

/// Rounds to four digits, but keeps every digit before the point, since a large number may be a count.
fn rounded(value: f64) -> f64 {
    /// Powers of ten are exact up to this one, so dividing by them gives a number that prints short.
    const EXACT_PLACES: f64 = 22.0;
    let places = (3.0 - value.abs().log10().floor()).max(0.0);
    if places > EXACT_PLACES {
        return format!("{value:.3e}").parse().unwrap_or(value);
    }
    let scale = 10_f64.powi(places as i32);
    (value * scale).round() / scale
}

/// A JSON object. Unlike `json!`, it moves its values, which may be large.
pub(crate) fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().collect()
}
