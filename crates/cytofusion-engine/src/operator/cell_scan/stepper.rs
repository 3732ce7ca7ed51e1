//! Taking a recipe's steps on each batch of cells.

use std::cell::LazyCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, DictionaryArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, SortOptions, concat, sort_limit, take};
use cytofusion_io::Run;
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr_common::datum::apply_cmp;

use super::recipe::{Recipe, ScanOutput, SlotSource};
use super::step::ScanStep;
use super::well_rows::ScannedWells;

/// Some cells of a scan.
#[derive(Clone)]
pub(super) struct ScannedCells {
    /// Each cell's row of the wells.
    pub well_rows: UInt32Array,
    /// The values of each slot that does not come from the wells. They are dropped once no step needs them.
    pub slots: Vec<Option<ArrayRef>>,
}

impl ScannedCells {
    pub fn keep(&mut self, kept: BooleanBuffer) -> Result<()> {
        if kept.count_set_bits() == kept.len() {
            return Ok(());
        }
        let filter = FilterBuilder::new(&BooleanArray::new(kept, None)).optimize().build();
        self.well_rows = filter.filter(&self.well_rows)?.as_primitive().clone();
        for values in self.slots.iter_mut().flatten() {
            *values = filter.filter(values)?;
        }
        Ok(())
    }
}

/// Applies a recipe's steps to the batches of one partition.
pub(super) struct Stepper {
    wells: Arc<ScannedWells>,
    recipe: Arc<Recipe>,
    /// For each slot, the last step that needs it; the outputs count as one more step.
    last_uses: Vec<Option<usize>>,
    /// The values that come first so far, for a [`ScanStep::KeepFirst`].
    first_values: Option<ArrayRef>,
}

impl Stepper {
    pub fn new(wells: Arc<ScannedWells>, recipe: Arc<Recipe>) -> Self {
        let mut last_uses = vec![None; recipe.sources.len()];
        for slot in recipe.outputs.iter().filter_map(|output| output.slot()) {
            last_uses[slot] = Some(recipe.steps.len());
        }
        for (place, step) in recipe.steps.iter().enumerate().rev() {
            if !matches!(step, ScanStep::Compute(slot, _) if last_uses[*slot].is_none()) {
                step.inputs().iter().for_each(|&slot| _ = last_uses[slot].get_or_insert(place));
            }
        }
        Self { wells, recipe, last_uses, first_values: None }
    }

    /// Takes the steps, and returns the number of cells that are left and the recipe's outputs for them.
    pub fn outputs(&mut self, mut cells: ScannedCells) -> Result<(usize, Vec<ArrayRef>)> {
        for (place, step) in self.recipe.clone().steps.iter().enumerate() {
            let rows = cells.well_rows.len();
            let kept = match step {
                _ if rows == 0 => return Ok((0, Vec::new())),
                ScanStep::Compute(slot, _) if self.last_uses[*slot].is_none() => continue,
                ScanStep::Compute(slot, formula) => {
                    cells.slots[*slot] = Some(formula.evaluate(rows, |slot| self.values(&cells, slot))?);
                    continue;
                }
                ScanStep::Keep(condition) => true_rows(&condition.evaluate(rows, |slot| self.values(&cells, slot))?),
                ScanStep::KeepFirst { slot, order, count } => {
                    self.among_first(self.values(&cells, *slot)?, *order, *count)?
                }
            };
            for (values, last_use) in cells.slots.iter_mut().zip(&self.last_uses) {
                values.take_if(|_| *last_use <= Some(place));
            }
            cells.keep(kept)?;
        }
        // Making a dictionary checks every key, so that is done once for all of them.
        let coded = LazyCell::new(|| DictionaryArray::new(cells.well_rows.clone(), self.wells.rows.column(0).clone()));
        let output = |output: &ScanOutput| match (*output, output.slot().map(|slot| self.recipe.sources[slot])) {
            (ScanOutput::Coded(_), Some(SlotSource::Well(column))) => {
                Ok(Arc::new(coded.with_values(self.wells.rows.column(column).clone())) as ArrayRef)
            }
            (ScanOutput::Values(slot) | ScanOutput::Coded(slot), _) => self.values(&cells, slot),
            (ScanOutput::WellRow, _) => Ok(Arc::new(cells.well_rows.clone()) as ArrayRef),
        };
        Ok((cells.well_rows.len(), self.recipe.outputs.iter().map(output).collect::<Result<_>>()?))
    }

    fn values(&self, cells: &ScannedCells, slot: usize) -> Result<ArrayRef> {
        let SlotSource::Well(column) = self.recipe.sources[slot] else {
            return cells.slots[slot].clone().ok_or_else(|| internal_datafusion_err!("a slot was dropped too soon"));
        };
        let values = self.wells.rows.column(column);
        let rows = &cells.well_rows;
        match Run::are_short(rows.values()) {
            true => Ok(take(values, rows, None)?),
            false => Ok(Run::repeat(values, &Run::all_in(rows.values()))?),
        }
    }

    /// Which `values` may be among the first `count` of the partition. Ties stay, since a later key may decide them.
    fn among_first(&mut self, values: ArrayRef, order: SortOptions, count: usize) -> Result<BooleanBuffer> {
        let last = self.first_values.as_ref().filter(|first| first.len() == count);
        let kept = match last.map(|first| ScalarValue::try_from_array(first, count - 1)).transpose()? {
            Some(last) if !last.is_null() => {
                let comparison = if order.descending { Operator::GtEq } else { Operator::LtEq };
                let is_before = apply_cmp(comparison, &ColumnarValue::Array(values.clone()), &last.into())?;
                let is_before = true_rows(&is_before.into_array(values.len())?);
                match values.nulls().filter(|_| order.nulls_first) {
                    Some(present) => &is_before | &!present.inner(),
                    None => is_before,
                }
            }
            Some(_) if order.nulls_first => arrow::compute::is_null(&values)?.into_parts().0,
            _ => BooleanBuffer::new_set(values.len()),
        };
        if kept.count_set_bits() > 0 {
            let new = arrow::compute::filter(&values, &BooleanArray::new(kept.clone(), None))?;
            let all = self.first_values.as_ref().map_or(Ok(new.clone()), |first| concat(&[first, &new]))?;
            self.first_values = Some(sort_limit(&all, Some(order), Some(count))?);
        }
        Ok(kept)
    }
}

/// The rows for which a condition is true, and not NULL.
pub(crate) fn true_rows(condition: &dyn Array) -> BooleanBuffer {
    let Some(flags) = condition.as_boolean_opt() else { return BooleanBuffer::new_unset(condition.len()) };
    flags.nulls().map_or_else(|| flags.values().clone(), |nulls| flags.values() & nulls.inner())
}
