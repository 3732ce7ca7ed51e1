//! The `cells` table.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use cytofusion_screen::{Part, Screen};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use itertools::Itertools;

use crate::cell_columns::CellColumns;
use crate::error::to_datafusion;

#[derive(Debug)]
pub(super) struct CellsTable {
    screen: Arc<Screen>,
    columns: CellColumns,
    /// Those that are the same throughout a well.
    well_columns: CellColumns,
}

impl CellsTable {
    pub fn new(screen: Arc<Screen>) -> Self {
        let columns = CellColumns::of(&screen);
        Self { well_columns: columns.of_wells(), columns, screen }
    }

    fn is_about_wells(&self, filter: &Expr) -> bool {
        !filter.is_volatile()
            && filter.column_refs().iter().all(|column| self.well_columns.schema.index_of(&column.name).is_ok())
    }

    /// The plates that have a well which passes `filter`.
    fn plates_passing(&self, session: &dyn Session, filter: Expr) -> Result<Vec<usize>> {
        let wells = self.well_columns.rows(&(0..self.screen.wells.len() as u32).collect_vec(), &[])?;
        let filter = session.create_physical_expr(unnormalize_col(filter), &DFSchema::try_from(wells.schema())?)?;
        let passes = filter.evaluate(&wells)?.into_array(wells.num_rows())?;
        let passing = as_boolean_array(&passes)?.iter().positions(|passes| passes == Some(true));
        Ok(passing.map(|well| self.screen.wells[well].plate).dedup().collect())
    }
}

#[async_trait]
impl TableProvider for CellsTable {
    fn schema(&self) -> SchemaRef {
        self.columns.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(filters.iter().map(|filter| if self.is_about_wells(filter) { Inexact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns =
            projection.map_or_else(|| Ok(self.columns.clone()), |projection| self.columns.project(projection))?;
        // Pruning only saves reading, so a filter that cannot be applied to the wells prunes nothing.
        let plates = conjunction(filters.iter().cloned()).and_then(|filter| self.plates_passing(session, filter).ok());
        let parts = self.screen.parts_of(plates.unwrap_or_else(|| (0..self.screen.plates.len()).collect()));
        let partition =
            |parts| Arc::new(Partition { screen: self.screen.clone(), columns: columns.clone(), parts }) as _;
        let partitions =
            self.screen.divide(&parts, session.config().target_partitions()).into_iter().map(partition).collect();
        Ok(Arc::new(StreamingTableExec::try_new(columns.schema.clone(), partitions, None, [], false, limit)?))
    }
}

#[derive(Clone, Debug)]
struct Partition {
    screen: Arc<Screen>,
    columns: CellColumns,
    parts: Vec<Part>,
}

impl Partition {
    /// Stops early when `send` returns false.
    fn read(&self, send: impl Fn(RecordBatch) -> bool) -> Result<()> {
        for part in &self.parts {
            for batch in self.screen.scan(part, &self.columns.in_files()).map_err(to_datafusion)? {
                let batch = batch.map_err(to_datafusion)?;
                let rows = self.columns.rows(&batch.wells, &batch.columns)?;
                if !send(batch.kept.map_or(Ok(rows.clone()), |kept| filter_record_batch(&rows, &kept))?) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.columns.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(self.columns.schema.clone(), 1);
        let (partition, sender) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || partition.read(|rows| sender.blocking_send(Ok(rows)).is_ok()));
        stream.build()
    }
}
