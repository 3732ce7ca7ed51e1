//! The `cells` table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

use super::pruning;
use crate::cell_columns::CellColumns;
use crate::operator::{Assignment, Job, ScreenExec, Work};

#[derive(Debug)]
pub(super) struct CellsTable {
    job: Arc<Job>,
    schema: SchemaRef,
    /// Those that are the same throughout a well.
    well_columns: CellColumns,
}

impl CellsTable {
    pub fn new(job: Job) -> Self {
        let columns = CellColumns::of(&job.design.screen);
        Self { well_columns: columns.of_wells(), schema: columns.schema, job: Arc::new(job) }
    }
}

#[async_trait]
impl TableProvider for CellsTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(pruning::wanted(filters, &self.well_columns.schema))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (screen, partitions) = (&self.job.design.screen, session.config().target_partitions());
        let wells = || self.well_columns.rows(&(0..screen.wells.len() as u32).collect_vec(), &[]).ok();
        let parts = match pruning::passing(session, filters, wells) {
            Some(wells) => screen.parts_of(wells.into_iter().map(|well| screen.wells[well].plate).dedup()),
            None => screen.parts_of(0..screen.plates.len()),
        };
        let shares = screen.divide(&parts, partitions).into_iter().filter(|parts| !parts.is_empty());
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let work = Work::Cells { columns, version: screen.version() };
        Ok(Arc::new(ScreenExec::new(
            self.job.clone(),
            work,
            &shares.map(Assignment::of_parts).collect_vec(),
            partitions,
        )?))
    }
}
