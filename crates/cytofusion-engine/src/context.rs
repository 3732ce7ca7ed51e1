//! What a run uses besides its settings.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use cytofusion_core::{Resources, Result, Warning};
use cytofusion_io::Screen;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::future::BoxFuture;

/// The threads, cluster and report writer that a run uses.
#[derive(Clone)]
pub struct RunContext {
    pub resources: Resources,
    pub cluster: Option<Arc<dyn Cluster>>,
    /// Makes the text of `report.html`, and says what it lacks.
    pub report: Option<ReportWriter>,
}

type ReportWriter = fn(PendingResults) -> BoxFuture<'static, Result<(String, Vec<Warning>)>>;

/// Results that are about to be committed.
pub struct PendingResults {
    /// A session that has the tables of these results.
    pub context: SessionContext,
    /// The settings, under the names of the flags.
    pub settings: serde_json::Value,
    /// The paths of the cells' files.
    pub inputs: Vec<String>,
    pub warnings: Vec<Warning>,
    /// The cells that the run has read.
    pub screen: Arc<Screen>,
    pub resources: Resources,
}

/// Carries out plans elsewhere.
#[async_trait]
pub trait Cluster: Debug + Send + Sync {
    /// Makes a session plan queries as the cluster needs them.
    fn configure(&self, config: SessionConfig) -> SessionConfig;

    async fn execute(&self, plan: Arc<dyn ExecutionPlan>) -> Result<SendableRecordBatchStream>;

    /// Gathers all the rows of a plan, which must be few. The plan may be carried out more than once.
    async fn collect(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Vec<RecordBatch>>;
}
