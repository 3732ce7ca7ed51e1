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

use super::distribution::OnCluster;
use super::pruning;
use crate::conditions::on_wells::SqlConditions;
use crate::error::to_datafusion;
use crate::open_screen::OpenScreen;
use crate::operator::{CellScan, Opened, Recipe, Selection};
use cytofusion_analysis::design::Design;

/// The rows that one scan has in memory: in pages, in batches on their way, and with whoever takes them.
const ROWS_HELD: usize = 150_000;

#[derive(Debug)]
pub(super) struct CellsTable {
    pub open: Arc<OpenScreen>,
    schema: SchemaRef,
    /// The ascending wells that have cells and are not excluded.
    wells: Vec<u32>,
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
    pub fn new(open: Arc<OpenScreen>, config: &Config, resources: &Resources) -> Result<Self, Error> {
        let screen = &open.screen;
        let columns = CellColumns::of(&open.screen);
        let design =
            config.exclude_wells.is_some().then(|| Design::new(screen.clone(), config, &SqlConditions)).transpose()?;
        let is_excluded = |well: usize| design.as_ref().is_some_and(|design| design.wells[well].is_excluded);
        let wells = (0..screen.wells.len()).filter(|&well| screen.wells[well].cells > 0 && !is_excluded(well));
        Ok(Self {
            wells: wells.map(|well| well as u32).collect(),
            well_columns: columns.of_wells(),
            schema: columns.schema.clone(),
            columns,
            open,
            resources: resources.clone(),
        })
    }

    /// How many scans of some `columns` fit in half the memory. A scan cannot spill, so one that fits nowhere is
    /// refused.
    fn scans_that_fit(&self, columns: &Schema, rows: usize) -> Result<usize, Error> {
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
        let wells = match pruning::passing(session, filters, || self.well_columns.rows(&self.wells, &[]).ok()) {
            Some(passing) => passing.into_iter().map(|row| self.wells[row]).collect(),
            None => self.wells.clone(),
        };
        let columns: Vec<usize> = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);

        let is_local = session.config().get_extension::<OnCluster>().is_none();
        let parts = screen.parts_of_wells(&wells);
        let row_groups: usize = parts.iter().map(|part| part.row_groups.len()).sum();
        let mut shares = session.config().target_partitions().min(row_groups).max(1);
        if is_local {
            shares = shares.min(self.scans_that_fit(&schema, screen.rows_of(&parts)).map_err(to_datafusion)?);
        }
        let version = screen.version();
        let memory_limit = self.resources.memory_limit;
        let selection = Selection { version, wells, columns, shares, memory_limit };
        let recipe = is_local.then(|| Recipe::plain(screen, &self.columns, &selection)).transpose();
        let scan = CellScan::new(Opened::Here(self.open.clone()), selection, recipe.map_err(to_datafusion)?);
        scan.plan(schema).map_err(to_datafusion)
    }
}
