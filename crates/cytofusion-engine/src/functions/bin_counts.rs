//! `bin_counts(x, cutoffs)`: a count for each bin, NULL where ties leave a bin no width.
//!
//! It holds a few numbers for each bin of a group, however many rows there are.

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, ListArray};
use arrow::compute::filter;
use arrow::datatypes::{DataType, FieldRef, Int64Type};
use cytofusion_stats::{BinCounter, Cutoffs, Values};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature};

use super::arguments::{self, Argument, SIGNATURE, bad_argument, list, list_of, numbers};

const NAME: &str = "bin_counts";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct BinCounts;

impl AggregateUDFImpl for BinCounts {
    documented!("bin_counts(x, cutoffs)", "A list of B counts, NULL where a bin does not exist");

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(
            given,
            &[Argument::Number, Argument::Numbers],
            "bin_counts(x, cutoffs), with a number and a list of numbers",
        )
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(list_of(DataType::Int64))
    }

    fn state_fields(&self, aggregate: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(arguments::list_fields(&aggregate, &[("counts", DataType::Int64), ("cutoffs", DataType::Float64)]))
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        arguments::refuse_distinct(NAME, call.is_distinct)?;
        Ok(Box::new(Counter(None)))
    }
}

/// The counts of one group, which are `None` until a row with cutoffs comes.
#[derive(Debug)]
struct Counter(Option<Counts>);

#[derive(Debug)]
struct Counts {
    cutoffs: Cutoffs,
    counter: BinCounter,
    counts: Vec<Option<u64>>,
}

impl Counter {
    /// The group's counts, after checking that every list here is the group's cutoffs.
    fn under(&mut self, lists: &ListArray) -> Result<Option<&mut Counts>> {
        let items = numbers(lists.values());
        for row in (0..lists.len()).filter(|&row| lists.is_valid(row)) {
            let span = lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize;
            if items.null_count() > 0 && span.clone().any(|item| items.is_null(item)) {
                return Err(bad_argument(NAME, "a cutoff cannot be NULL"));
            }
            match &self.0 {
                Some(known) if known.cutoffs.as_slice() == &items.values()[span.clone()] => {}
                Some(_) => {
                    return Err(bad_argument(
                        NAME,
                        "the rows of a group have different cutoffs; add their plate to GROUP BY",
                    ));
                }
                None => {
                    let cutoffs =
                        Cutoffs::try_from(items.values()[span].to_vec()).map_err(|error| bad_argument(NAME, error))?;
                    let counter = cutoffs.counter();
                    self.0 = Some(Counts { counts: counter.count(Values::F64(&[])), cutoffs, counter });
                }
            }
        }
        Ok(self.0.as_mut())
    }
}

impl Counts {
    fn add(&mut self, more: impl IntoIterator<Item = Option<u64>>) {
        for (count, more) in self.counts.iter_mut().zip(more) {
            *count = count.zip(more).map(|(count, more)| count + more);
        }
    }
}

impl Accumulator for Counter {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let Some(counts) = self.under(arguments[1].as_list())? else { return Ok(()) };
        // One list may stand for all the rows of a well. If it is NULL, they have no cutoffs.
        let no_cutoffs = arguments[1].nulls().filter(|nulls| nulls.null_count() > 0);
        if no_cutoffs.is_some_and(|nulls| nulls.null_count() == nulls.len()) {
            return Ok(());
        }
        let values = match arrow::buffer::NullBuffer::union(arguments[0].nulls(), no_cutoffs) {
            Some(present) => filter(&arguments[0], &present.into_inner().into())?,
            None => arguments[0].clone(),
        };
        counts.add(counts.counter.count(Values::F64(numbers(&values).values())));
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let cutoffs = match &self.0 {
            Some(counts) => list(Float64Array::from(counts.cutoffs.as_slice().to_vec())),
            None => ScalarValue::try_new_null(&list_of(DataType::Float64))?,
        };
        Ok(vec![self.evaluate()?, cutoffs])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let Some(counts) = self.under(states[1].as_list())? else { return Ok(()) };
        for more in states[0].as_list::<i32>().iter().flatten() {
            counts.add(more.as_primitive::<Int64Type>().iter().map(|count| count.map(|count| count as u64)));
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        match &self.0 {
            Some(counts) => {
                Ok(list(counts.counts.iter().map(|count| count.map(|count| count as i64)).collect::<Int64Array>()))
            }
            None => ScalarValue::try_new_null(&list_of(DataType::Int64)),
        }
    }

    fn size(&self) -> usize {
        let on_heap = |counts: &Counts| {
            size_of_val(counts.cutoffs.as_slice()) + counts.counter.heap_bytes() + size_of_val(&*counts.counts)
        };
        size_of::<Self>() + self.0.as_ref().map_or(0, on_heap)
    }
}
