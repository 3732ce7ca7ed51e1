//! The `cells` table.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use cytofusion_core::{Config, Error, Resources};
use cytofusion_io::CellColumns;
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

use super::pruning;
use crate::error::to_datafusion;
use crate::open_screen::OpenScreen;
use crate::operator::{CellScan, CellScanExec, Opened};

#[derive(Debug)]
pub(super) struct CellsTable {
    pub open: Arc<OpenScreen>,
    schema: SchemaRef,
    /// The columns that are the same throughout a well, by which filters can leave plates unread.
    well_columns: CellColumns,
}

/// What our table functions read, and where their arguments' defaults come from.
#[derive(Clone, Debug)]
pub(super) struct FunctionInputs {
    pub config: Config,
    pub resources: Resources,
    pub cells: Option<Arc<CellsTable>>,
}

impl FunctionInputs {
    /// The table `cells`, without which `function` cannot be called.
    pub fn cells(&self, function: &str) -> Result<Arc<CellsTable>, Error> {
        self.cells
            .clone()
            .ok_or_else(|| Error::usage(format!("{function} reads the cells")).detail("name them with --cells"))
    }
}

impl CellsTable {
    pub fn new(open: Arc<OpenScreen>) -> Self {
        let columns = CellColumns::of(&open.screen);
        Self { well_columns: columns.of_wells(), schema: columns.schema, open }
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
        let (screen, partitions) = (&self.open.screen, session.config().target_partitions());
        let wells = || self.well_columns.rows(&(0..screen.wells.len() as u32).collect_vec(), &[]).ok();
        let parts = match pruning::passing(session, filters, wells) {
            Some(wells) => screen.parts_of(wells.into_iter().map(|well| screen.wells[well].plate).dedup()),
            None => screen.parts_of(0..screen.plates.len()),
        };
        let shares = screen.divide(&parts, partitions).into_iter().filter(|parts| !parts.is_empty());
        let columns: Vec<usize> = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        let scan = CellScan { screen: Opened::Here(self.open.clone()), columns, version: screen.version() };
        Ok(Arc::new(CellScanExec::new(scan, schema, &shares.collect_vec(), partitions).map_err(to_datafusion)?))
    }
}
