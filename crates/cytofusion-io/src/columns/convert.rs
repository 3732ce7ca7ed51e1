//! Bringing one file's values to the type that the whole screen uses for a column.

use std::borrow::Cow;
use std::ops::BitOr;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, PrimitiveArray, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowPrimitiveType, DataType, DurationMillisecondType, Float32Type, Float64Type, TimeUnit};
use arrow::error::ArrowError;
use cytofusion_core::Result;
use cytofusion_stats::Values;
use itertools::Itertools;

use super::role::Role;

/// A type that holds the values of both `so_far` and `next`.
pub(crate) fn common_type(so_far: &DataType, next: &DataType, role: Role) -> DataType {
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
        (DataType::Duration(a), DataType::Duration(b)) => DataType::Duration(*a.max(b)),
        (a, b) if a.is_numeric() && b.is_numeric() => Float64,
        _ => Utf8,
    }
}

/// Casts a column. In a cast to numbers, text that is not a number becomes NULL.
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

/// The values, with `nan` for NULL.
pub(crate) fn filled<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, nan: T::Native) -> Cow<'_, [T::Native]> {
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Cow::Borrowed(array.values());
    };
    let mut values = array.values().to_vec();
    (!nulls.inner()).set_indices().for_each(|row| values[row] = nan);
    values.into()
}

/// Calls `work` with a column as numbers, in which NULL and words are NaN.
pub fn with_values<R>(column: &ArrayRef, work: impl FnOnce(Values) -> R) -> Result<R, ArrowError> {
    Ok(match column.as_primitive_opt::<Float32Type>() {
        Some(narrow) => work(Values::F32(&filled(narrow, f32::NAN))),
        None => {
            work(Values::F64(&filled(convert(column, &DataType::Float64)?.as_primitive::<Float64Type>(), f64::NAN)))
        }
    })
}

/// A copy of a column as doubles, in which NULL and words are NaN.
pub fn as_numbers(column: &ArrayRef) -> Result<Vec<f64>, ArrowError> {
    with_values(column, |values| match values {
        Values::F32(values) => values.iter().map(|&value| value.into()).collect(),
        Values::F64(values) => values.to_vec(),
    })
}

/// Turns NaN and ±∞ into NULL, which SQL leaves out as the statistics do.
pub(crate) fn null_if_not_finite(values: ArrayRef) -> Result<ArrayRef, ArrowError> {
    match values.data_type() {
        DataType::Float32 => finite(values.as_primitive::<Float32Type>(), |value| (value * 0.0).to_bits() << 1),
        DataType::Float64 => finite(values.as_primitive::<Float64Type>(), |value| (value * 0.0).to_bits() << 1),
        _ => Ok(values),
    }
}

/// `flaw` has no bit set if a value is finite. Unlike a flag it is as wide as the value, and so vectorises well.
fn finite<T: ArrowPrimitiveType, Bits: Default + PartialEq + BitOr<Output = Bits>>(
    values: &PrimitiveArray<T>,
    flaw: impl Fn(T::Native) -> Bits,
) -> Result<ArrayRef, ArrowError> {
    let are_finite =
        |values: &[T::Native]| values.iter().fold(Bits::default(), |all, &value| all | flaw(value)) == Bits::default();
    if are_finite(values.values()) {
        return Ok(Arc::new(values.clone()));
    }
    let finite = NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |row| are_finite(&[values.value(row)])));
    let nulls = NullBuffer::union(values.nulls(), Some(&finite));
    Ok(Arc::new(PrimitiveArray::<T>::try_new(values.values().clone(), nulls)?))
}

/// Values as a person would type them: a barcode that was stored as a double has no `.0`.
pub fn as_text(values: &dyn Array) -> Result<StringArray, ArrowError> {
    fn spell<T: ToString + Into<f64> + Copy>(number: Option<T>) -> Option<String> {
        number.filter(|&number| !number.into().is_nan()).map(|number| number.to_string())
    }
    Ok(match values.data_type() {
        DataType::Float32 => values.as_primitive::<Float32Type>().iter().map(spell).collect(),
        DataType::Float64 => values.as_primitive::<Float64Type>().iter().map(spell).collect(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            cast(values, &DataType::Binary)?.as_binary::<i32>().iter().map(|bytes| bytes.map(spell_bytes)).collect()
        }
        DataType::Duration(_) => {
            let spans = cast(values, &DataType::Duration(TimeUnit::Millisecond))?;
            spans.as_primitive::<DurationMillisecondType>().iter().map(|span| span.map(spell_duration)).collect()
        }
        _ => cast(values, &DataType::Utf8)?.as_string().clone(),
    })
}

/// `6h`, `90min` or `2.5s`: in the largest of these units that keeps it whole.
fn spell_duration(milliseconds: i64) -> String {
    const MINUTE: i64 = 60_000;
    const HOUR: i64 = 60 * MINUTE;
    match milliseconds {
        span if span % HOUR == 0 => format!("{}h", span / HOUR),
        span if span % MINUTE == 0 => format!("{}min", span / MINUTE),
        span => format!("{}s", span as f64 / 1000.0),
    }
}

/// Some writers store text as bytes. Other bytes, such as a UUID's, are spelled in hexadecimal.
fn spell_bytes(bytes: &[u8]) -> String {
    match std::str::from_utf8(bytes) {
        Ok(text) if !text.contains(char::is_control) => text.into(),
        _ => format!("{:02x}", bytes.iter().format("")),
    }
}
