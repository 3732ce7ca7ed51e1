//! A screen's tables and functions over the PostgreSQL wire protocol, for reading only.
//!
//! | Module | Its subject |
//! |---|---|
//! | `server`, `connection`, `protocol`, `encoding` | Connections, and the protocol's messages |
//! | `access`, `owner`, `limits` | Who may connect, and what one query may use |
//! | `statement`, `planning`, `parameters`, `refusal` | From a client's text to a plan that only reads, or to an error |
//! | `tables` | The results that are served, which follow the runs |
//! | `functions`, `information_schema`, `rewrites` | What drivers and dashboards ask of PostgreSQL itself |
//! | `options` | The settings of the server |

mod access;
mod connection;
mod encoding;
mod functions;
mod information_schema;
mod limits;
mod options;
mod owner;
mod parameters;
mod planning;
mod protocol;
mod refusal;
mod rewrites;
mod server;
mod statement;
mod tables;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cytofusion_core::{Config, Error, Resources, Result};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::access::Access;
use self::limits::Limits;
pub use self::options::ServeOptions;
use self::server::Server;
use self::tables::ServedTables;

/// The most clients that may be logging in at once. Further ones are disconnected.
const MAX_LOGINS: usize = 256;

/// Serves `results`, and the cells if `config` names any, until the future is dropped.
pub async fn serve(
    config: Config,
    resources: Resources,
    results: PathBuf,
    options: ServeOptions,
    on_listening: impl FnOnce(SocketAddr),
) -> Result<()> {
    let server = Arc::new(Server {
        access: Access::new(&options)?,
        limits: Limits::new(options.time_limit, resources.memory_limit),
        tables: ServedTables::open(config, resources, results, options.warn).await?,
        connections: Semaphore::new(options.max_connections),
        cancels: Arc::default(),
    });
    let cannot_listen = |error| {
        Error::failed(format!("cannot listen on {}", options.address))
            .detail(error)
            .detail("use another --port or --bind")
    };
    let listener = TcpListener::bind(options.address).await.map_err(cannot_listen)?;
    server.access.made_up.as_deref().into_iter().for_each(options.tell_password);
    on_listening(listener.local_addr().map_err(cannot_listen)?);

    let logins = Arc::new(Semaphore::new(MAX_LOGINS));
    // Dropping the set ends every connection, so that none outlives the server.
    let mut clients = JoinSet::new();
    loop {
        while clients.try_join_next().is_some() {}
        match (listener.accept().await, logins.clone().try_acquire_owned()) {
            (Ok((socket, _)), Ok(permit)) => {
                _ = clients.spawn(connection::serve_client(server.clone(), socket, permit))
            }
            (Ok(_), Err(_)) => {}
            // Accepting fails when file descriptors run out, which passes.
            (Err(_), _) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
