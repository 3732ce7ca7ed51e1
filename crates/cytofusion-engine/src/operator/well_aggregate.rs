//! `WellAggregateExec`, which aggregates a scan of cells without looking up each cell's keys.
//!
//! It replaces DataFusion's partial aggregate, and gives the same states. Where the scan gives whole plates and no
//! group spans two, it replaces the final aggregate too, and then holds only one plate's values at a time.

mod accumulators;
mod numbering;
mod totals;

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::{TryStreamExt, stream};
use itertools::Itertools;

use self::accumulators::Accumulators;
pub(crate) use self::accumulators::AggregateCall;
use self::numbering::GroupNumbers;
pub(crate) use self::numbering::Key;
pub(crate) use self::totals::TotalKind;
use super::scope::TaskScope;

const OPERATOR: &str = "WellAggregateExec";

/// Partial states that hold values are handed on at this size, since the final aggregate can spill them.
const MAX_HELD_BYTES: usize = 16 << 20;
/// With more groups than this, their table no longer fits the cache, and few rows are likely to share one.
const MAX_GROUPS: usize = 1 << 18;

/// What is aggregated. The first column of the input is each cell's row of the wells.
#[derive(Debug)]
pub(crate) struct Aggregation {
    pub keys: Vec<Key>,
    pub calls: Vec<AggregateCall>,
    pub schema: SchemaRef,
    /// The input's column `plate`, if the groups are finished here as each plate ends.
    pub plate: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct WellAggregateExec {
    aggregation: Arc<Aggregation>,
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl WellAggregateExec {
    pub fn plan(aggregation: Arc<Aggregation>, input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(aggregation.schema.clone()),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Arc::new(Self { aggregation, input, properties: Arc::new(properties), metrics: ExecutionPlanMetricsSet::new() })
    }
}

impl DisplayAs for WellAggregateExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Aggregation { keys, calls, plate, .. } = &*self.aggregation;
        let mode = if plate.is_some() { "ByPlate" } else { "Partial" };
        let keys = keys.iter().map(|key| &key.formula).join(", ");
        let calls = calls.iter().map(|call| call.function.name()).join(", ");
        write!(formatter, "{OPERATOR}: mode={mode}, gby=[{keys}], aggr=[{calls}]")
    }
}

impl ExecutionPlan for WellAggregateExec {
    fn name(&self) -> &str {
        OPERATOR
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    /// A repartition would deal a plate's cells out among the partitions.
    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let keys = self.aggregation.keys.iter().map(|key| &key.formula.expr);
        let of_calls = self.aggregation.calls.iter().flat_map(|call| call.arguments.iter().chain(&call.condition));
        keys.chain(of_calls).apply_until_stop(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let input =
            children.into_iter().exactly_one().map_err(|_| internal_datafusion_err!("{OPERATOR} has one input"))?;
        Ok(Self::plan(self.aggregation.clone(), input))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let consumer = MemoryConsumer::new(OPERATOR).with_can_spill(self.aggregation.plate.is_none());
        let running = Running {
            aggregation: self.aggregation.clone(),
            input: Some(self.input.execute(partition, context.clone())?),
            open: OpenGroups::new(&self.aggregation)?,
            plate: None,
            memory: consumer.register(context.memory_pool()),
            scope: TaskScope::new(OPERATOR, &context, &self.metrics, partition),
        };
        let size = context.session_config().batch_size();
        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let in_batches = move |rows: RecordBatch| {
            let starts = (0..rows.num_rows()).step_by(size);
            stream::iter(starts.map(move |start| Ok(rows.slice(start, size.min(rows.num_rows() - start)))))
        };
        let batches = stream::try_unfold(running, Running::next_rows).map_ok(in_batches).try_flatten();
        let batches = batches.map_ok(move |rows: RecordBatch| rows.record_output(&baseline));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

/// The groups that have not been handed on.
struct OpenGroups {
    numbering: GroupNumbers,
    accumulators: Vec<Accumulators>,
}

impl OpenGroups {
    fn new(aggregation: &Aggregation) -> Result<Self> {
        let has_keys = !aggregation.keys.is_empty();
        let accumulators = aggregation.calls.iter().map(|call| Accumulators::new(call, has_keys)).try_collect()?;
        Ok(Self { numbering: GroupNumbers::new(&aggregation.keys)?, accumulators })
    }
}

/// One partition of the operator.
struct Running {
    aggregation: Arc<Aggregation>,
    /// The stream of cells, or `None` once it has ended.
    input: Option<SendableRecordBatchStream>,
    open: OpenGroups,
    /// The plate of the last batch.
    plate: Option<ScalarValue>,
    memory: MemoryReservation,
    scope: TaskScope,
}

impl Running {
    async fn next_rows(mut self) -> Result<Option<(RecordBatch, Self)>> {
        while let Some(input) = &mut self.input {
            let rows = match input.try_next().await? {
                Some(cells) if cells.num_rows() == 0 => None,
                Some(cells) => self.add(&cells)?,
                None => {
                    self.input = None;
                    Some(self.hand_on()?)
                }
            };
            if let Some(rows) = rows {
                return Ok(Some((rows, self)));
            }
        }
        Ok(None)
    }

    /// Adds a batch of `cells`. Returns the groups so far if they must be handed on, because a plate has ended or they
    /// take too much memory.
    fn add(&mut self, cells: &RecordBatch) -> Result<Option<RecordBatch>> {
        let aggregation = self.aggregation.clone();
        let compute = self.scope.compute.clone();
        let _timer = compute.timer();
        let plate = aggregation.plate.map(|column| ScalarValue::try_from_array(cells.column(column), 0)).transpose()?;
        let finished = (self.plate.is_some() && self.plate != plate).then(|| self.hand_on()).transpose()?;
        self.plate = plate;

        let groups = self.open.numbering.number(&aggregation.keys, cells)?;
        for (accumulators, call) in self.open.accumulators.iter_mut().zip(&aggregation.calls) {
            accumulators.add(call, cells, &groups)?;
        }

        let sizes = self.open.accumulators.iter().map(Accumulators::size).collect_vec();
        let bytes = self.open.numbering.size() + sizes.iter().sum::<usize>();
        self.scope.note_memory(bytes);
        if aggregation.plate.is_some() {
            return self.memory.try_resize(bytes).map(|()| finished);
        }
        let held = sizes.iter().zip(&aggregation.calls).filter(|(_, call)| call.holds_values).map(|(bytes, _)| bytes);
        let is_full = held.sum::<usize>() > MAX_HELD_BYTES || groups.count > MAX_GROUPS;
        (is_full || self.memory.try_resize(bytes).is_err()).then(|| self.hand_on()).transpose()
    }

    fn hand_on(&mut self) -> Result<RecordBatch> {
        let Aggregation { calls, schema, plate, .. } = &*self.aggregation;
        let open = std::mem::replace(&mut self.open, OpenGroups::new(&self.aggregation)?);
        self.memory.free();
        let count = open.numbering.count();
        if count == 0 {
            return Ok(RecordBatch::new_empty(schema.clone()));
        }
        let mut columns: Vec<ArrayRef> = open.numbering.into_keys()?;
        for (accumulators, call) in open.accumulators.into_iter().zip(calls) {
            match plate {
                Some(_) => columns.push(accumulators.into_results(call, count)?),
                None => columns.extend(accumulators.into_states(count)?),
            }
        }
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    }
}
