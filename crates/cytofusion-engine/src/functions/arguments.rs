//! Checking arguments and making lists, for all the functions.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use cytofusion_core::Error;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::function::StateFieldsArgs;
use datafusion::logical_expr::{Signature, Volatility};

use crate::error::to_datafusion;

/// The signature of every function, which leaves checking the arguments to [`coerce`].
pub(super) static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| Signature::user_defined(Volatility::Immutable));

#[derive(Clone, Copy)]
pub(super) enum Argument {
    Number,
    Integer,
    Numbers,
    /// A number, or text such as `10 uM`.
    Dose,
}

/// The types to which `given` are cast. `usage` shows the call and says what it takes.
pub(super) fn coerce(given: &[DataType], wanted: &[Argument], usage: &str) -> Result<Vec<DataType>> {
    let is_number = |given: &DataType| given.is_numeric() || given.is_null();
    let coerce = |(given, wanted): (&DataType, &Argument)| match (wanted, given) {
        (Argument::Dose, _) if given.is_string() => Some(DataType::Utf8),
        (Argument::Number | Argument::Dose, _) => is_number(given).then_some(DataType::Float64),
        (Argument::Integer, _) => given.is_integer().then_some(DataType::Int64),
        (Argument::Numbers, DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) => {
            is_number(item.data_type()).then(|| list_of(DataType::Float64))
        }
        (Argument::Numbers, _) => given.is_null().then(|| list_of(DataType::Float64)),
    };
    let coerced: Option<Vec<DataType>> = given.iter().zip(wanted).map(coerce).collect();
    coerced.filter(|_| given.len() == wanted.len()).ok_or_else(|| DataFusionError::Plan(format!("call it as {usage}")))
}

pub(super) fn bad_argument(function: &str, cause: impl std::fmt::Display) -> DataFusionError {
    to_datafusion(Error::usage(format!("{function}: {cause}")))
}

pub(super) fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub(super) fn numbers(values: &ArrayRef) -> &Float64Array {
    values.as_primitive::<Float64Type>()
}

/// An aggregate's state, as named lists.
pub(super) fn list_fields(aggregate: &StateFieldsArgs, lists: &[(&str, DataType)]) -> Vec<FieldRef> {
    let field = |(name, item): &(&str, DataType)| {
        Field::new(format!("{}[{name}]", aggregate.name), list_of(item.clone()), true)
    };
    lists.iter().map(field).map(Arc::new).collect()
}

/// The observed and the expected count of each row, for a chi-square test. A row that lacks a finite number is `None`.
pub(super) fn observed_and_expected(
    function: &str,
    observed: &ArrayRef,
    expected: &ArrayRef,
) -> Result<Vec<Option<(f64, f64)>>> {
    let pairs = numbers(observed).iter().zip(numbers(expected)).map(|(observed, expected)| observed.zip(expected));
    let pairs: Vec<_> =
        pairs.map(|pair| pair.filter(|(observed, expected)| observed.is_finite() && expected.is_finite())).collect();
    if pairs.iter().flatten().any(|&(observed, expected)| observed < 0.0 || expected < 0.0) {
        return Err(bad_argument(function, "observed and expected counts cannot be negative"));
    }
    Ok(pairs)
}

/// Refuses a call with `DISTINCT`, which would drop the ties that our statistics count.
pub(super) fn refuse_distinct(function: &str, is_distinct: bool) -> Result<()> {
    if is_distinct { Err(bad_argument(function, "it does not take DISTINCT")) } else { Ok(()) }
}
