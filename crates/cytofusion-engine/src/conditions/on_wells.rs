//! Conditions on wells, such as that of `--controls`, evaluated for the design.

use arrow::array::RecordBatch;
use cytofusion_analysis::design::{Conditions, WellCondition};
use cytofusion_core::Result;

use super::predicate::Predicate;

/// Evaluates conditions as SQL does in a query.
pub struct SqlConditions;

impl Conditions for SqlConditions {
    fn names(&self, flag: &'static str, sql: &str) -> Result<Vec<String>> {
        Ok(Predicate::parse(flag, sql)?.names())
    }

    fn evaluate(&self, flag: &'static str, sql: &str, wells: &RecordBatch, table: &str) -> Result<WellCondition> {
        let predicate = Predicate::parse(flag, sql)?;
        let bound = predicate.bind(wells.schema_ref(), table)?;
        let columns = wells.project(&bound.columns)?;
        let matches = bound.evaluate(&columns)?.values().iter().collect();
        Ok(WellCondition { label: predicate.label, columns, matches })
    }
}
