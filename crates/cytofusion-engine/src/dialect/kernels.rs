//! The functions that stand in for operators, casts and roundings.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, Float64Array, IntervalMonthDayNanoArray, StringArray};
use arrow::compute::kernels::numeric;
use arrow::compute::{binary, unary};
use arrow::datatypes::{
    DataType, Float32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr_common::datum::apply;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kernel {
    // Integers that overflow are an error.
    Add,
    Subtract,
    Multiply,
    ScaleInterval,
    /// Halves go to the even neighbour, as those of a `double precision` do.
    RoundToEven,
    /// Halves go away from zero, as those of a `numeric` do, at some number of decimal places.
    RoundDecimal,
    /// Writes a float as PostgreSQL does: `10`, where DataFusion writes `10.0`.
    FloatText,
}

/// Every kernel as a function to register with a session, since executors find functions by their names.
pub(super) fn all() -> impl Iterator<Item = Arc<ScalarUDF>> {
    use Kernel::*;
    [Add, Subtract, Multiply, ScaleInterval, RoundToEven, RoundDecimal, FloatText]
        .into_iter()
        .map(|kernel| Arc::new(kernel.into()))
}

impl Kernel {
    pub fn is_arithmetic(name: &str) -> bool {
        [Self::Add, Self::Subtract, Self::Multiply].iter().any(|kernel| kernel.name() == name)
    }

    pub fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(arguments)
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        match self {
            Self::Add => "int8pl",
            Self::Subtract => "int8mi",
            Self::Multiply => "int8mul",
            Self::ScaleInterval => "interval_mul",
            Self::RoundToEven => "dround",
            Self::RoundDecimal => "numeric_round",
            Self::FloatText => "float_out",
        }
    }

    /// Names a scaled interval's column `a * b`, as the user typed it.
    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let names: Vec<String> = arguments.iter().map(|argument| argument.schema_name().to_string()).collect();
        Ok(if *self == Self::ScaleInterval {
            names.join(" * ")
        } else {
            format!("{}({})", self.name(), names.join(","))
        })
    }

    fn signature(&self) -> &Signature {
        static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| Signature::user_defined(Volatility::Immutable));
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(match self {
            Self::Add | Self::Subtract | Self::Multiply => vec![DataType::Int64; 2],
            Self::ScaleInterval => vec![self.return_type(given)?, DataType::Float64],
            Self::RoundDecimal => vec![DataType::Float64; 2],
            Self::FloatText if given == [DataType::Float32] => given.into(),
            Self::RoundToEven | Self::FloatText => vec![DataType::Float64],
        })
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(match self {
            Self::Add | Self::Subtract | Self::Multiply => DataType::Int64,
            Self::ScaleInterval => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::RoundToEven | Self::RoundDecimal => DataType::Float64,
            Self::FloatText => DataType::Utf8,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match (self, &call.args[..]) {
            (Self::Add, [a, b]) => return apply(a, b, numeric::add),
            (Self::Subtract, [a, b]) => return apply(a, b, numeric::sub),
            (Self::Multiply, [a, b]) => return apply(a, b, numeric::mul),
            _ => {}
        }
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let numbers = |argument: usize| arrays[argument].as_primitive::<Float64Type>();
        let values: ArrayRef = match self {
            Self::ScaleInterval => {
                let intervals = arrays[0].as_primitive::<IntervalMonthDayNanoType>();
                Arc::<IntervalMonthDayNanoArray>::new(binary(intervals, numbers(1), scaled)?)
            }
            Self::RoundToEven => Arc::<Float64Array>::new(unary(numbers(0), f64::round_ties_even)),
            Self::RoundDecimal => Arc::<Float64Array>::new(binary(numbers(0), numbers(1), round_decimal)?),
            _ => Arc::<StringArray>::new(match arrays[0].as_primitive_opt::<Float32Type>() {
                Some(singles) => singles.iter().map(|number| Some(float_text(number?, 6))).collect(),
                None => numbers(0).iter().map(|number| Some(float_text(number?, 15))).collect(),
            }),
        };
        Ok(values.into())
    }
}

/// Multiplies an interval by `factor`. A fraction of a month becomes days, at 30 to the month, and a fraction of a day
/// becomes time.
fn scaled(interval: IntervalMonthDayNano, factor: f64) -> IntervalMonthDayNano {
    let months = f64::from(interval.months) * factor;
    let days = f64::from(interval.days) * factor + 30.0 * months.fract();
    let microseconds = interval.nanoseconds as f64 / 1e3 * factor + 86_400e6 * days.fract();
    IntervalMonthDayNano::new(months as i32, days as i32, (microseconds.round() as i64).saturating_mul(1000))
}

fn round_decimal(number: f64, places: f64) -> f64 {
    // The double nearest to 2.675 is a little less, and must round as 2.675 does.
    let scale = 10_f64.powi(places as i32);
    let scaled = number * scale * (1.0 + 2.0 * f64::EPSILON);
    if scaled.abs() < 1e15 { scaled.round() / scale + 0.0 } else { number }
}

/// Writes a float with the fewest digits that identify it. A number below 0.0001, or with more than `digits` digits
/// before the point, gets an exponent.
fn float_text(number: impl std::fmt::Display + std::fmt::LowerExp, digits: i32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(start, exponent)| Some((start, exponent.parse::<i32>().ok()?))) {
        Some((start, exponent)) if !(-4..digits).contains(&exponent) => format!("{start}e{exponent:+03}"),
        _ => number.to_string().replace("inf", "Infinity"),
    }
}
