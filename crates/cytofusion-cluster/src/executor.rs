//! The process that reads cells and writes results for a scheduler.

use std::net::{IpAddr, TcpListener};
use std::sync::Arc;

use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use cytofusion_core::{Error, Resources, Result, counted};
use cytofusion_engine::remote::ExecutorState;
use cytofusion_engine::sql;

use crate::address::Address;
use crate::codec::Codec;

/// Works for the `scheduler`, on as many assignments at once as there are threads, until it is told to stop.
///
/// It listens on two free ports of `bind`, so several executors may share a machine. `log` is given a line for each
/// piece of work.
pub async fn executor(scheduler: &str, bind: IpAddr, resources: Resources, log: fn(String)) -> Result<()> {
    let scheduler = Address::parse(scheduler)?;
    scheduler.executors(0).await?;
    let cannot_listen = |error| Error::failed(format!("cannot listen on {bind}")).detail(error).detail("check --bind");
    let free = [TcpListener::bind((bind, 0)), TcpListener::bind((bind, 0))];
    let [port, grpc_port] = free.map(|listener| listener?.local_addr().map(|address| address.port()));
    let folder = tempfile::tempdir().map_err(|error| Error::cannot_write(&std::env::temp_dir(), error))?;

    let runtime = sql::runtime_env(None)?;
    let host = if bind.is_ipv6() { format!("[{bind}]") } else { bind.to_string() };
    let threads = resources.threads();
    let config = ExecutorProcessConfig {
        // Without an external host, the scheduler uses the address that the executor calls it from.
        external_host: (!bind.is_unspecified()).then(|| host.clone()),
        bind_host: host,
        port: port.map_err(cannot_listen)?,
        grpc_port: grpc_port.map_err(cannot_listen)?,
        scheduler_host: scheduler.host.clone(),
        scheduler_port: scheduler.port,
        vcores: threads,
        work_dir: Some(folder.path().to_string_lossy().into()),
        executor_heartbeat_interval_seconds: 1,
        memory_pool_size: Some(sql::pool_bytes(resources.memory_limit) as u64),
        override_physical_codec: Some(Arc::new(Codec::new(ExecutorState::new(resources, log)))),
        override_function_registry: Some(Arc::new(BallistaFunctionRegistry::from(
            &sql::plain_context(threads).state(),
        ))),
        override_config_producer: Some(Arc::new(move || sql::session_config(threads).upgrade_for_ballista())),
        override_runtime_producer: Some(Arc::new(move |_| Ok(runtime.clone()))),
        ..ExecutorProcessConfig::default()
    };
    log(format!("working for {} with {}", scheduler.url(), counted(config.vcores, "thread")));
    start_executor_process(Arc::new(config)).await.map_err(|error| Error::failed("the executor stopped").detail(error))
}
