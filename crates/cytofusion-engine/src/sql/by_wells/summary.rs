//! What an aggregate function keeps of one group's cells, which it gets a well at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::compute::filter;
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Schema};
use cytofusion_core::Spool;
use cytofusion_stats::{BinCount, Moments, Values};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{Column, Literal};
use itertools::Itertools;

use super::flow::{Flow, Slot};
use super::planner::Planner;
use crate::functions::Collector;

/// A call of an aggregate function.
#[derive(Debug)]
pub(super) struct Call {
    method: Method,
    pub arguments: Vec<Slot>,
    /// The condition of `FILTER (WHERE …)`.
    pub condition: Option<Slot>,
    /// The last argument, where the function takes it once for all the cells of a well.
    pub of_well: Option<ArrayRef>,
}

#[derive(Debug)]
enum Method {
    Count,
    /// Of a count and a sum.
    Sum(fn(f64, f64) -> f64),
    Moments(fn(&Moments) -> Option<f64>),
    Cutoffs(BinCount),
    /// DataFusion's accumulator, and whether that holds every value.
    Other(Box<AggregateFunctionExpr>, bool),
}

pub(super) enum Summary {
    Count(i64),
    Sum(f64, f64),
    Moments(Moments),
    Cutoffs(Box<Collector>),
    Other(Box<dyn Accumulator>),
}

/// The functions of doubles that have kernels here, which take floats without widening them first.
fn own_method(name: &str) -> Option<Method> {
    fn over(total: f64, count: f64) -> Option<f64> {
        (count > 0.0).then(|| total / count)
    }
    Some(match name {
        "sum" => Method::Sum(|_, sum| sum),
        "avg" => Method::Sum(|count, sum| sum / count),
        "var" => Method::Moments(|of| over(of.squares[0], of.count - 1.0)),
        "var_pop" => Method::Moments(|of| over(of.squares[0], of.count)),
        "stddev" => Method::Moments(|of| over(of.squares[0], of.count - 1.0).map(f64::sqrt)),
        "stddev_pop" => Method::Moments(|of| over(of.squares[0], of.count).map(f64::sqrt)),
        "covar_samp" => Method::Moments(|of| over(of.products, of.count - 1.0)),
        "covar_pop" => Method::Moments(|of| over(of.products, of.count)),
        "corr" => Method::Moments(|of| {
            (!of.squares.contains(&0.0)).then(|| of.products / (of.squares[0].sqrt() * of.squares[1].sqrt()))
        }),
        _ => return None,
    })
}

impl Call {
    /// `None` for a call that only DataFusion's own operator can make.
    pub fn new(
        call: &AggregateFunction,
        result: &DataType,
        flow: &mut Flow,
        input: &DFSchema,
        planner: &Planner,
    ) -> Option<Self> {
        let (name, params) = (call.func.name(), &call.params);
        (!params.distinct && params.order_by.is_empty() && params.null_treatment.is_none()).then_some(())?;
        let condition =
            params.filter.as_ref().map(|condition| flow.slot_of(condition, input, planner)).transpose().ok()?;
        condition.is_none_or(|slot| *flow.type_of(slot) == DataType::Boolean).then_some(())?;
        let mut arguments: Vec<Slot> =
            params.args.iter().map(|argument| flow.slot_of(argument, input, planner)).try_collect().ok()?;
        let literals = params.args.iter().map(|argument| argument.as_literal()).collect_vec();
        let are_doubles =
            *result == DataType::Float64 && arguments.iter().all(|&slot| *flow.type_of(slot) == DataType::Float64);

        let mut of_well = None;
        let method = match (name, own_method(name), literals.as_slice()) {
            ("count", ..) => {
                let mut literals = literals.iter();
                arguments.retain(|_| literals.next().copied().flatten().is_none_or(ScalarValue::is_null));
                Method::Count
            }
            (_, Some(method), _) if are_doubles => method,
            ("percentile_cutoffs", _, [_, Some(ScalarValue::Int64(Some(bins)))]) => {
                arguments.pop();
                Method::Cutoffs(BinCount::try_from(*bins).ok()?)
            }
            _ => {
                let field =
                    |(place, &slot): (usize, &Slot)| Field::new(place.to_string(), flow.type_of(slot).clone(), true);
                let schema = Schema::new(arguments.iter().enumerate().map(field).collect_vec());
                let physical = |(place, literal): (usize, &Option<&ScalarValue>)| -> Arc<dyn PhysicalExpr> {
                    match literal {
                        Some(value) => Arc::new(Literal::new(ScalarValue::clone(value))),
                        None => Arc::new(Column::new(&place.to_string(), place)),
                    }
                };
                let builder =
                    AggregateExprBuilder::new(call.func.clone(), literals.iter().enumerate().map(physical).collect());
                let function = builder.schema(Arc::new(schema)).alias(name).build().ok()?;
                (function.field().data_type() == result && function.create_accumulator().is_ok()).then_some(())?;
                if name == "bin_counts" {
                    of_well = flow.values_of(*arguments.last()?).ok().inspect(|_| _ = arguments.pop());
                }
                let is_small = ["min", "max", "sum", "avg", "bool_and", "bool_or", "bin_counts"].contains(&name)
                    || name.starts_with("regr_");
                Method::Other(Box::new(function), !is_small)
            }
        };
        if !matches!(method, Method::Other(..)) {
            arguments.iter_mut().for_each(|slot| *slot = flow.narrowest(*slot));
        }
        Some(Self { method, arguments, condition, of_well })
    }

    /// The argument, if the call needs only its sum and count over every cell.
    pub fn summed(&self) -> Option<Slot> {
        (matches!(self.method, Method::Sum(_)) && self.condition.is_none()).then(|| self.arguments[0])
    }

    /// Whether its memory may grow with the cells.
    pub fn holds_values(&self) -> bool {
        self.can_spill() || matches!(self.method, Method::Other(_, true))
    }

    pub fn can_spill(&self) -> bool {
        matches!(self.method, Method::Cutoffs(_))
    }

    /// With a `spool`, values that can wait on disk do.
    pub fn start(&self, spool: Option<&Arc<Spool>>) -> Result<Summary> {
        Ok(match &self.method {
            Method::Count => Summary::Count(0),
            Method::Sum(_) => Summary::Sum(0.0, 0.0),
            Method::Moments(_) => Summary::Moments(Moments::default()),
            Method::Cutoffs(bins) => Summary::Cutoffs(Box::new(Collector::new(*bins, spool.cloned()))),
            Method::Other(function, _) => Summary::Other(function.create_accumulator()?),
        })
    }

    pub fn finish(&self, summary: &mut Summary) -> Result<ScalarValue> {
        Ok(match (summary, &self.method) {
            (Summary::Count(count), _) => (*count).into(),
            (Summary::Sum(count, sum), Method::Sum(of)) => (*count > 0.0).then(|| of(*count, *sum)).into(),
            (Summary::Moments(moments), Method::Moments(of)) => of(moments).into(),
            (Summary::Cutoffs(collector), _) => collector.evaluate()?,
            (Summary::Other(accumulator), _) => accumulator.evaluate()?,
            _ => unreachable!("a call starts its own summaries"),
        })
    }
}

/// The arguments of a call, for one batch of cells.
pub(super) struct Arguments {
    arrays: Vec<ArrayRef>,
    /// The cells that count, if not all do.
    counted: Option<NullBuffer>,
}

impl Arguments {
    /// `passing` are the cells that meet the call's condition.
    pub fn new(call: &Call, arrays: Vec<ArrayRef>, passing: Option<NullBuffer>) -> Self {
        let skips_nulls = !matches!(call.method, Method::Other(..));
        let nulls = arrays.iter().filter(|_| skips_nulls).map(|array| array.logical_nulls());
        let counted = nulls.fold(passing, |so_far, nulls| NullBuffer::union(so_far.as_ref(), nulls.as_ref()));
        Self { arrays, counted: counted.filter(|counted| counted.null_count() > 0) }
    }
}

fn values(array: &ArrayRef) -> Values<'_> {
    match array.as_primitive_opt::<Float32Type>() {
        Some(floats) => Values::F32(floats.values()),
        None => Values::F64(array.as_primitive::<Float64Type>().values()),
    }
}

/// The sum of the values that have each of `count` labels.
pub(super) fn sums_by_label(column: &ArrayRef, labels: &[u32], count: usize) -> Vec<f64> {
    let mut sums = vec![0.0; count];
    match values(column) {
        Values::F32(values) => values.iter().zip(labels).for_each(|(&x, &label)| sums[label as usize] += f64::from(x)),
        Values::F64(values) => values.iter().zip(labels).for_each(|(&x, &label)| sums[label as usize] += x),
    }
    sums
}

impl Summary {
    /// Adds the cells at `rows`, which are those of one well. `of_well` is that well's last argument.
    pub fn add(&mut self, arguments: &Arguments, rows: Range<usize>, of_well: Option<ArrayRef>) -> Result<()> {
        let counted = arguments.counted.as_ref().map(|counted| counted.slice(rows.start, rows.len()));
        let count = rows.len() - counted.as_ref().map_or(0, NullBuffer::null_count);
        let own = |array: &ArrayRef| array.slice(rows.start, rows.len());
        let filtered: Vec<ArrayRef>;
        let (arrays, rows) = match counted {
            Some(counted) if count < rows.len() && !matches!(self, Self::Count(_)) => {
                let counted = BooleanArray::new(counted.into_inner(), None);
                filtered = arguments.arrays.iter().map(|array| filter(&own(array), &counted)).try_collect()?;
                (&filtered, 0..count)
            }
            _ => (&arguments.arrays, rows.clone()),
        };
        let numbers = |place: usize| values(&arrays[place]).slice(rows.clone());
        match self {
            Self::Count(total) => *total += count as i64,
            Self::Sum(total, sum) => (*total, *sum) = (*total + count as f64, *sum + numbers(0).sum()),
            Self::Moments(moments) if arrays.len() == 1 => moments.merge(Moments::of(numbers(0))),
            Self::Moments(moments) => moments.merge(Moments::of_pairs(numbers(0), numbers(1))),
            Self::Cutoffs(collector) => collector.add(numbers(0))?,
            Self::Other(_) if count == 0 => {}
            Self::Other(accumulator) => {
                let own = arrays.iter().map(|array| array.slice(rows.start, rows.len()));
                accumulator.update_batch(&own.chain(of_well).collect_vec())?;
            }
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Count(total), Self::Count(more)) => *total += more,
            (Self::Sum(count, sum), Self::Sum(more, theirs)) => (*count, *sum) = (*count + more, *sum + theirs),
            (Self::Moments(moments), Self::Moments(more)) => moments.merge(more),
            (Self::Cutoffs(collector), Self::Cutoffs(more)) => collector.merge(*more)?,
            (Self::Other(accumulator), Self::Other(mut more)) => {
                accumulator
                    .merge_batch(&more.state()?.iter().map(ScalarValue::to_array).collect::<Result<Vec<_>>>()?)?;
            }
            _ => unreachable!("summaries are merged call by call"),
        }
        Ok(())
    }

    /// Frees what memory it can, while it waits for more cells.
    pub fn rest(&mut self) -> Result<()> {
        if let Self::Cutoffs(collector) = self { collector.spill() } else { Ok(()) }
    }
}
