//! A query's rows as compact JSON: a list for each column, text as codes, numbers to four digits.

use std::collections::HashMap;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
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

pub(crate) async fn rows(query: datafusion::error::Result<DataFrame>) -> Result<RecordBatch> {
    let failed = |error| from_datafusion("a query of the report failed", error);
    let query = query.map_err(failed)?;
    let (planned, batches) = (query.schema().inner().clone(), query.collect().await.map_err(failed)?);
    Ok(concat_batches(batches.first().map_or(&planned, RecordBatch::schema_ref), &batches)?)
}

pub(crate) fn table(rows: &RecordBatch) -> Result<Value> {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns());
    columns.map(|(field, values)| Ok((field.name().clone(), column(values)?))).collect()
}

pub(crate) fn column(values: &ArrayRef) -> Result<Value> {
    Ok(match values.data_type() {
        DataType::Float64 => values.as_primitive::<Float64Type>().iter().map(|value| value.map(rounded)).collect(),
        DataType::Boolean => values.as_boolean().iter().collect(),
        integers if integers.is_integer() => {
            arrow::compute::cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().iter().collect()
        }
        _ => {
            let (texts, mut levels, mut known) = (as_text(values)?, Vec::new(), HashMap::new());
            let mut code = |text| {
                *known.entry(text).or_insert_with(|| {
                    levels.push(text);
                    levels.len() - 1
                })
            };
            let codes: Value = texts.iter().map(&mut code).collect();
            object([("levels", json!(levels)), ("codes", codes)])
        }
    })
}

/// Rounds to four digits, but keeps every digit before the point, since a large number may be a count.
fn rounded(value: f64) -> f64 {
    if value.abs() >= 1000.0 { value.round() } else { format!("{value:.3e}").parse().unwrap_or(value) }
}

/// A JSON object. Unlike `json!`, it moves its values, which may be large.
pub(crate) fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().collect()
}
