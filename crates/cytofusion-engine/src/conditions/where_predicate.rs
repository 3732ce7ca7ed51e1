//! `--where`, applied as the cells are read.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use cytofusion_core::{Error, Result, fingerprint};
use cytofusion_io::{CellChecks, CellColumns, CellFilter, Inputs, Screen};
use datafusion::logical_expr::Expr;

use super::control_percentiles::{ControlPercentiles, Thresholds, design_for, is_called_in};
use super::predicate::{BoundPredicate, Predicate};

/// A SQL condition on the columns of the table `cells`.
#[derive(Debug)]
pub(crate) struct WherePredicate {
    label: String,
    predicate: BoundPredicate,
    columns: CellColumns,
    in_files: Vec<usize>,
    thresholds: Thresholds,
}

const TABLE: &str = "the cells or the plate map";

impl WherePredicate {
    pub fn new(screen: &Screen, predicate: &Predicate) -> Result<Self> {
        let all = CellColumns::of(screen);
        Self::of(&all, predicate, predicate.resolve(&all.schema, TABLE)?.1, Thresholds::default())
    }

    /// Like [`Self::new`], for a condition that may call `control_percentile`. The percentile is taken over all the
    /// controls' cells, before the condition drops any.
    pub fn with_controls(screen: &Arc<Screen>, predicate: &Predicate, inputs: &Inputs) -> Result<Self> {
        let all = CellColumns::of(screen);
        let (_, logical) = predicate.resolve(&all.schema, TABLE)?;
        if !is_called_in(&logical) {
            return Self::of(&all, predicate, logical, Thresholds::default());
        }
        let design = design_for(screen.clone(), &inputs.config)?;
        let mut percentiles = ControlPercentiles::new(&design, &inputs.cache, inputs.checks == CellChecks::Enforced);
        let logical = percentiles.fill_in(logical)?;
        Self::of(&all, predicate, logical, percentiles.thresholds)
    }

    fn of(all: &CellColumns, predicate: &Predicate, logical: Expr, thresholds: Thresholds) -> Result<Self> {
        let bound = predicate.bind_resolved(logical, &all.schema)?;
        let columns = all.project(&bound.columns).map_err(Error::internal)?;
        Ok(Self { label: predicate.label.clone(), predicate: bound, in_files: columns.in_files(), columns, thresholds })
    }
}

impl CellFilter for WherePredicate {
    fn columns(&self) -> &[usize] {
        &self.in_files
    }

    fn version_in(&self, wells: Range<usize>) -> u64 {
        fingerprint((&self.label, self.columns.version_in(wells.clone()), self.thresholds.version_in(wells)))
    }

    fn keep(&self, wells: &[u32], columns: &[ArrayRef]) -> Result<BooleanArray> {
        self.predicate.evaluate(&self.columns.rows(wells, columns).map_err(Error::internal)?)
    }
}
