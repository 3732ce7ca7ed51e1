//! The `cells` table.

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use cytofusion_core::{Config, Error, PROGRAM_BYTES, Resources, counted};
use cytofusion_io::CellColumns;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

use super::distribution::OnCluster;
use super::pruning;
use crate::error::to_datafusion;
use crate::open_screen::OpenScreen;
use crate::operator::{CellScan, CellScanExec, Opened};

/// The rows that one scan has in memory: in pages, in batches on their way, and with whoever takes them.
const ROWS_HELD: usize = 150_000;

#[derive(Debug)]
pub(super) struct CellsTable {
    pub open: Arc<OpenScreen>,
    schema: SchemaRef,
    /// The columns that are the same throughout a well, by which filters can leave plates unread.
    well_columns: CellColumns,
    pub columns: CellColumns,
    pub resources: Resources,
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

/// The table `cells`, if `plan` is a scan of it.
pub(super) fn table_of(plan: &LogicalPlan) -> Option<Arc<CellsTable>> {
    let LogicalPlan::TableScan(scan) = plan else { return None };
    (source_as_provider(&scan.source).ok()? as Arc<dyn Any + Send + Sync>).downcast().ok()
}

impl CellsTable {
    pub fn new(open: Arc<OpenScreen>, resources: &Resources) -> Self {
        let columns = CellColumns::of(&open.screen);
        Self {
            well_columns: columns.of_wells(),
            schema: columns.schema.clone(),
            columns,
            open,
            resources: resources.clone(),
        }
    }

    /// How many scans of some `columns` fit in half the memory. A scan cannot spill, so one that fits nowhere is refused.
    pub fn scans_that_fit(&self, columns: &Schema, rows: usize) -> Result<usize, Error> {
        let row_bytes: usize =
            columns.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(16)).sum();
        let bytes = (row_bytes * rows.min(ROWS_HELD)) as u64;
        if bytes > PROGRAM_BYTES {
            let what = format!("reading {} of cells at once", counted(columns.fields().len(), "column"));
            self.resources.require_room(what, bytes).map_err(|error| error.detail("or select fewer columns"))?;
        }
        Ok((self.resources.memory_limit / 2 / bytes.max(1)).max(1) as usize)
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
        let screen = &self.open.screen;
        let wells = || self.well_columns.rows(&(0..screen.wells.len() as u32).collect_vec(), &[]).ok();
        let parts = match pruning::passing(session, filters, wells) {
            Some(wells) => screen.parts_of_wells(&wells.into_iter().map(|well| well as u32).collect_vec()),
            None => screen.parts_of(0..screen.plates.len()),
        };
        let columns: Vec<usize> = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        let partitions = match session.config().get_extension::<OnCluster>() {
            Some(_) => session.config().target_partitions(),
            None => self
                .scans_that_fit(&schema, screen.rows_of(&parts))
                .map_err(to_datafusion)?
                .min(session.config().target_partitions()),
        };
        let shares = screen.divide(&parts, partitions).into_iter().filter(|parts| !parts.is_empty());
        let scan = CellScan { screen: Opened::Here(self.open.clone()), columns, version: screen.version() };
        Ok(Arc::new(CellScanExec::new(scan, schema, &shares.collect_vec(), partitions).map_err(to_datafusion)?))
    }
}
