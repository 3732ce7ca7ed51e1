//! The process that shares out work among executors.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::SessionConfigExt;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use cytofusion_core::{Error, Result};
use cytofusion_engine::sql;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::net::TcpListener;

use crate::codec::Codec;

/// Runs a scheduler until the future is dropped. An executor that is silent for `timeout` loses its work to the others.
pub async fn scheduler(address: SocketAddr, timeout: Duration, on_listening: impl FnOnce(SocketAddr)) -> Result<()> {
    let cannot_listen = |error| {
        Error::failed(format!("cannot listen on {address}")).detail(error).detail("use another --port or --bind")
    };
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    let runtime = sql::runtime_env(None)?;
    let threads = tokio::runtime::Handle::current().metrics().num_workers();
    let config = Arc::new(SchedulerConfig {
        bind_host: address.ip().to_string(),
        bind_port: address.port(),
        // Executors report to the scheduler that they joined, whatever this says.
        external_host: address.ip().to_string(),
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: timeout.as_secs(),
        no_executors_grace_period_seconds: timeout.as_secs(),
        expire_dead_executor_interval_seconds: 1,
        finished_job_state_clean_up_interval_seconds: 300,
        override_physical_codec: Some(Arc::new(Codec::default())),
        override_config_producer: Some(Arc::new(move || sql::session_config(threads).upgrade_for_ballista())),
        override_session_builder: Some(Arc::new(move |config| Ok(sql::context_with(config, runtime.clone()).state()))),
        ..SchedulerConfig::default()
    });
    let serve = async {
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config).await?;
        on_listening(address);
        start_grpc_service_with_listener(listener, scheduler).await
    };
    serve.await.map_err(|error| Error::failed("the scheduler stopped").detail(error))
}
