//! The functions that clients ask a server about, and a limit on functions that can make huge values, such as `repeat`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::{ScalarValue, resources_err};
use datafusion::error::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, create_udf,
};
use datafusion::prelude::SessionContext;

use crate::statement::{SERVER_VERSION, default_setting};

/// The most that one call may make for one batch of rows. DataFusion's memory pool does not count these bytes.
const MAX_BYTES: f64 = 64e6;

pub(crate) fn register(context: &SessionContext) {
    let version = format!("PostgreSQL {SERVER_VERSION} (cytofusion {})", env!("CARGO_PKG_VERSION"));
    let version = Arc::new(move |_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(ScalarValue::from(version.as_str()))));
    context.register_udf(create_udf("version", vec![], DataType::Utf8, Volatility::Stable, version));
    let setting = Arc::new(|arguments: &[ColumnarValue]| {
        let names = ColumnarValue::values_to_arrays(arguments)?;
        let values: StringArray = names[0].as_string::<i32>().iter().map(|name| default_setting(name?)).collect();
        Ok(ColumnarValue::Array(Arc::new(values)))
    });
    context.register_udf(create_udf(
        "current_setting",
        vec![DataType::Utf8],
        DataType::Utf8,
        Volatility::Stable,
        setting,
    ));

    // Drivers call these to find the types of extensions, and to free locks. There are none of either.
    for (name, arguments) in [("to_regtype", vec![DataType::Utf8]), ("pg_advisory_unlock_all", vec![])] {
        let nothing = Arc::new(|_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(ScalarValue::Int32(None))));
        context.register_udf(create_udf(name, arguments, DataType::Int32, Volatility::Stable, nothing));
    }

    let names = ["repeat", "lpad", "rpad", "array_repeat", "array_resize", "range", "generate_series"];
    for function in names.into_iter().filter_map(|name| context.udf(name).ok()) {
        context.register_udf(Bounded(function).into());
    }
}

/// A function that refuses to make more than [`MAX_BYTES`].
#[derive(Debug, PartialEq, Eq, Hash)]
struct Bounded(Arc<ScalarUDF>);

impl Bounded {
    /// About how many bytes a call would make.
    fn bytes(&self, arguments: &[ArrayRef]) -> Result<f64> {
        let numbers: Vec<Vec<f64>> = match (self.name(), arguments) {
            ("range" | "generate_series", _) => arguments.iter().map(as_numbers).collect::<Result<_>>()?,
            (_, [_, count, ..]) => vec![as_numbers(count)?],
            _ => return Ok(0.0),
        };
        let first = arguments[0].to_data().get_slice_memory_size()? as f64 / arguments[0].len().max(1) as f64;
        let each = if self.name().ends_with("repeat") { first } else { 8.0 };
        let count = |row: usize| match &numbers[..] {
            [start, end, step] => ((end[row] - start[row]) / step[row]).abs(),
            [start, end] => end[row] - start[row],
            counts => counts[0][row],
        };
        Ok(each * (0..numbers[0].len()).map(count).filter(|count| count.is_finite() && *count > 0.0).sum::<f64>())
    }
}

/// Converts `values` to doubles, with times and intervals in nanoseconds and NULL as NaN.
fn as_numbers(values: &ArrayRef) -> Result<Vec<f64>> {
    const DAY: f64 = 86_400e9;
    if let Some(intervals) = values.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let lengths = intervals.values().iter();
        return Ok(lengths
            .map(|time| (30.0 * f64::from(time.months) + f64::from(time.days)) * DAY + time.nanoseconds as f64)
            .collect());
    }
    let values = match values.data_type().is_temporal() {
        true => cast(&cast(values, &DataType::Timestamp(TimeUnit::Nanosecond, None))?, &DataType::Int64)?,
        false => values.clone(),
    };
    Ok(cast(&values, &DataType::Float64)?
        .as_primitive::<Float64Type>()
        .iter()
        .map(|value| value.unwrap_or(f64::NAN))
        .collect())
}

impl ScalarUDFImpl for Bounded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if !call.args.is_empty() && self.bytes(&ColumnarValue::values_to_arrays(&call.args)?)? > MAX_BYTES {
            return resources_err!("{} would make over {} MB at once", self.name(), MAX_BYTES / 1e6);
        }
        self.0.invoke_with_args(call)
    }
}
