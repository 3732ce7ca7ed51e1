//! Finding each cell's group. Where it can be, each cell is given a *code*: a small number that only cells with the
//! same keys share. The keys are then looked up once for each code.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Int32Type, Int64Type, Schema, UInt32Type};
use cytofusion_io::Run;
use cytofusion_stats::codes::{self, Lookup, RowCodes};
use datafusion::error::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use itertools::Itertools;

use crate::operator::cell_scan::ScanExpression;

#[derive(Debug)]
pub(crate) struct Key {
    pub formula: ScanExpression,
    /// Whether the key is the same throughout a well. Its input columns then come as dictionaries.
    pub is_of_wells: bool,
}

/// The groups of one batch's cells.
pub(super) struct Groups {
    /// The number of groups, including those of earlier batches.
    pub count: usize,
    /// The runs of cells that have one group, each with that group as its value. It is `None` if the runs would be
    /// short.
    pub runs: Option<Vec<Run>>,
    of_cells: OnceCell<Vec<usize>>,
    sizes: OnceCell<Vec<(usize, u64)>>,
}

impl Groups {
    fn in_runs(count: usize, runs: Vec<Run>) -> Self {
        Self { count, runs: Some(runs), of_cells: OnceCell::new(), sizes: OnceCell::new() }
    }

    /// Each group of the batch and its number of cells, which are counted once for all the calls.
    pub fn sizes(&self) -> &[(usize, u64)] {
        self.sizes.get_or_init(|| {
            let mut cells = vec![0_u32; self.count];
            self.of_cells().iter().for_each(|&group| cells[group] = cells[group].wrapping_add(1));
            cells.into_iter().map(u64::from).enumerate().filter(|&(_, cells)| cells > 0).collect()
        })
    }

    pub fn of_cells(&self) -> &[usize] {
        self.of_cells.get_or_init(|| {
            let runs = self.runs.as_deref().unwrap_or_default();
            let mut groups = Vec::with_capacity(Run::rows(runs));
            runs.iter().for_each(|run| groups.resize(groups.len() + run.length as usize, run.value as usize));
            groups
        })
    }
}

pub(super) struct GroupNumbers {
    /// The keys of the groups so far, or `None` for a query without keys, which has one group.
    known: Option<Box<dyn GroupValues>>,
    /// The group of each row of the wells so far, if all the keys are of wells.
    of_well_rows: Lookup<usize>,
}

impl GroupNumbers {
    pub fn new(keys: &[Key]) -> Result<Self> {
        let field = |key: &Key| key.formula.field().map(|field| Field::new("key", field.data_type().clone(), true));
        let schema = Arc::new(Schema::new(keys.iter().map(field).collect::<Result<Vec<_>>>()?));
        let known = (!keys.is_empty()).then(|| new_group_values(schema, &GroupOrdering::None)).transpose()?;
        Ok(Self { known, of_well_rows: Lookup::default() })
    }

    pub fn count(&self) -> usize {
        self.known.as_ref().map_or(1, |known| known.len())
    }

    pub fn size(&self) -> usize {
        self.known.as_ref().map_or(0, |known| known.size()) + self.of_well_rows.size()
    }

    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        self.known.map_or(Ok(Vec::new()), |mut known| known.emit(EmitTo::All))
    }

    pub fn number(&mut self, keys: &[Key], cells: &RecordBatch) -> Result<Groups> {
        let Some(known) = &mut self.known else {
            let runs = vec![Run { value: 0, length: cells.num_rows() as u32 }];
            return Ok(Groups::in_runs(1, runs));
        };
        let of_cells = |key: &Key| key.formula.evaluate(cells.num_rows(), |column| Ok(cells.column(column).clone()));
        let cell_keys: Vec<ArrayRef> = keys.iter().filter(|key| !key.is_of_wells).map(of_cells).try_collect()?;
        let mut look_up = |rows: Vec<u32>| {
            let mut groups = Vec::new();
            known.intern(&keys_at(&rows.into(), keys, &cell_keys, cells)?, &mut groups).map(|()| groups)
        };

        let well_rows = cells.column(0).as_primitive::<UInt32Type>().values();
        if cell_keys.is_empty() && !Run::are_short(well_rows) {
            let mut runs = Run::all_in(well_rows);
            let starts = runs.iter().scan(0, |start, run| Some(std::mem::replace(start, *start + run.length)));
            let groups = look_up(starts.collect())?;
            runs.iter_mut().zip(groups).for_each(|(run, group)| run.value = group as u32);
            return Ok(Groups::in_runs(self.count(), runs));
        }

        let groups = if cell_keys.is_empty() {
            self.of_well_rows.map(well_rows, look_up)?
        } else {
            let of_wells = (cell_keys.len() < keys.len()).then(|| codes::of_u32(well_rows));
            match of_wells.into_iter().chain(cell_keys.iter().map(codes_of)).reduce(|a, b| a?.and(&b?)).flatten() {
                Some(codes) => codes.map_by_example(look_up)?,
                None => look_up((0..cells.num_rows() as u32).collect())?,
            }
        };
        Ok(Groups { count: self.count(), runs: None, of_cells: groups.into(), sizes: OnceCell::new() })
    }
}

/// The values that `keys` have at `rows`. A key that is the same throughout a well is evaluated only here, and so only
/// for the wells of those rows.
fn keys_at(rows: &UInt32Array, keys: &[Key], cell_keys: &[ArrayRef], cells: &RecordBatch) -> Result<Vec<ArrayRef>> {
    let decoded = |column: usize| {
        let coded = cells.column(column).as_dictionary::<UInt32Type>();
        Ok(take(coded.values(), &take(coded.keys(), rows, None)?, None)?)
    };
    let mut cell_keys = cell_keys.iter();
    let mut values = Vec::new();
    for key in keys {
        values.push(match (!key.is_of_wells).then(|| cell_keys.next()).flatten() {
            Some(of_cells) => take(of_cells, rows, None)?,
            None => key.formula.evaluate(rows.len(), decoded)?,
        });
    }
    Ok(values)
}

/// Codes for flags, and for whole numbers that lie close together, as the bins of a histogram do.
fn codes_of(key: &ArrayRef) -> Option<RowCodes> {
    let missing = key.nulls().map_or(Vec::new(), |present| (!present.inner()).set_indices().collect());
    match key.data_type() {
        DataType::Boolean => codes::of_u32(&key.as_boolean().values().iter().map(u32::from).collect_vec()),
        DataType::Int32 => codes::of_i32(key.as_primitive::<Int32Type>().values()),
        DataType::Int64 => codes::of_i64(key.as_primitive::<Int64Type>().values()),
        DataType::Float32 => codes::of_f32(key.as_primitive::<Float32Type>().values(), &missing),
        DataType::Float64 => codes::of_f64(key.as_primitive::<Float64Type>().values(), &missing),
        _ => None,
    }
    .map(|codes| codes.with_missing(&missing))
}
