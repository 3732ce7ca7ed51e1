//! The settings of the server.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use cytofusion_core::Warning;

/// Where the server listens, whom it lets in, and what it allows them.
pub struct ServeOptions {
    /// Any address but loopback needs a password and TLS.
    pub address: SocketAddr,
    /// The one password, for any user name.
    pub password: Option<String>,
    /// The PEM files of a certificate chain and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// A query is stopped after this long.
    pub time_limit: Duration,
    /// Further clients are refused while this many are connected.
    pub max_connections: usize,
    /// Hears what goes wrong outside any query.
    pub warn: fn(&Warning),
}
