//! `percentile_cutoffs(x, bins)`: the minimum, the exact type 6 quantiles and the maximum, as a list.
//!
//! It holds eight bytes for each value. Where partial results are merged, the values of large groups wait on disk.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use cytofusion_core::Spool;
use cytofusion_stats::{BinCount, Cutoffs, Values};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature};
use datafusion::physical_expr::expressions::Literal;

use super::arguments::{self, Argument, SIGNATURE, bad_argument, list_of, numbers};
use super::groups::{GroupedValues, Resizable, accumulates_with, floats, states_of_rows};
use crate::error::to_datafusion;

const NAME: &str = "percentile_cutoffs";

/// Large groups go to the disk each time that this many more values are held, which is 8 MB.
const VALUES_BETWEEN_SPILLS: usize = 1 << 20;
/// A group with fewer values is not worth a write of its own. DataFusion spills such groups together.
const MIN_SPILLED_VALUES: usize = 1 << 10;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct PercentileCutoffs;

impl AggregateUDFImpl for PercentileCutoffs {
    documented!(
        "percentile_cutoffs(x, bins)",
        "The exact cutoffs q₀…q_B, as a list. The cells may be more than fit in memory"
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

    accumulates_with!(|call| bins_of(call).map(Collector::new));
}

fn bins_of(call: &AccumulatorArgs) -> Result<BinCount> {
    let Some(ScalarValue::Int64(Some(bins))) = call.exprs[1].downcast_ref::<Literal>().map(Literal::value) else {
        return Err(bad_argument(NAME, "the number of bins must be a constant"));
    };
    BinCount::try_from(*bins).map_err(|error| bad_argument(NAME, error))
}

/// The accumulator, which collects the values of each group. It takes `f32` values as well as doubles.
#[derive(Clone, Debug)]
struct Collector {
    bins: BinCount,
    groups: Vec<CutoffValues>,
    /// The number of values in memory.
    held: usize,
    next_spill: usize,
    spool: Arc<Spool>,
}

#[derive(Clone, Debug, Default)]
struct CutoffValues {
    values: Vec<f64>,
    /// Where in the spool more values are, and how many.
    spilled: Vec<(u64, usize)>,
}

impl Collector {
    fn new(bins: BinCount) -> Self {
        let spool = Arc::new(Spool::on_disk(std::env::temp_dir()));
        Self { bins, groups: Vec::new(), held: 0, next_spill: VALUES_BETWEEN_SPILLS, spool }
    }

    fn spill(&mut self) -> Result<()> {
        for group in self.groups.iter_mut().filter(|group| group.values.len() >= MIN_SPILLED_VALUES) {
            let values = std::mem::take(&mut group.values);
            group.spilled.push((self.spool.append(&values).map_err(to_datafusion)?, values.len()));
            self.held -= values.len();
        }
        self.next_spill = self.held + VALUES_BETWEEN_SPILLS;
        Ok(())
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<CutoffValues> {
        let groups = emit_to.take_needed(&mut self.groups);
        self.held -= groups.iter().map(|group| group.values.len()).sum::<usize>();
        groups
    }

    /// Hands all the values of `group` to `visit`, some at a time.
    fn replay(&self, group: &CutoffValues, mut visit: impl FnMut(&[f64])) -> Result<()> {
        let mut values = Vec::new();
        for &(start, count) in &group.spilled {
            values.resize(count, 0.0);
            self.spool.read(start, &mut values).map_err(to_datafusion)?;
            visit(&values);
        }
        visit(&group.values);
        Ok(())
    }

    fn cutoffs(&self, group: &CutoffValues) -> Result<Option<Cutoffs>> {
        if group.spilled.is_empty() {
            return Ok(Cutoffs::of(&[Values::F64(&group.values)], self.bins));
        }
        let failure = OnceCell::new();
        let replay = |visit: &mut dyn FnMut(Values)| {
            let _ = self.replay(group, |values| visit(Values::F64(values))).map_err(|error| failure.set(error));
        };
        let cutoffs = Cutoffs::of_replayed(&replay, self.bins);
        failure.into_inner().map_or(Ok(cutoffs), Err)
    }
}

impl Resizable for Collector {
    fn resize(&mut self, groups: usize) {
        self.groups.resize(groups, CutoffValues::default());
    }
}

impl GroupsAccumulator for Collector {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        passing: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.resize(count);
        let present = GroupedValues::present(&arguments[..1], groups, passing)?;
        let values = floats(&present.arrays[0]);
        for (group, rows) in present.runs() {
            self.held += rows.len();
            match values.slice(rows) {
                Values::F32(values) => self.groups[group].values.extend(values.iter().map(|&value| f64::from(value))),
                Values::F64(values) => self.groups[group].values.extend(values.iter().copied()),
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.resize(count);
        let lists = states[0].as_list::<i32>();
        for (ends, &group) in lists.offsets().windows(2).zip(groups) {
            let values = &numbers(lists.values()).values()[ends[0] as usize..ends[1] as usize];
            self.groups[group].values.extend_from_slice(values);
            self.held += values.len();
        }
        if self.held >= self.next_spill { self.spill() } else { Ok(()) }
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let mut values = Vec::with_capacity(self.held);
        let mut lengths = Vec::new();
        for group in self.take(emit_to) {
            let start = values.len();
            self.replay(&group, |more| values.extend_from_slice(more))?;
            lengths.push(values.len() - start);
        }
        i32::try_from(values.len()).map_err(|_| bad_argument(NAME, "it has too many values; group by plate"))?;
        let offsets = OffsetBuffer::from_lengths(lengths);
        let item = Arc::new(Field::new_list_field(DataType::Float64, true));
        Ok(vec![Arc::new(ListArray::try_new(item, offsets, Arc::new(Float64Array::from(values)), None)?)])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let cutoffs = self.take(emit_to).into_iter().map(|group| self.cutoffs(&group)).collect::<Result<Vec<_>>>()?;
        let lists = cutoffs.iter().map(|own| Some(own.as_ref()?.as_slice().iter().copied().map(Some)));
        Ok(Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists)))
    }

    fn convert_to_state(&self, arguments: &[ArrayRef], passing: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        states_of_rows(Self::new(self.bins), arguments, passing)
    }

    /// Counts the values twice, since a `Vec` may have room for as many again as it holds.
    fn size(&self) -> usize {
        size_of_val(&*self.groups) + 2 * self.held * size_of::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_values_wait_on_disk_and_keep_their_cutoffs() {
        const ROWS: usize = 400_000;
        let mut merged = Collector::new(BinCount::try_from(4).unwrap());
        for start in [1, 2, 3] {
            let mut partial = Collector::new(merged.bins);
            let values = Float64Array::from_iter_values((start..3 * ROWS).step_by(3).map(|value| value as f64));
            let groups = vec![0; values.len()];
            partial.update_batch(&[Arc::new(values)], &groups, None, 1).unwrap();
            assert!(partial.size() >= groups.len() * size_of::<f64>());
            merged.merge_batch(&partial.state(EmitTo::All).unwrap(), &[0], 1).unwrap();
        }
        assert!(merged.size() < 1000);
        // Type 6 puts the quartiles of 1 to 1,199,999 at the multiples of 300,000.
        let cutoffs = merged.evaluate(EmitTo::All).unwrap().as_list::<i32>().value(0);
        assert_eq!(numbers(&cutoffs).values(), &[1.0, 300_000.0, 600_000.0, 900_000.0, 1_199_999.0]);
    }
}
