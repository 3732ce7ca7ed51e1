//! The DataFusion operator that bins every chosen feature at once.
//!
//! Its input has a row for each unit of work: a plate, or the plates that share row groups. A unit's
//! features are cut into blocks, which run on all threads and come back in order.

mod block;
mod job;
mod pooled;
mod unit;
mod writing;

use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, ListArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use cytofusion_screen::{Error, Result as OwnResult};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

pub(crate) use self::job::Job;
use self::unit::Unit;
pub(crate) use self::writing::{read_faults, write_group};
use crate::error::to_datafusion;
use crate::store::Staging;
use crate::tables::{WellRows, WellTable, batch, required};

#[derive(Clone, Debug)]
pub(crate) enum Output {
    /// The rows of one table. A plate that cannot be read fails the query.
    Rows(WellTable),
    /// Each unit writes its own files. The rows name the plates that could not be read.
    Files(Arc<Staging>),
}

impl Output {
    pub fn schema(&self) -> OwnResult<SchemaRef> {
        Ok(match self {
            Self::Rows(table) => plain_text(&WellRows::empty_batches()?[*table as usize])?.schema(),
            Self::Files(_) => writing::fault_rows(&[], None)?.schema(),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct BinningExec {
    job: Arc<Job>,
    output: Output,
    units: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl BinningExec {
    pub fn new(job: Arc<Job>, plates: &[usize], output: Output) -> Result<Self> {
        let units = unit::share_row_groups(&job.design.screen, plates);
        let partitions = job.units_at_once().min(units.len()).max(1);
        let descriptors = |partition: usize| {
            let own = units.iter().skip(partition).step_by(partitions);
            let plates = own.map(|plates| Some(plates.iter().map(|&plate| Some(plate as u32))));
            Ok(vec![batch([required("plates", ListArray::from_iter_primitive::<UInt32Type, _, _>(plates))])?])
        };
        let descriptors: Vec<Vec<RecordBatch>> =
            (0..partitions).map(descriptors).try_collect().map_err(to_datafusion)?;
        let units = MemorySourceConfig::try_new_exec(&descriptors, descriptors[0][0].schema(), None)?;
        Self::above(units, job, output)
    }

    fn above(units: Arc<dyn ExecutionPlan>, job: Arc<Job>, output: Output) -> Result<Self> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(output.schema().map_err(to_datafusion)?),
            Partitioning::UnknownPartitioning(units.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Self { job, output, units, properties: Arc::new(properties) })
    }

    fn execute_unit(
        &self,
        plates: Vec<usize>,
        context: Arc<TaskContext>,
    ) -> BoxStream<'static, OwnResult<RecordBatch>> {
        let job = self.job.clone();
        match self.output.clone() {
            Output::Files(staging) => stream::once(writing::write_unit(job, plates, staging, context)).boxed(),
            Output::Rows(table) => {
                let to_rows = move |block: block::Block| {
                    block.plates.iter().map(|tables| plain_text(&tables[table as usize])).collect_vec()
                };
                let blocks = async move {
                    job.require_pooled_fits(&context).await?;
                    let unit = Unit::open(job, plates, &context).await??;
                    Ok::<_, Error>(unit.map_blocks(move |unit, features| unit.analyse(features).map(to_rows)))
                };
                let batches =
                    stream::once(blocks).try_flatten().map(|batches: OwnResult<_>| batches?.map(stream::iter));
                batches.try_flatten().boxed()
            }
        }
    }
}

impl DisplayAs for BinningExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "BinningExec: features={}, bins={}", self.job.features.len(), self.job.bins.get())
    }
}

impl ExecutionPlan for BinningExec {
    fn name(&self) -> &str {
        "BinningExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.units]
    }

    /// Every partition holds a unit in memory, and the blocks of one already use all threads.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let units = children.into_iter().exactly_one().map_err(|error| to_datafusion(Error::internal(error)))?;
        Ok(Arc::new(Self::above(units, self.job.clone(), self.output.clone())?))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let operator = self.clone();
        let units = self.units.execute(partition, context.clone())?.map_ok(|descriptors| {
            let lists = descriptors.column(0).as_list::<i32>().iter().flatten();
            let units = lists.map(|list| {
                Ok(list.as_primitive::<UInt32Type>().values().iter().map(|&plate| plate as usize).collect())
            });
            stream::iter(units.collect::<Vec<Result<Vec<usize>>>>())
        });
        let rows = units
            .try_flatten()
            .map_ok(move |plates| operator.execute_unit(plates, context.clone()).map_err(to_datafusion));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.try_flatten())))
    }
}

/// With dictionaries spelled out, as they are when the table is read from its files.
fn plain_text(rows: &RecordBatch) -> OwnResult<RecordBatch> {
    let plain = |field: &Arc<Field>| match field.data_type() {
        DataType::Dictionary(..) => Field::new(field.name(), DataType::Utf8, field.is_nullable()),
        _ => Field::clone(field),
    };
    let schema = Schema::new(rows.schema_ref().fields().iter().map(plain).collect_vec());
    let columns = rows.columns().iter().zip(schema.fields()).map(|(values, field)| cast(values, field.data_type()));
    let columns = columns.try_collect().map_err(Error::internal)?;
    RecordBatch::try_new(Arc::new(schema), columns).map_err(Error::internal)
}
