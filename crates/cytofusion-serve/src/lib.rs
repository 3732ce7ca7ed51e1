//! A screen's tables and functions over the PostgreSQL wire protocol, for reading only.

mod access;
mod connection;
mod encoding;
mod functions;
mod limits;
mod parameters;
mod planning;
mod protocol;
mod stand_ins;
mod statement;
mod tables;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cytofusion_engine::Analysis;
use cytofusion_screen::{Error, Result};
use pgwire::api::ConnectionManager;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::access::Access;
use self::limits::Limits;
use self::tables::Tables;

/// Those that have not logged in yet, which each have ten seconds.
const MOST_ARRIVING: usize = 256;

pub struct Options {
    pub address: SocketAddr,
    pub password: Option<String>,
    /// The PEM files of a certificate chain and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub time_limit: Duration,
    pub most_connections: usize,
    /// Hears what goes wrong outside any query.
    pub warn: fn(&Error),
}

struct Server {
    access: Access,
    tables: Arc<Tables>,
    limits: Limits,
    connections: Semaphore,
    cancels: Arc<ConnectionManager>,
}

/// Serves `results`, and the cells if `analysis` names any, until the process ends.
pub async fn serve(
    analysis: Analysis,
    results: PathBuf,
    options: Options,
    on_listening: impl FnOnce(SocketAddr),
) -> Result<()> {
    let server = Arc::new(Server {
        access: Access::new(&options)?,
        limits: Limits::new(options.time_limit, analysis.inputs.memory_limit),
        tables: Tables::open(analysis, results, options.warn).await?,
        connections: Semaphore::new(options.most_connections),
        cancels: Arc::default(),
    });
    let cannot_listen = |error| {
        Error::failed(format!("cannot listen on {}", options.address))
            .detail(error)
            .detail("use another --port or --bind")
    };
    let listener = TcpListener::bind(options.address).await.map_err(cannot_listen)?;
    on_listening(listener.local_addr().map_err(cannot_listen)?);

    let arriving = Arc::new(Semaphore::new(MOST_ARRIVING));
    loop {
        match (listener.accept().await, arriving.clone().try_acquire_owned()) {
            (Ok((socket, _)), Ok(turn)) => _ = tokio::spawn(connection::attend(server.clone(), socket, turn)),
            (Ok(_), Err(_)) => {}
            // As when files run out, which passes.
            (Err(_), _) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
