//! Where a scheduler is, and whether it is ready.

use std::time::{Duration, Instant};

use cytofusion_core::{Error, Result};
use url::Url;

use crate::secret::{ClusterPass, ClusterSecret, random_text};

/// The port of a scheduler whose address names none.
pub const DEFAULT_PORT: u16 = 50050;

/// How long to wait for a scheduler and its executors, which may have been started together with the client.
const READY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

/// What a scheduler has told of itself.
pub(crate) struct Greeting {
    pub executors: usize,
    pub pass: ClusterPass,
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

    /// Waits until the scheduler has `at_least` that many executors.
    pub async fn wait_for(&self, at_least: usize, secret: &ClusterSecret) -> Result<Greeting> {
        let since = Instant::now();
        loop {
            let outcome = self.greet(secret).await.and_then(|greeting| {
                let greeting = greeting.ok_or_else(|| ClusterSecret::is_another(&self.url()))?;
                let none = Error::failed(format!("the cluster at {} has no executors", self.url()))
                    .detail(format!("start some with: cytofusion cluster executor --scheduler {}", self.url()));
                Some(greeting).filter(|greeting| greeting.executors >= at_least).ok_or(none)
            });
            if outcome.is_ok() || since.elapsed() > READY_TIMEOUT {
                return outcome;
            }
            tokio::time::sleep(READY_TIMEOUT / 50).await;
        }
    }

    /// Asks the scheduler how many executors it has. The answer is `None` if the scheduler cannot prove that it knows
    /// the secret.
    pub async fn greet(&self, secret: &ClusterSecret) -> Result<Option<Greeting>> {
        let challenge = random_text()?;
        let unreachable = |cause: &dyn std::fmt::Display| {
            Error::failed(format!("cannot reach the scheduler at {}", self.url()))
                .detail(cause)
                .detail("check the address, and that cytofusion cluster scheduler is running there with --bind for this network")
        };
        let answer = async {
            let client =
                reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).timeout(READY_TIMEOUT).build()?;
            client.get(format!("{}/readyz?{challenge}", self.url())).send().await?.text().await
        };
        let answer = answer.await.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            unreachable(&causes.last().unwrap_or(&error))
        })?;
        let ["ready:", count, "executors", "registered", id, proof] = answer.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(unreachable(&"something else answers there, or another version of cytofusion"));
        };
        let greeting = Greeting { executors: count.parse().unwrap_or(0), pass: secret.pass(id) };
        Ok(Some(greeting).filter(|_| proof == secret.proof(&challenge, id, self.port)))
    }
}
