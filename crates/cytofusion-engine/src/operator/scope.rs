//! What work reports to DataFusion while it runs.

use std::sync::Arc;

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, Gauge, MetricBuilder, Time};

/// The memory pool and the metrics of one partition of an operator.
#[derive(Clone)]
pub(crate) struct TaskScope {
    pub context: Arc<TaskContext>,
    consumer: &'static str,
    /// The time that all threads have worked for the partition.
    pub compute: Time,
    /// The number of cells read, times the number of their columns.
    pub values_read: Count,
    /// The most that this partition has had reserved at once, in bytes.
    peak_memory: Gauge,
}

impl TaskScope {
    pub fn new(
        operator: &'static str,
        context: &Arc<TaskContext>,
        metrics: &ExecutionPlanMetricsSet,
        partition: usize,
    ) -> Self {
        Self {
            context: context.clone(),
            consumer: operator,
            compute: MetricBuilder::new(metrics).elapsed_compute(partition),
            values_read: MetricBuilder::new(metrics).counter("values_read", partition),
            peak_memory: MetricBuilder::new(metrics).gauge("peak_memory", partition),
        }
    }

    /// A scope for work that has no operator to show its metrics, such as a fit while a query is planned.
    pub fn unmetered(context: &Arc<TaskContext>) -> Self {
        Self::new("planning", context, &ExecutionPlanMetricsSet::new(), 0)
    }

    /// An empty reservation.
    pub fn reservation(&self) -> MemoryReservation {
        MemoryConsumer::new(self.consumer).register(self.context.memory_pool())
    }

    pub fn note_memory(&self, bytes: usize) {
        self.peak_memory.set_max(bytes);
    }

    /// The size of the memory pool, or `None` if it has no limit.
    pub fn pool_bytes(&self) -> Option<u64> {
        if let MemoryLimit::Finite(bytes) = self.context.memory_pool().memory_limit() {
            Some(bytes as u64)
        } else {
            None
        }
    }
}
