//! `percentile_cutoffs(x, bins)`: the minimum, the exact type 6 quantiles and the maximum, as a list.
//!
//! It holds eight bytes for each value of a group, and twice that while it finds the quantiles. Groups of
//! whole wells that would not fit wait on disk.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, FieldRef};
use cytofusion_core::Spool;
use cytofusion_stats::{BinCount, Cutoffs, Values};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature};
use datafusion::physical_expr::expressions::Literal;

use super::arguments::{self, Argument, SIGNATURE, bad_argument, list, list_of, numbers};
use crate::error::to_datafusion;

const NAME: &str = "percentile_cutoffs";

/// Values go to the disk about this many at a time.
const SPILLED_VALUES: usize = 1 << 16;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct PercentileCutoffs;

impl AggregateUDFImpl for PercentileCutoffs {
    documented!(
        "percentile_cutoffs(x, bins)",
        "The exact cutoffs q₀…q_B, as a list. Whole wells may be more than fit in memory"
    );

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(
            given,
            &[Argument::Number, Argument::Integer],
            "percentile_cutoffs(x, bins), with a number and an integer",
        )
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(list_of(DataType::Float64))
    }

    fn state_fields(&self, aggregate: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(arguments::list_fields(&aggregate, &[("values", DataType::Float64)]))
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        arguments::refuse_distinct(NAME, call.is_distinct)?;
        let Some(ScalarValue::Int64(Some(bins))) = call.exprs[1].downcast_ref::<Literal>().map(Literal::value) else {
            return Err(bad_argument(NAME, "the number of bins must be a constant"));
        };
        let bins = BinCount::try_from(*bins).map_err(|error| bad_argument(NAME, error))?;
        Ok(Box::new(Collector::new(bins, None)))
    }
}

#[derive(Debug)]
pub(crate) struct Collector {
    bins: BinCount,
    values: Vec<f64>,
    spool: Option<Arc<Spool>>,
    /// Where in the spool more values are, and how many.
    spilled: Vec<(u64, usize)>,
}

impl Collector {
    /// With a `spool`, it holds few values in memory.
    pub fn new(bins: BinCount, spool: Option<Arc<Spool>>) -> Self {
        Self { bins, values: Vec::new(), spool, spilled: Vec::new() }
    }

    pub fn add(&mut self, values: Values) -> Result<()> {
        match values {
            Values::F32(values) => self.values.extend(values.iter().map(|&value| f64::from(value))),
            Values::F64(values) => self.values.extend_from_slice(values),
        }
        if self.values.len() >= SPILLED_VALUES { self.spill() } else { Ok(()) }
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.spilled.extend(other.spilled);
        self.add(Values::F64(&other.values))
    }

    pub fn spill(&mut self) -> Result<()> {
        let Some(spool) = self.spool.as_ref().filter(|_| !self.values.is_empty()) else { return Ok(()) };
        let values = std::mem::take(&mut self.values);
        self.spilled.push((spool.append(&values).map_err(to_datafusion)?, values.len()));
        Ok(())
    }

    fn cutoffs(&self) -> Result<Option<Cutoffs>> {
        let Some(spool) = &self.spool else { return Ok(Cutoffs::of(&[Values::F64(&self.values)], self.bins)) };
        let failure = OnceCell::new();
        let replay = |visit: &mut dyn FnMut(Values)| {
            let mut values = Vec::new();
            for &(start, count) in &self.spilled {
                values.resize(count, 0.0);
                match spool.read(start, &mut values) {
                    Ok(()) => visit(Values::F64(&values)),
                    Err(error) => _ = failure.set(error),
                }
            }
            visit(Values::F64(&self.values));
        };
        let cutoffs = Cutoffs::of_replayed(&replay, self.bins);
        failure.into_inner().map_or(Ok(cutoffs), |error| Err(to_datafusion(error)))
    }
}

impl Accumulator for Collector {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        match numbers(&arguments[0]) {
            values if arguments[0].null_count() == 0 => self.values.extend_from_slice(values.values()),
            values => self.values.extend(values.iter().flatten()),
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![list(Float64Array::from(std::mem::take(&mut self.values)))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.update_batch(&[values]))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        match self.cutoffs()? {
            Some(cutoffs) => Ok(list(Float64Array::from(cutoffs.as_slice().to_vec()))),
            None => ScalarValue::try_new_null(&list_of(DataType::Float64)),
        }
    }

    fn size(&self) -> usize {
        // The values are copied when they are handed on and when they are sorted, and neither copy is counted.
        size_of::<Self>() + 2 * self.values.capacity() * size_of::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn reports_the_values_that_it_holds_and_their_copy() {
        let mut collector = Collector::new(BinCount::default(), None);
        collector.update_batch(&[Arc::new(Float64Array::from(vec![1.0; 1000]))]).unwrap();
        assert!((16_000..17_000).contains(&collector.size()));
    }
}
