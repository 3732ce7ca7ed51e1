//! `--where`, applied as the cells are read.

use std::ops::Range;

use arrow::array::{ArrayRef, BooleanArray};
use cytofusion_core::{Error, Result, fingerprint};
use cytofusion_io::{CellColumns, CellFilter, Screen};

use crate::predicate::{BoundPredicate, Predicate};

/// A SQL condition on the columns of the table `cells`.
#[derive(Debug)]
pub(crate) struct WherePredicate {
    label: String,
    predicate: BoundPredicate,
    columns: CellColumns,
    in_files: Vec<usize>,
}

impl WherePredicate {
    pub fn new(screen: &Screen, predicate: &Predicate) -> Result<Self> {
        let all = CellColumns::of(screen);
        let label = predicate.label.clone();
        let predicate = predicate.bind(&all.schema, "the cells or the plate map")?;
        let columns = all.project(&predicate.columns).map_err(Error::internal)?;
        Ok(Self { label, predicate, in_files: columns.in_files(), columns })
    }
}

impl CellFilter for WherePredicate {
    fn columns(&self) -> &[usize] {
        &self.in_files
    }

    fn version_in(&self, wells: Range<usize>) -> u64 {
        fingerprint((&self.label, self.columns.version_in(wells)))
    }

    fn keep(&self, wells: &[u32], columns: &[ArrayRef]) -> Result<BooleanArray> {
        self.predicate.evaluate(&self.columns.rows(wells, columns).map_err(Error::internal)?)
    }
}
