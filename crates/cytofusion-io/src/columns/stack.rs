//! Putting tables whose columns differ below each other.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_core::Result;
use itertools::Itertools;

use super::convert::convert;

/// The rows of all `tables`, with every column that any has, in a type that holds all its values. Columns are matched
/// by name in any letter case, and are NULL where a table lacks them.
pub fn stacked(tables: &[RecordBatch]) -> Result<RecordBatch> {
    let mut fields: Vec<Field> = Vec::new();
    for field in tables.iter().map(RecordBatch::schema_ref).dedup().flat_map(|schema| schema.fields()) {
        match fields.iter_mut().find(|known| known.name().eq_ignore_ascii_case(field.name())) {
            Some(known) if known.data_type() == field.data_type() => {}
            Some(known) if known.data_type().is_numeric() && field.data_type().is_numeric() => {
                known.set_data_type(DataType::Float64)
            }
            Some(known) => known.set_data_type(DataType::Utf8),
            None => fields.push(Field::new(field.name(), field.data_type().clone(), true)),
        }
    }
    let schema = Arc::new(Schema::new(fields));
    let conform = |rows: &RecordBatch| {
        let find = |name: &str| rows.schema_ref().fields().iter().position(|own| own.name().eq_ignore_ascii_case(name));
        let column = |field: &Arc<Field>| match find(field.name()) {
            Some(column) => convert(rows.column(column), field.data_type()),
            None => Ok(new_null_array(field.data_type(), rows.num_rows())),
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
        RecordBatch::try_new_with_options(schema.clone(), schema.fields().iter().map(column).try_collect()?, &options)
    };
    let tables: Vec<RecordBatch> = tables.iter().map(conform).try_collect()?;
    Ok(concat_batches(&schema, &tables)?)
}
