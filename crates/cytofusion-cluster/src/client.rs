//! Handing plans to a scheduler.

use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use cytofusion_core::{Error, Result};
use cytofusion_engine::remote::Cluster;
use cytofusion_engine::sql::session_config;
use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::TryStreamExt;

use crate::address::{Address, Greeting};
use crate::codec::Codec;
use crate::secret::{ClusterPass, ClusterSecret};

/// Ballista does not recover the rows of a finished job from an executor that is lost, so a job is tried this often.
const ATTEMPTS: usize = 3;

/// The number of partitions to plan for each executor. It is fixed, because the scheduler does not tell how many
/// threads its executors have.
const PARTITIONS_PER_EXECUTOR: usize = 8;

#[derive(Debug)]
struct ClusterClient {
    address: Address,
    executors: usize,
    session: String,
    secret: ClusterSecret,
    pass: ClusterPass,
}

/// Connects to the scheduler at `url`, and fails if it cannot be reached or has no executors.
pub async fn connect(url: &str) -> Result<Arc<dyn Cluster>> {
    let address = Address::parse(url)?;
    let session = format!("cytofusion-{}", std::process::id());
    let secret = ClusterSecret::of_user()?;
    let Greeting { executors, pass } = address.wait_for(1, &secret).await?;
    Ok(Arc::new(ClusterClient { executors, address, session, secret, pass }))
}

impl ClusterClient {
    async fn submit(&self, plan: Arc<dyn ExecutionPlan>) -> Result<SendableRecordBatchStream, DataFusionError> {
        // A task for each partition, so that work is shared out evenly and little is lost with an executor.
        let config = self
            .configure(session_config(self.executors))
            .with_ballista_override_create_grpc_client_endpoint(self.pass.shown())
            .set_u64(ballista_core::config::BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1);
        let url = self.address.url();
        let settings = config.ballista_config();
        let codec = Codec::default();
        execute_physical_plan::<PhysicalPlanNode>(url, &settings, plan, &codec, self.session.clone(), config).await
    }

    /// Turns a job's failure into our error. If the cluster is gone, this function fails instead, since that is then
    /// the thing to report.
    async fn explain(&self, error: &DataFusionError) -> Result<Error> {
        self.address
            .wait_for(1, &self.secret)
            .await
            .map_err(|gone| gone.detail("it was lost during the work; a run keeps the plates that it finished"))?;
        // Each process on the way has quoted the message once more.
        let words = error.message().replace("\\\\", "\\").replace("\\n", "\n").replace("\\\"", "\"");
        Ok(Error::failed(format!("the work failed on the cluster at {}", self.address.url())).detail(words))
    }
}

#[async_trait]
impl Cluster for ClusterClient {
    fn configure(&self, config: SessionConfig) -> SessionConfig {
        config.upgrade_for_ballista().with_target_partitions(self.executors * PARTITIONS_PER_EXECUTOR)
    }

    async fn execute(&self, plan: Arc<dyn ExecutionPlan>) -> Result<SendableRecordBatchStream> {
        match self.submit(plan).await {
            Ok(rows) => Ok(rows),
            Err(error) => Err(self.explain(&error).await?),
        }
    }

    async fn collect(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Vec<RecordBatch>> {
        let mut attempts = 0;
        loop {
            let error = match async { self.submit(plan.clone()).await?.try_collect().await }.await {
                Ok(rows) => return Ok(rows),
                Err(error) => self.explain(&error).await?,
            };
            attempts += 1;
            if attempts == ATTEMPTS {
                return Err(error);
            }
        }
    }
}
