//! The process that reads cells and writes results for a scheduler.

use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::utils::{GrpcServerConfig, create_grpc_server};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::shutdown::Shutdown;
use cytofusion_core::{Error, Resources, Result, counted};
use cytofusion_engine::remote::ExecutorState;
use cytofusion_engine::sql;
use tempfile::TempDir;
use tonic::service::interceptor::InterceptedService;

use crate::address::Address;
use crate::codec::Codec;
use crate::secret::{ClusterPass, ClusterSecret};

/// Works for the `scheduler`, on as many assignments at once as there are threads, until it is told to stop.
///
/// It listens on a free port of `bind`, so several executors may share a machine. `log` is given a line for each
/// piece of work.
pub async fn executor(scheduler: &str, bind: IpAddr, resources: Resources, log: fn(String)) -> Result<()> {
    let scheduler = Address::parse(scheduler)?;
    let secret = ClusterSecret::of_user()?;
    let pass = scheduler.wait_for(0, &secret).await?.pass;
    let cannot_listen = |error| Error::failed(format!("cannot listen on {bind}")).detail(error).detail("check --bind");
    let port = TcpListener::bind((bind, 0)).and_then(|free| free.local_addr()).map_err(cannot_listen)?.port();
    let folder = private_folder().map_err(|error| Error::cannot_write(&std::env::temp_dir(), error))?;

    let for_config = pass.shown();
    let for_rows = pass.clone();
    let runtime = sql::runtime_env(None)?;
    let host = if bind.is_ipv6() { format!("[{bind}]") } else { bind.to_string() };
    let threads = resources.threads();
    let config = ExecutorProcessConfig {
        // Without an external host, the scheduler uses the address that the executor calls it from.
        external_host: (!bind.is_unspecified()).then(|| host.clone()),
        bind_host: host,
        port,
        task_scheduling_policy: TaskSchedulingPolicy::PullStaged,
        scheduler_host: scheduler.host.clone(),
        scheduler_port: scheduler.port,
        vcores: threads,
        work_dir: Some(folder.path().to_string_lossy().into()),

        memory_pool_size: Some(sql::pool_bytes(resources.memory_limit) as u64),
        override_physical_codec: Some(Arc::new(Codec::new(ExecutorState::new(resources, log)))),
        override_function_registry: Some(Arc::new(BallistaFunctionRegistry::from(
            &sql::plain_context(threads).state(),
        ))),
        override_config_producer: Some(Arc::new(move || {
            sql::session_config(threads)
                .upgrade_for_ballista()
                .with_ballista_override_create_grpc_client_endpoint(for_config.clone())
        })),
        override_create_grpc_client_endpoint: Some(pass.shown()),
        override_arrow_flight_service: Some(Arc::new(move |folder, address, shutdown, config| {
            tokio::spawn(serve_rows(folder, address, shutdown, config, for_rows.clone()))
        })),
        override_runtime_producer: Some(Arc::new(move |_| Ok(runtime.clone()))),
        ..ExecutorProcessConfig::default()
    };
    log(format!("working for {} with {}", scheduler.url(), counted(config.vcores, "thread")));
    // Whoever takes over the scheduler's port must not be given this executor too.
    let is_replaced = async {
        while !scheduler
            .greet(&secret)
            .await
            .is_ok_and(|greeting| greeting.is_none_or(|greeting| greeting.pass != pass))
        {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    let stopped = Error::failed("the executor stopped");
    tokio::select! {
        outcome = start_executor_process(Arc::new(config)) => outcome.map_err(|error| stopped.detail(error)),
        () = is_replaced => Err(stopped.detail("another scheduler has taken the place of its own; start it again")),
    }
}

/// Gives the rows that tasks have left in `folder` to those who show the pass.
async fn serve_rows(
    folder: String,
    address: SocketAddr,
    mut shutdown: Shutdown,
    config: GrpcServerConfig,
    pass: ClusterPass,
) -> Result<(), BallistaError> {
    let service = FlightServiceServer::new(BallistaFlightService::new(folder));
    let mut server = create_grpc_server(&config);
    let server = server.add_service(InterceptedService::new(service, pass));
    server.serve_with_shutdown(address, shutdown.recv()).await.map_err(BallistaError::TonicError)
}

/// Makes the temporary folder in which tasks leave their rows. Other users of the machine must not read it.
fn private_folder() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("cytofusion-").tempdir()
}
