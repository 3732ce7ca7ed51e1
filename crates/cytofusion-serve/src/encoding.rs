//! Rows in the types that the protocol has.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderOptions, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow_pg::datatypes::{arrow_schema_to_pg_fields, into_pg_type};
use pgwire::api::portal::Format;
use pgwire::api::results::{FieldFormat, FieldInfo};
use pgwire::error::PgWireResult;

use crate::refusal::refusal;

/// The schema in which rows are sent. Structs, maps and lists of lists become JSON text.
pub(crate) fn wire_schema(schema: &Schema) -> SchemaRef {
    let field = |field: &FieldRef| {
        let data_type = match field.data_type() {
            DataType::List(item) if !item.data_type().is_nested() && into_pg_type(field.data_type()).is_ok() => {
                field.data_type().clone()
            }
            DataType::Dictionary(_, values) if !values.is_nested() => DataType::clone(values),
            other if other.is_nested() || other.is_null() || into_pg_type(other).is_err() => DataType::Utf8,
            other => other.clone(),
        };
        Field::clone(field).with_data_type(data_type).with_nullable(true)
    };
    Arc::new(Schema::new(schema.fields().iter().map(field).collect::<Vec<_>>()))
}

pub(crate) fn wire_fields(schema: &Schema, format: &Format) -> PgWireResult<Vec<FieldInfo>> {
    if matches!(format, Format::Individual(formats) if formats.len() != schema.fields().len()) {
        return Err(refusal("08P01", "the number of result formats is not the number of columns"));
    }
    arrow_schema_to_pg_fields(schema, format, None)
}

pub(crate) fn wire_rows(rows: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let convert = |(values, field): (&ArrayRef, &FieldRef)| match field.data_type() {
        DataType::Utf8 if values.data_type().is_nested() => as_json(values),
        data_type => cast(values, data_type),
    };
    let columns = rows.columns().iter().zip(schema.fields()).map(convert).collect::<Result<_, _>>()?;
    RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows.num_rows())),
    )
}

/// Spells the values that arrow-pg would get wrong in columns that are sent as text: it writes Rust's `inf`, which
/// drivers do not know, and leaves the minutes out of a time zone's offset.
pub(crate) fn spell_values(rows: RecordBatch, fields: &[FieldInfo]) -> RecordBatch {
    let spell = |(values, field): (&ArrayRef, &FieldInfo)| {
        let text =
            (field.format() == FieldFormat::Text).then(|| with_infinities(values).or_else(|| with_offsets(values)));
        ("", text.flatten().map_or(values.clone(), |text| Arc::new(text)))
    };
    let spelled: Vec<(&str, ArrayRef)> = rows.columns().iter().zip(fields).map(spell).collect();
    let is_same = spelled.iter().zip(rows.columns()).all(|((_, new), old)| Arc::ptr_eq(new, old));
    if is_same { rows } else { RecordBatch::try_from_iter(spelled).unwrap_or(rows) }
}

fn with_infinities(values: &ArrayRef) -> Option<StringArray> {
    let numbers = values
        .as_primitive_opt::<Float64Type>()
        .filter(|numbers| numbers.values().iter().any(|number| number.is_infinite()))?;
    Some(numbers.iter().map(|number| Some(format!("{:?}", number?).replace("inf", "Infinity"))).collect())
}

fn with_offsets(values: &ArrayRef) -> Option<StringArray> {
    matches!(values.data_type(), DataType::Timestamp(_, Some(zone)) if &**zone != "UTC").then_some(())?;
    let options = FormatOptions::new().with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.6f%:z"));
    let times = ArrayFormatter::try_new(values, &options).ok()?;
    Some((0..values.len()).map(|row| values.is_valid(row).then(|| times.value(row).to_string())).collect())
}

fn as_json(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let field = Arc::new(Field::new("", values.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(&field, values, &options)?;
    let text = |row: usize| {
        let mut json = Vec::new();
        values.is_valid(row).then(|| encoder.encode(row, &mut json))?;
        String::from_utf8(json).ok()
    };
    Ok(Arc::new((0..values.len()).map(text).collect::<StringArray>()))
}
