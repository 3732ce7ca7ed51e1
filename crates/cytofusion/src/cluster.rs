//! The parts of a cluster, for [`Config::cluster`](cytofusion_core::Config::cluster).

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

pub use cytofusion_cluster::DEFAULT_PORT;
use cytofusion_core::Result;

use crate::context::Context;

/// A busy executor reports every five seconds.
const MIN_TIMEOUT: Duration = Duration::from_secs(8);

/// Shares out work among executors until `context` is cancelled. An executor that is silent for `timeout` loses
/// its work to the others. `on_listening` is told the address.
pub fn scheduler(
    context: &Context,
    address: SocketAddr,
    timeout: Duration,
    on_listening: impl FnOnce(SocketAddr) + Send,
) -> Result<()> {
    let timeout = timeout.max(MIN_TIMEOUT);
    context.resources.block_on(async || cytofusion_cluster::scheduler(address, timeout, on_listening).await)
}

/// Works for the scheduler at `url`, with the threads and the memory of `context`, until it is told to stop.
///
/// It listens on a free port of `bind`. `log` hears what it does.
pub fn executor(context: &Context, url: &str, bind: IpAddr, log: fn(String)) -> Result<()> {
    let resources = context.resources.clone();
    context.resources.block_on(async || cytofusion_cluster::executor(url, bind, resources, log).await)
}
