//! Some wells' cells, and what is computed from them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use cytofusion_io::ColumnSource;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan, ident};
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use itertools::Itertools;

use super::kernels::quickened;
use super::planner::Planner;
use crate::sql::cells::{CellsTable, table_of};

/// Where the values of a column are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    /// In [`Flow::of_wells`].
    Well(usize),
    /// Among the columns that are read, and then those that steps compute.
    Cell(usize),
}

/// An expression on some slots.
#[derive(Clone, Debug)]
pub(super) struct Formula {
    expr: Arc<dyn PhysicalExpr>,
    pub inputs: Vec<Slot>,
    schema: SchemaRef,
}

impl Formula {
    pub fn evaluate(&self, rows: usize, column: impl Fn(Slot) -> Result<ArrayRef>) -> Result<ArrayRef> {
        let columns = self.inputs.iter().copied().map(column).try_collect()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        self.expr
            .evaluate(&RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)?
            .into_array(rows)
    }
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Adds a slot.
    Compute(Formula),
    /// Keeps the cells for which a slot is true.
    Keep(Slot),
}

#[derive(Clone, Debug)]
pub(super) struct Flow {
    pub table: Arc<CellsTable>,
    /// The wells whose cells are wanted, ascending. Each has some.
    pub wells: Vec<u32>,
    /// Columns with a value for each of `wells`.
    pub of_wells: Vec<ArrayRef>,
    /// The catalogue's columns that are read.
    pub read: Vec<usize>,
    pub steps: Vec<Step>,
    /// The type of each [`Slot::Cell`].
    pub types: Vec<DataType>,
    /// The columns of the plan's node.
    pub columns: Vec<Slot>,
    is_bare: bool,
}

impl Flow {
    /// The scan's own filters are only hints, which a filter above it repeats.
    pub fn of_scan(plan: &LogicalPlan, scan: &TableScan) -> Result<Option<Self>> {
        let Some(table) = table_of(plan) else { return Ok(None) };
        let wells = table.open.screen.wells.iter().zip(0..).filter(|(well, _)| well.cells > 0).map(|(_, place)| place);
        let wells = UInt32Array::from_iter_values(wells);
        let (mut of_wells, mut read, mut types, mut columns) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for column in scan.projection.clone().unwrap_or_else(|| (0..table.schema().fields().len()).collect()) {
            match table.columns.source(column) {
                ColumnSource::Well(values) => {
                    columns.push(Slot::Well(of_wells.len()));
                    of_wells.push(take(values, &wells, None)?);
                }
                ColumnSource::File(place) => {
                    columns.push(Slot::Cell(read.len()));
                    read.push(*place);
                    types.push(table.columns.schema.field(column).data_type().clone());
                }
            }
        }
        let wells = wells.values().to_vec();
        Ok(Some(Self { table, wells, of_wells, read, steps: Vec::new(), types, columns, is_bare: true }))
    }

    /// Whether nothing has been done to the table, so that its own scan gives the same rows.
    pub fn is_whole_table(&self) -> bool {
        self.is_bare
    }

    /// `input` names the flow's columns, here and below.
    pub fn project(mut self, exprs: &[Expr], input: &DFSchema, planner: &Planner) -> Result<Self> {
        let columns = exprs.iter().map(|expr| self.slot_of(expr, input, planner)).try_collect()?;
        Ok(Self { columns, is_bare: false, ..self })
    }

    pub fn filter(mut self, predicate: &Expr, input: &DFSchema, planner: &Planner) -> Result<Self> {
        self.is_bare = false;
        for condition in split_conjunction(predicate) {
            match self.slot_of(condition, input, planner)? {
                slot if *self.type_of(slot) != DataType::Boolean => {
                    return plan_err!("a condition is not true or false");
                }
                Slot::Well(column) => {
                    let passing =
                        self.of_wells[column].as_boolean().iter().zip(0..).filter(|(passes, _)| *passes == Some(true));
                    self.keep_wells(&passing.map(|(_, place)| place).collect())?;
                }
                slot => self.steps.push(Step::Keep(slot)),
            }
        }
        Ok(self)
    }

    /// Keeps the wells at the ascending `places`.
    pub fn keep_wells(&mut self, places: &UInt32Array) -> Result<()> {
        self.is_bare = false;
        self.wells = places.values().iter().map(|&place| self.wells[place as usize]).collect();
        self.of_wells = self.of_wells.iter().map(|values| take(values, places, None)).try_collect()?;
        Ok(())
    }

    pub fn add_of_wells(&mut self, values: ArrayRef) -> Slot {
        self.of_wells.push(values);
        Slot::Well(self.of_wells.len() - 1)
    }

    pub fn type_of(&self, slot: Slot) -> &DataType {
        match slot {
            Slot::Well(column) => self.of_wells[column].data_type(),
            Slot::Cell(column) => &self.types[column],
        }
    }

    /// Whether `expr` is the same for all the cells of a well.
    pub fn is_of_wells(&self, expr: &Expr, input: &DFSchema) -> bool {
        let is_of_wells = |column| {
            matches!(input.maybe_index_of_column(column).map(|place| self.columns[place]), Some(Slot::Well(_)))
        };
        !expr.is_volatile() && expr.column_refs().into_iter().all(is_of_wells)
    }

    /// Adds what it takes to have `expr` in a slot. Each of its largest parts that is the same throughout a well is
    /// computed at once, for the wells.
    pub fn slot_of(&mut self, expr: &Expr, input: &DFSchema, planner: &Planner) -> Result<Slot> {
        let expr = expr.clone().unalias_nested().data;
        if let Expr::Column(column) = &expr {
            return Ok(self.columns[input.index_of_column(column)?]);
        }
        if let Some(slot) = self.computed_for_wells(&expr, input, planner) {
            return Ok(slot);
        }
        let mut inputs = Vec::new();
        let lift = |part: Expr| {
            let slot = match &part {
                Expr::Column(column) => Some(self.columns[input.index_of_column(column)?]),
                _ if part.any_column_refs() => self.computed_for_wells(&part, input, planner),
                _ => None,
            };
            Ok(match slot {
                Some(slot) => Transformed::new(name(slot, &mut inputs), true, TreeNodeRecursion::Jump),
                None => Transformed::no(part),
            })
        };
        let lifted = expr.transform_down(lift)?.data;
        let formula = self.compile(lifted, inputs, planner)?;
        self.types.push(formula.expr.data_type(&formula.schema)?);
        self.steps.push(Step::Compute(formula));
        Ok(Slot::Cell(self.types.len() - 1))
    }

    /// `None` also if it fails, since a condition on the cells may keep it from the wells for which it does.
    fn computed_for_wells(&mut self, expr: &Expr, input: &DFSchema, planner: &Planner) -> Option<Slot> {
        self.is_of_wells(expr, input).then_some(())?;
        let mut inputs = Vec::new();
        let rename = |part: Expr| match &part {
            Expr::Column(column) => {
                Ok(Transformed::yes(name(self.columns[input.index_of_column(column)?], &mut inputs)))
            }
            _ => Ok(Transformed::no(part)),
        };
        let renamed = expr.clone().transform_up(rename).ok()?.data;
        let values =
            self.compile(renamed, inputs, planner).ok()?.evaluate(self.wells.len(), |slot| self.values_of(slot));
        Some(self.add_of_wells(values.ok()?))
    }

    /// Each well's value in a [`Slot::Well`].
    pub fn values_of(&self, slot: Slot) -> Result<ArrayRef> {
        match slot {
            Slot::Well(column) => Ok(self.of_wells[column].clone()),
            Slot::Cell(_) => plan_err!("a column differs within wells"),
        }
    }

    fn compile(&self, expr: Expr, inputs: Vec<Slot>, planner: &Planner) -> Result<Formula> {
        let field = |(place, &slot): (usize, &Slot)| Field::new(place.to_string(), self.type_of(slot).clone(), true);
        let schema = Arc::new(Schema::new(inputs.iter().enumerate().map(field).collect_vec()));
        let named = DFSchema::try_from(schema.clone())?;
        let expr = create_physical_expr(
            &quickened(expr, &named)?,
            &named,
            planner.state.execution_props(),
            &Default::default(),
        )?;
        Ok(Formula { expr, inputs, schema })
    }

    /// The slot from which `slot` is only widened to doubles, if there is one.
    pub fn narrowest(&self, slot: Slot) -> Slot {
        let Slot::Cell(column) = slot else { return slot };
        let mut computed =
            self.steps.iter().filter_map(|step| if let Step::Compute(formula) = step { Some(formula) } else { None });
        let Some(formula) = column.checked_sub(self.read.len()).and_then(|place| computed.nth(place)) else {
            return slot;
        };
        let is_of_a_column = formula.expr.downcast_ref::<CastExpr>().is_some_and(|cast| cast.expr().is::<Column>());
        match formula.inputs[..] {
            [from]
                if is_of_a_column
                    && self.types[column] == DataType::Float64
                    && *self.type_of(from) == DataType::Float32 =>
            {
                from
            }
            _ => slot,
        }
    }
}

/// The column by which a formula with these `inputs` knows `slot`.
fn name(slot: Slot, inputs: &mut Vec<Slot>) -> Expr {
    let place = inputs.iter().position(|&known| known == slot).unwrap_or(inputs.len());
    inputs.extend((place == inputs.len()).then_some(slot));
    ident(place.to_string())
}
