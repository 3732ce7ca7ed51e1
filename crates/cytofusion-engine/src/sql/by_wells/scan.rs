//! `WellScanExec`, which gives the rows of a flow.

use std::fmt::{self, Display};
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableSource, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

use super::flow::{Flow, Slot};
use super::planner::Planner;
use super::reading::{Order, Reader, Share};
use crate::error::to_datafusion;
use crate::operator::{Batches, ItemWork, ListExec, TaskScope, from_thread};
use crate::sql::distribution::as_table;

/// A scan of `flow` that can stand for `node`.
pub(super) fn of_node(flow: Flow, node: &LogicalPlan, planner: &Planner) -> Result<LogicalPlan> {
    let columns = flow.columns.clone();
    Ok(as_table(node, source(flow, Order::OfFiles, columns, node.schema().inner().clone(), planner)?))
}

/// A scan of some `slots`, each of which may be NULL or not. The columns are named by their places.
pub(super) fn of_slots(flow: Flow, slots: &[(Slot, bool)], planner: &Planner) -> Result<LogicalPlanBuilder> {
    let field = |(place, &(slot, is_nullable)): (usize, &(Slot, bool))| {
        Field::new(place.to_string(), flow.type_of(slot).clone(), is_nullable)
    };
    let schema = Arc::new(Schema::new(slots.iter().enumerate().map(field).collect_vec()));
    LogicalPlanBuilder::scan(
        "rows",
        source(flow, Order::ByWell, slots.iter().map(|&(slot, _)| slot).collect(), schema, planner)?,
        None,
    )
}

fn source(
    flow: Flow,
    order: Order,
    columns: Vec<Slot>,
    schema: SchemaRef,
    planner: &Planner,
) -> Result<Arc<dyn TableSource>> {
    let reader = Arc::new(Reader::new(flow, order, columns.iter().copied()));
    let threads = reader.threads(planner.partitions())?;
    let (shares, scan) = (reader.shares(threads), WellScan { reader, columns, schema: schema.clone() });
    Ok(planned(ListExec::new(scan, schema, &shares, threads).map_err(to_datafusion)?))
}

/// A table whose one scan is `plan`.
pub(super) fn planned(plan: impl ExecutionPlan) -> Arc<dyn TableSource> {
    provider_as_source(Arc::new(Planned(Arc::new(plan))))
}

#[derive(Debug)]
struct Planned(Arc<dyn ExecutionPlan>);

#[async_trait]
impl TableProvider for Planned {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// No optimiser comes after, so nothing is pushed down.
    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.0.clone())
    }
}

#[derive(Clone, Debug)]
struct WellScan {
    reader: Arc<Reader>,
    columns: Vec<Slot>,
    schema: SchemaRef,
}

impl ItemWork for WellScan {
    const OPERATOR: &'static str = "WellScanExec";
    type Item = Share;

    async fn execute(self, share: Share, scope: TaskScope) -> cytofusion_core::Result<Batches> {
        Ok(from_thread(move |sender| {
            self.reader.read(&share, &scope, |cells| {
                if cells.runs.is_empty() {
                    return Ok(if sender.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
                }
                let columns = self.columns.iter().map(|&slot| cells.column(slot)).try_collect()?;
                let options = RecordBatchOptions::new().with_row_count(Some(cells.len()));
                let rows = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
                Ok(sender.blocking_send(rows).map_or(ControlFlow::Break(()), ControlFlow::Continue))
            })
        }))
    }
}

impl Display for WellScan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "wells={}, columns={}", self.reader.flow.wells.len(), self.reader.flow.read.len())
    }
}
