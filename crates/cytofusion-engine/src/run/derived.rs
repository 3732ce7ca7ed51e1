//! The table `derived`: each well's mean of the columns of `--derive`, and its percent of cells in each `--gate`.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Float64Type;
use cytofusion_analysis::assay::CELLS;
use cytofusion_core::{Error, ErrorKind, Result, fingerprint};
use cytofusion_io::{CellColumns, Faults, Part, Role, pick_names};
use cytofusion_store::tables::{DERIVED, Table};
use cytofusion_store::{PartRecord, Transaction};
use datafusion::common::DFSchema;
use datafusion::physical_plan::PhysicalExpr;
use itertools::Itertools;
use rayon::prelude::*;

use crate::datafusion_setup::plain_context;
use crate::formulas::Formula;
use crate::operator::Job;

/// The formulas of a run, ready to be evaluated on its cells.
pub(super) struct Derived<'a> {
    job: &'a Job,
    formulas: Vec<(Formula, Arc<dyn PhysicalExpr>)>,
    /// The columns that they read.
    columns: CellColumns,
}

/// One formula in some cells of a well.
#[derive(Clone, Copy, Default)]
struct Total {
    sum: f64,
    /// The cells for which the formula is not NULL.
    defined: u64,
}

/// By well, a total for each formula.
type Totals = BTreeMap<usize, Vec<Total>>;

impl<'a> Derived<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        let all = CellColumns::of(&job.design.screen);
        let formulas = Formula::all(&job.config, &all.schema, &job.models)?;
        let used = formulas
            .iter()
            .flat_map(|formula| formula.expr.column_refs())
            .filter_map(|column| all.schema.index_of(&column.name).ok());
        let columns = all.project(&used.sorted().dedup().collect_vec())?;
        let plan = |formula: Formula| {
            let schema = DFSchema::try_from(columns.schema.clone());
            let physical =
                schema.and_then(|schema| plain_context(1).state().create_physical_expr(formula.expr.clone(), &schema));
            let physical = physical.map_err(|error| cannot_apply(&formula, &error))?;
            Ok((formula, physical))
        };
        Ok(Self { job, formulas: formulas.into_iter().map(plan).collect::<Result<_>>()?, columns })
    }

    /// The features that `--readouts` names, as columns of the catalogue.
    pub fn readout_features(&self) -> Result<Vec<usize>> {
        let catalog = &self.job.design.screen.catalog;
        let is_listed = |name: &str| {
            self.job.config.features.iter().flat_map(|list| list.split(',')).any(|entry| entry.trim() == name)
        };
        let features = catalog
            .columns
            .iter()
            .positions(|column| column.role == Role::Feature || is_listed(&column.name))
            .collect_vec();
        let own = self.formulas.iter().map(|(formula, _)| formula.name.as_str()).chain([CELLS]);
        let names = features.iter().map(|&column| catalog.columns[column].name.as_str()).chain(own);
        let picked = pick_names("--readouts", &self.job.config.readouts, names)?;
        Ok(picked.into_iter().filter_map(|place| features.get(place).copied()).collect())
    }

    /// The files of `plates`; none if there are no formulas.
    pub fn parts(&self, plates: &[usize]) -> Vec<PartRecord> {
        plates.iter().filter(|_| !self.formulas.is_empty()).map(|&plate| self.part(plate)).collect()
    }

    fn part(&self, plate: usize) -> PartRecord {
        let (screen, config) = (&self.job.design.screen, &self.job.config);
        let (wells, models) =
            (&screen.plates[plate].wells, self.job.models.iter().map(|model| model.text()).collect_vec());
        let of_wells = self.columns.version_in(wells.clone());
        let version = fingerprint((screen.version_of(plate), &config.derive, &config.gate, models, of_wells));
        PartRecord::new(DERIVED, screen.plates[plate].id.as_str(), version)
    }

    /// Writes the files that `plates` lack, and returns the faults of the plates that cannot be read.
    pub fn write(&self, plates: &[usize], transaction: &Transaction) -> Result<Faults> {
        let screen = &self.job.design.screen;
        let lacking =
            plates.iter().copied().filter(|&plate| !self.formulas.is_empty() && !transaction.has(&self.part(plate)));
        let write_unit = |plates: &Vec<usize>| {
            let pieces = screen.pieces(&screen.parts_of(plates.iter().copied()));
            let totals = match pieces.par_iter().map(|piece| self.add_up(piece)).collect::<Result<Vec<Totals>>>() {
                Err(fault) if fault.kind == ErrorKind::Failed => {
                    return Ok(plates.iter().map(|&plate| (plate, fault.clone())).collect());
                }
                totals => totals?,
            };
            plates
                .iter()
                .try_for_each(|&plate| transaction.store.write_as(&self.part(plate), &self.rows(plate, &totals)?))?;
            Ok(Faults::new())
        };
        let faults: Vec<Faults> =
            screen.units(&lacking.collect_vec(), u64::MAX).par_iter().map(write_unit).collect::<Result<_>>()?;
        Ok(faults.into_iter().flatten().collect())
    }

    fn add_up(&self, piece: &Part) -> Result<Totals> {
        let (screen, read, mut totals) = (&self.job.design.screen, self.columns.in_files(), Totals::new());
        let _prefetched = screen.prefetch([piece].into_iter(), &read)?;
        for batch in screen.scan(piece, &read)? {
            let batch = batch?;
            let rows = self.columns.rows(&batch.wells, &batch.columns)?;
            let (first, last) =
                batch.wells.iter().map(|&well| well as usize).minmax().into_option().unwrap_or_default();
            for (place, (formula, expr)) in self.formulas.iter().enumerate() {
                let values = expr.evaluate(&rows).and_then(|values| values.into_array(rows.num_rows()));
                let values = values.map_err(|error| cannot_apply(formula, &error))?;
                let values = arrow::compute::cast(&values, &arrow::datatypes::DataType::Float64)?;
                let (values, mut own) =
                    (values.as_primitive::<Float64Type>(), vec![Total::default(); last + 1 - first]);
                for (row, well) in batch.kept_wells().enumerate() {
                    if let Some(well) = well.filter(|_| values.is_valid(row)) {
                        own[well - first].sum += values.value(row);
                        own[well - first].defined += 1;
                    }
                }
                for (well, more) in (first..).zip(own).filter(|(_, more)| more.defined > 0) {
                    let total =
                        &mut totals.entry(well).or_insert_with(|| vec![Total::default(); self.formulas.len()])[place];
                    (total.sum, total.defined) = (total.sum + more.sum, total.defined + more.defined);
                }
            }
        }
        Ok(totals)
    }

    fn rows(&self, plate: usize, pieces: &[Totals]) -> Result<RecordBatch> {
        let screen = &self.job.design.screen;
        let mut rows = Vec::new();
        for (place, (formula, _)) in self.formulas.iter().enumerate() {
            let total = |well: usize| {
                let own = pieces.iter().filter_map(|totals| Some(totals.get(&well)?[place]));
                own.fold(Total::default(), |all, more| Total {
                    sum: all.sum + more.sum,
                    defined: all.defined + more.defined,
                })
            };
            let totals = screen.wells_with_cells(plate).map(|well| (well, total(well))).collect_vec();
            // A cell without a value is outside a gate, as with --where; but a plate with none was not measured.
            let is_measured = totals.iter().any(|(_, total)| total.defined > 0);
            let value = |well: usize, total: Total| match formula.is_gate {
                true => 100.0 * total.sum / screen.wells[well].cells as f64,
                false => total.sum / total.defined as f64,
            };
            rows.extend(
                totals.into_iter().map(|(well, total)| (formula, well, is_measured.then(|| value(well, total)))),
            );
        }
        Table::of(&rows)
            .text("plate", |_| Some(screen.plates[plate].id.as_str()))
            .text("well", |&(_, well, _)| Some(screen.wells[well].well?.to_string()))
            .text("readout", |(formula, ..)| Some(&formula.name))
            .flag("is_gate", |(formula, ..)| formula.is_gate)
            .number("value", |&(.., value)| value)
            .finish()
    }
}

fn cannot_apply(formula: &Formula, error: &datafusion::error::DataFusionError) -> Error {
    Error::usage(format!("cannot apply {}", formula.label))
        .detail(error.find_root().message())
        .detail("compare text with text in single quotes, and numbers with numbers")
}
