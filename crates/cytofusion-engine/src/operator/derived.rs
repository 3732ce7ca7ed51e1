//! The table `derived`: each well's mean of the columns of `--derive`, and its percent of cells in each `--gate`.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use cytofusion_analysis::readouts::CELLS;
use cytofusion_core::{Error, PlateId, Result, fingerprint};
use cytofusion_io::{CellColumns, Role, Screen, pick_names};
use cytofusion_store::tables::TableBuilder;
use datafusion::common::DFSchema;
use datafusion::physical_plan::PhysicalExpr;
use itertools::{Itertools, izip};

use super::field_check::BadFields;
use super::job::Job;
use super::unit::Unit;
use crate::conditions::control_percentiles::Thresholds;
use crate::conditions::formulas::Formula;
use crate::datafusion_setup::plain_context;

/// The formulas of a run, ready to be evaluated on its cells.
pub(crate) struct Derived<'a> {
    job: &'a Job,
    formulas: Vec<(&'a Formula, Arc<dyn PhysicalExpr>)>,
    thresholds: &'a Thresholds,
    /// The columns that the formulas read.
    columns: CellColumns,
}

/// The running total of one formula over the cells of a well.
#[derive(Clone, Copy, Default)]
struct FormulaTotal {
    sum: f64,
    /// The well's cells, and those for which the formula is not NULL.
    cells: u64,
    defined: u64,
}

impl<'a> Derived<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        let all = CellColumns::of(&job.design.screen);
        let (formulas, thresholds) = job.formulas()?;
        let used = formulas
            .iter()
            .flat_map(|formula| formula.expr.column_refs())
            .filter_map(|column| all.schema.index_of(&column.name).ok());
        let columns = all.project(&used.sorted().dedup().collect_vec())?;
        let plan = |formula: &'a Formula| {
            let schema = DFSchema::try_from(columns.schema.clone());
            let physical =
                schema.and_then(|schema| plain_context(1).state().create_physical_expr(formula.expr.clone(), &schema));
            let physical = physical.map_err(|error| cannot_apply(formula, &error))?;
            Ok((formula, physical))
        };
        Ok(Self { job, formulas: formulas.iter().map(plan).collect::<Result<_>>()?, thresholds, columns })
    }

    /// The features that `--readouts` names, as columns of the catalogue.
    pub fn readout_features(&self) -> Result<Vec<usize>> {
        let catalog = &self.job.design.screen.catalog;
        let count = self.job.count_column().map(|column| &catalog.columns[column].name);
        let is_listed = |name: &str| {
            self.job.config.features.iter().flat_map(|list| list.split(',')).any(|entry| entry.trim() == name)
        };
        let features = catalog
            .columns
            .iter()
            .positions(|column| column.role == Role::Feature || is_listed(&column.name) || Some(&column.name) == count)
            .collect_vec();
        let own = self.formulas.iter().map(|(formula, _)| formula.name.as_str()).chain([CELLS]);
        let names = features.iter().map(|&column| catalog.columns[column].name.as_str()).chain(own);
        let picked = pick_names("--readouts", &self.job.config.readouts, names)?;
        Ok(picked.into_iter().filter_map(|place| features.get(place).copied()).collect())
    }

    /// The version of a plate's file of `derived`, given the version of its other files (`of_pass`). It is `None` if
    /// there are no formulas.
    pub fn version(&self, plate: usize, of_pass: u64) -> Option<u64> {
        let wells = &self.job.design.screen.plates[plate].wells;
        let config = &self.job.config;
        let models = self.job.models.iter().map(|model| model.text()).collect_vec();
        let formulas =
            (&config.derive, &config.gate, models, config.no_corrections, self.thresholds.version_in(wells.clone()));
        (!self.formulas.is_empty()).then(|| fingerprint((of_pass, formulas, self.columns.version_in(wells.clone()))))
    }

    /// The rows of `derived` for each of a unit's plates.
    pub(super) fn rows(&self, unit: &Unit, bad_fields: &BadFields) -> Result<Vec<RecordBatch>> {
        let totals = self.add_up(unit, bad_fields)?;
        unit.plates.iter().map(|&plate| self.rows_of(plate, &totals)).collect()
    }

    /// For each formula, a total for each of the screen's wells.
    fn add_up(&self, unit: &Unit, bad_fields: &BadFields) -> Result<Vec<Vec<FormulaTotal>>> {
        let screen = &self.job.design.screen;
        let read = self.columns.in_files();
        let mut is_sound = vec![true; unit.order.cells()];
        for (field, _) in bad_fields.fields().filter(|_| !self.job.config.no_corrections) {
            is_sound[field.cells.clone()].fill(false);
        }
        let mut totals = vec![vec![FormulaTotal::default(); screen.wells.len()]; self.formulas.len()];
        let _prefetched = unit.order.prefetch(screen, &read)?;
        unit.order.scan(screen, &read, |batch, places| {
            let rows = self.columns.rows(&batch.wells, &batch.columns)?;
            for ((formula, expr), totals) in self.formulas.iter().zip(&mut totals) {
                let values = expr.evaluate(&rows).and_then(|values| values.into_array(rows.num_rows()));
                let values = values.map_err(|error| cannot_apply(formula, &error))?;
                let values = arrow::compute::cast(&values, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>();
                for (row, &well, place) in izip!(0.., &batch.wells, places) {
                    if place.is_some_and(|place| is_sound[place as usize]) {
                        let total = &mut totals[well as usize];
                        total.cells += 1;
                        if values.is_valid(row) {
                            total.sum += values.value(row);
                            total.defined += 1;
                        }
                    }
                }
            }
            Ok(())
        })?;
        Ok(totals)
    }

    fn rows_of(&self, plate: usize, totals: &[Vec<FormulaTotal>]) -> Result<RecordBatch> {
        let screen = &self.job.design.screen;
        let mut rows = Vec::new();
        for ((formula, _), totals) in self.formulas.iter().zip(totals) {
            // A cell without a value is outside a gate, as with --where; but a plate with none was not measured.
            let is_measured = screen.wells_with_cells(plate).any(|well| totals[well].defined > 0);
            let value = |total: FormulaTotal| match formula.is_gate {
                true => 100.0 * total.sum / total.cells as f64,
                false => total.sum / total.defined as f64,
            };
            rows.extend(
                screen.wells_with_cells(plate).map(|well| (*formula, well, is_measured.then(|| value(totals[well])))),
            );
        }
        derived_table(&screen.plates[plate].id, screen, &rows)
    }
}

/// Makes a plate's rows of `derived`. Each of `rows` is a formula, a place among the screen's wells, and a value.
pub(crate) fn derived_table(
    plate: &PlateId,
    screen: &Screen,
    rows: &[(&Formula, usize, Option<f64>)],
) -> Result<RecordBatch> {
    TableBuilder::of(rows)
        .text("plate", |_| Some(plate.as_str()))
        .text("well", |&(_, well, _)| Some(screen.wells[well].well?.to_string()))
        .text("readout", |(formula, ..)| Some(&formula.name))
        .flag("is_gate", |(formula, ..)| formula.is_gate)
        .number("value", |&(.., value)| value)
        .finish()
}

fn cannot_apply(formula: &Formula, error: &datafusion::error::DataFusionError) -> Error {
    Error::usage(format!("cannot apply {}", formula.label))
        .detail(error.find_root().message())
        .detail("compare text with text in single quotes, and numbers with numbers")
}
