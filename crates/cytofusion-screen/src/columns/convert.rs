//! Bringing one file's values to the type that the whole screen uses for a column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, StringArray};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::error::ArrowError;

use super::Role;

pub(super) fn common_type(so_far: &DataType, next: &DataType, role: Role) -> DataType {
    use DataType::{Float16, Float32, Float64, Int64, Null, UInt64, Utf8};
    let next = match next {
        Float16 => Float32,
        Float32 | Float64 => next.clone(),
        UInt64 if role != Role::Feature => UInt64,
        UInt64 => Float64,
        _ if next.is_integer() => Int64,
        _ if next.is_numeric() => Float64,
        _ => next.clone(),
    };
    match (so_far, &next) {
        (Null, other) | (other, Null) => other.clone(),
        (a, b) if a == b => next,
        (a, b) if a.is_numeric() && b.is_numeric() => Float64,
        _ => Utf8,
    }
}

/// Text that is not a number becomes NULL.
pub(crate) fn convert(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    match (values.data_type(), to) {
        (from, to) if from == to => Ok(values.clone()),
        (_, DataType::Utf8) => Ok(Arc::new(as_text(values)?)),
        (DataType::Utf8, DataType::Float64) => {
            let numbers = values.as_string::<i32>().iter().map(|text| text?.trim().parse().ok());
            Ok(Arc::new(numbers.collect::<Float64Array>()))
        }
        _ => cast(values, to),
    }
}

/// Turns NaN and ±∞ into NULL, which SQL leaves out as the statistics do.
pub(crate) fn null_if_not_finite(values: ArrayRef) -> Result<ArrayRef, ArrowError> {
    let not_finite = match values.data_type() {
        DataType::Float32 => BooleanArray::from_unary(values.as_primitive::<Float32Type>(), |x| !x.is_finite()),
        DataType::Float64 => BooleanArray::from_unary(values.as_primitive::<Float64Type>(), |x| !x.is_finite()),
        _ => return Ok(values),
    };
    if not_finite.true_count() == 0 { Ok(values) } else { nullif(&values, &not_finite) }
}

/// Values as a person would type them: a barcode that was stored as a double has no `.0`.
pub fn as_text(values: &dyn Array) -> Result<StringArray, ArrowError> {
    fn spell<T: ToString + Into<f64> + Copy>(number: Option<T>) -> Option<String> {
        number.filter(|&number| !number.into().is_nan()).map(|number| number.to_string())
    }
    Ok(match values.data_type() {
        DataType::Float32 => values.as_primitive::<Float32Type>().iter().map(spell).collect(),
        DataType::Float64 => values.as_primitive::<Float64Type>().iter().map(spell).collect(),
        _ => cast(values, &DataType::Utf8)?.as_string().clone(),
    })
}
