//! Where a scheduler is, and whether it is ready.

use std::time::{Duration, Instant};

use cytofusion_core::{Error, Result};
use url::Url;

/// The port of a scheduler whose address names none.
pub const DEFAULT_PORT: u16 = 50050;

/// How long to wait for a scheduler and its executors, which may have been started together with the client.
const READY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") }).ok();
        let address = url
            .filter(|url| url.scheme() == "http")
            .and_then(|url| Some(Self { host: url.host_str()?.into(), port: url.port().unwrap_or(DEFAULT_PORT) }));
        address.ok_or_else(|| {
            Error::usage(format!("{text} is not a scheduler's address")).detail("write http://HOST:PORT")
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}:{}", self.host, self.port)
    }

    /// Waits until the scheduler has `at_least` that many executors, and returns their number.
    pub async fn executors(&self, at_least: usize) -> Result<usize> {
        let since = Instant::now();
        loop {
            let outcome = self.count_executors().await.and_then(|count| {
                let none = Error::failed(format!("the cluster at {} has no executors", self.url()))
                    .detail(format!("start some with: cytofusion cluster executor --scheduler {}", self.url()));
                Some(count).filter(|&count| count >= at_least).ok_or(none)
            });
            if outcome.is_ok() || since.elapsed() > READY_TIMEOUT {
                return outcome;
            }
            tokio::time::sleep(READY_TIMEOUT / 50).await;
        }
    }

    async fn count_executors(&self) -> Result<usize> {
        let unreachable = |cause: &dyn std::fmt::Display| {
            Error::failed(format!("cannot reach the scheduler at {}", self.url()))
                .detail(cause)
                .detail("check the address, and that cytofusion cluster scheduler is running there with --bind for this network")
        };
        let answer = async {
            let client =
                reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).timeout(READY_TIMEOUT).build()?;
            client.get(format!("{}/readyz", self.url())).send().await?.text().await
        };
        let answer = answer.await.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            unreachable(&causes.last().unwrap_or(&error))
        })?;
        // The answer is `ready: 2 executors registered`, or `not ready: 0/1 executors registered`.
        let count = answer.split_once("ready: ").and_then(|(_, rest)| rest.split([' ', '/']).next()?.parse().ok());
        count.ok_or_else(|| unreachable(&"something else answers there"))
    }
}
