//! `bin_counts(x, cutoffs)`: a count for each bin, NULL where ties leave a bin no width.
//!
//! It holds a few numbers for each bin of a group, however many rows there are.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, ListArray};
use arrow::datatypes::{DataType, FieldRef, Float64Type, Int64Type, UInt32Type};
use cytofusion_stats::{BinCounter, Cutoffs, Values};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature};

use super::arguments::{self, Argument, SIGNATURE, bad_argument, list_of, numbers};
use super::groups::{GroupedValues, Resizable, accumulates_with, floats, states_of_rows};

/// Where groups are interleaved, a group's values wait until there are this many to count together.
const WAITING_VALUES: usize = 64;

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

    accumulates_with!(|_| Ok(GroupCounts::default()));
}

/// The counts of each group, which are `None` until a row with cutoffs comes.
///
/// The accumulator also takes `f32` values, and cutoffs that are coded as a dictionary.
#[derive(Clone, Debug, Default)]
struct GroupCounts {
    groups: Vec<Option<Box<GroupBinCounts>>>,
    /// The size of the largest group's counts.
    group_bytes: usize,
}

#[derive(Clone, Debug)]
struct GroupBinCounts {
    cutoffs: Cutoffs,
    counter: BinCounter,
    counts: Vec<Option<u64>>,
    waiting: Vec<f64>,
}

/// A list of cutoffs for each row.
struct CutoffLists<'a> {
    lists: &'a ListArray,
    items: &'a Float64Array,
    /// Each row's place among the lists, if they are coded.
    codes: Option<&'a [u32]>,
}

impl<'a> CutoffLists<'a> {
    fn of(array: &'a ArrayRef) -> Self {
        let coded = array.as_dictionary_opt::<UInt32Type>();
        let lists = coded.map_or(array, |coded| coded.values()).as_list();
        Self { lists, items: numbers(lists.values()), codes: coded.map(|coded| &coded.keys().values()[..]) }
    }

    fn at(&self, row: usize) -> Result<&'a [f64]> {
        let list = self.codes.map_or(row, |codes| codes[row] as usize);
        let span = self.lists.offsets()[list] as usize..self.lists.offsets()[list + 1] as usize;
        if self.items.null_count() > 0 && span.clone().any(|item| self.items.is_null(item)) {
            return Err(bad_argument(NAME, "a cutoff cannot be NULL"));
        }
        Ok(&self.items.values()[span])
    }

    /// The next row after `row` that may have another list, or `end`.
    fn next_list(&self, row: usize, end: usize) -> usize {
        row + self.codes.map_or(1, |codes| cytofusion_io::first_run_length(&codes[row..end]))
    }
}

impl GroupCounts {
    /// The counts of `group`, after checking that every list at `rows` is the group's cutoffs.
    fn under(&mut self, group: usize, lists: &CutoffLists, rows: Range<usize>) -> Result<&mut GroupBinCounts> {
        let counts = match &mut self.groups[group] {
            Some(counts) => counts,
            none => {
                let counts = GroupBinCounts::new(lists.at(rows.start)?)?;
                self.group_bytes = self.group_bytes.max(counts.size());
                none.insert(Box::new(counts))
            }
        };
        let mut row = rows.start;
        while row < rows.end {
            if counts.cutoffs.as_slice() != lists.at(row)? {
                return Err(bad_argument(
                    NAME,
                    "the rows of a group have different cutoffs; add their plate to GROUP BY",
                ));
            }
            row = lists.next_list(row, rows.end);
        }
        Ok(counts)
    }

    fn take(&mut self, emit_to: EmitTo) -> Vec<Option<Box<GroupBinCounts>>> {
        let mut groups = emit_to.take_needed(&mut self.groups);
        groups.iter_mut().flatten().for_each(|counts| counts.count_waiting());
        groups
    }
}

impl GroupBinCounts {
    fn new(cutoffs: &[f64]) -> Result<Self> {
        let cutoffs = Cutoffs::try_from(cutoffs.to_vec()).map_err(|error| bad_argument(NAME, error))?;
        let counter = cutoffs.counter();
        Ok(Self { counts: counter.count(Values::F64(&[])), cutoffs, counter, waiting: Vec::new() })
    }

    fn add(&mut self, more: impl IntoIterator<Item = Option<u64>>) {
        for (count, more) in self.counts.iter_mut().zip(more) {
            *count = count.zip(more).map(|(count, more)| count + more);
        }
    }

    fn count_waiting(&mut self) {
        if !self.waiting.is_empty() {
            self.add(self.counter.count(Values::F64(&self.waiting)));
            self.waiting.clear();
        }
    }

    fn size(&self) -> usize {
        let lists = size_of_val(self.cutoffs.as_slice()) + size_of_val(&*self.counts);
        size_of::<Self>() + lists + self.counter.heap_bytes() + WAITING_VALUES * size_of::<f64>()
    }
}

/// Turns each NULL into NaN, which the counter leaves out. The row itself must stay, since it brings its group the
/// cutoffs.
fn with_nulls_as_nan(values: &ArrayRef) -> ArrayRef {
    let Some(present) = values.nulls().filter(|present| present.null_count() > 0) else { return values.clone() };
    let numbers = floats(values);
    let filled =
        present.iter().enumerate().map(|(row, is_present)| if is_present { numbers.get(row) } else { f64::NAN });
    Arc::new(Float64Array::from_iter_values(filled))
}

fn lists_of_counts(groups: &[Option<Box<GroupBinCounts>>]) -> ArrayRef {
    let list =
        |own: &GroupBinCounts| own.counts.iter().map(|count| count.map(|count| count as i64)).collect::<Vec<_>>();
    Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(groups.iter().map(|own| own.as_deref().map(list))))
}

impl Resizable for GroupCounts {
    fn resize(&mut self, groups: usize) {
        self.groups.resize(groups, None);
    }
}

impl GroupsAccumulator for GroupCounts {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        passing: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.resize(count);
        let arguments = [with_nulls_as_nan(&arguments[0]), arguments[1].clone()];
        let binned = GroupedValues::present(&arguments, groups, passing)?;
        let values = floats(&binned.arrays[0]);
        let lists = CutoffLists::of(&binned.arrays[1]);
        for (group, rows) in binned.runs() {
            let counts = self.under(group, &lists, rows.clone())?;
            if rows.len() >= WAITING_VALUES {
                counts.add(counts.counter.count(values.slice(rows)));
                continue;
            }
            if counts.waiting.len() + rows.len() > WAITING_VALUES {
                counts.count_waiting();
            }
            counts.waiting.extend(rows.map(|row| values.get(row)));
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.resize(count);
        let present = GroupedValues::present(states, groups, None)?;
        let counts = present.arrays[0].as_list::<i32>();
        let lists = CutoffLists::of(&present.arrays[1]);
        for (group, rows) in present.runs() {
            let own = self.under(group, &lists, rows.clone())?;
            for more in rows.map(|row| counts.value(row)) {
                own.add(more.as_primitive::<Int64Type>().iter().map(|count| count.map(|count| count as u64)));
            }
        }
        Ok(())
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let groups = self.take(emit_to);
        let cutoffs = groups.iter().map(|own| Some(own.as_ref()?.cutoffs.as_slice().iter().copied().map(Some)));
        Ok(vec![lists_of_counts(&groups), Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(cutoffs))])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        Ok(lists_of_counts(&self.take(emit_to)))
    }

    fn convert_to_state(&self, arguments: &[ArrayRef], passing: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        states_of_rows(Self::default(), arguments, passing)
    }

    fn size(&self) -> usize {
        self.groups.len() * (size_of::<usize>() + self.group_bytes)
    }
}
