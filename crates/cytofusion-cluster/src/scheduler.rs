//! The process that shares out work among executors.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::RawQuery;
use axum::routing::get;
use axum::serve::ListenerExt;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::executor_status::Status;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_core::serde::protobuf::{ExecutorHeartbeat, ExecutorStatus};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use cytofusion_core::{Error, Result};
use cytofusion_engine::sql;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;

use crate::codec::Codec;
use crate::secret::{ClusterSecret, random_text};

/// Runs a scheduler until the future is dropped. An executor that is silent for `timeout` loses its work to the others.
pub async fn scheduler(address: SocketAddr, timeout: Duration, on_listening: impl FnOnce(SocketAddr)) -> Result<()> {
    let secret = ClusterSecret::of_user()?;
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
        // Executors that fetch their own work need no port for orders, on which Ballista could not ask for the pass.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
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
    let stopped = |error: &dyn Display| Error::failed("the scheduler stopped").detail(error);
    let cluster = BallistaCluster::new_from_config(&config).await.map_err(|error| stopped(&error))?;
    let executors = cluster.cluster_state();
    let id = random_text()?;
    let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, config.clone()).await;
    let service = SchedulerGrpcServer::new(scheduler.map_err(|error| stopped(&error))?)
        .max_encoding_message_size(config.grpc_server_max_encoding_message_size as usize)
        .max_decoding_message_size(config.grpc_server_max_decoding_message_size as usize);
    let guarded = Routes::new(InterceptedService::new(service, secret.pass(&id))).into_axum_router();
    let greet = move |RawQuery(challenge): RawQuery| {
        let is_active = |beat: &&ExecutorHeartbeat| {
            matches!(beat.status, None | Some(ExecutorStatus { status: Some(Status::Active(_)) }))
        };
        let count = executors.executor_heartbeats().values().filter(is_active).count();
        let proof = secret.proof(&challenge.unwrap_or_default(), &id, address.port());
        std::future::ready(format!("ready: {count} executors registered\n{id} {proof}\n"))
    };
    let routes = guarded.route("/readyz", get(greet)).into_make_service_with_connect_info::<SocketAddr>();
    on_listening(address);
    axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), routes).await.map_err(|error| stopped(&error))
}
