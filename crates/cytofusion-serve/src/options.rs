//! The settings of the server.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use cytofusion_core::Warning;

/// Where the server listens, whom it lets in, and what it allows them.
pub struct ServeOptions {
    /// The address and port to listen on. Any address but loopback needs a password and TLS.
    pub address: SocketAddr,
    /// The password, which is the same for every user name. Without one, the account that runs the server needs none
    /// where the system can tell who is calling, and one is made up for all others.
    pub password: Option<String>,
    /// The PEM files of a certificate chain and of its unencrypted key. If they are given, clients must use TLS.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// A query is stopped after this long.
    pub time_limit: Duration,
    /// Further clients are refused while this many are connected.
    pub max_connections: usize,
    /// Is called with the password that was made up, if none was given.
    pub tell_password: fn(&str),
    /// Is called with each warning that belongs to no query, such as one about the inputs.
    pub warn: fn(&Warning),
}
