//! The secret that the parts of a cluster share, and the pass that they show each other.
//!
//! The secret itself is never sent. A scheduler first proves that it knows it, and is only then shown a pass, which
//! is made from the secret and is good for that scheduler until it stops.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use ballista_core::extension::EndpointOverrideFn;
use cytofusion_core::{Error, Result, read_text};
use ring::hmac;
use subtle::ConstantTimeEq;
use tonic::service::Interceptor;
use tonic::{Request, Status};

const VARIABLE: &str = "CYTOFUSION_CLUSTER_SECRET";

/// The path of the secret's file, within the user's home folder.
const FILE: &str = ".config/cytofusion/cluster-secret";

#[derive(Clone, Debug)]
pub(crate) struct ClusterSecret(hmac::Key);

/// The token that a scheduler and its executors ask of every request. It travels as the user agent, the one header that
/// Ballista lets us set on all its connections.
#[derive(Clone, PartialEq)]
pub(crate) struct ClusterPass(String);

impl ClusterSecret {
    /// The secret of the environment, or else that of the user's file, which is made if there is none.
    pub fn of_user() -> Result<Self> {
        let text = match (std::env::var(VARIABLE), std::env::home_dir()) {
            (Ok(text), _) => text,
            (_, Some(home)) => {
                read_or_make(&home.join(FILE)).map_err(|error| error.detail(format!("or set {VARIABLE}")))?
            }
            _ => String::new(),
        };
        if text.trim().is_empty() {
            return Err(
                Error::usage("the cluster's secret is empty").detail(format!("put one in {VARIABLE} or ~/{FILE}"))
            );
        }
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, text.trim().as_bytes())))
    }

    /// The answer to a `challenge`, by which the scheduler of this `id` proves that it knows the secret. The `port` is
    /// signed too, so that a listener on another port cannot relay the answer.
    pub fn proof(&self, challenge: &str, id: &str, port: u16) -> String {
        self.sign(&format!("proof {port} {id} {challenge}"))
    }

    pub fn pass(&self, scheduler_id: &str) -> ClusterPass {
        ClusterPass(self.sign(&format!("pass {scheduler_id}")))
    }

    fn sign(&self, message: &str) -> String {
        hexadecimal(hmac::sign(&self.0, message.as_bytes()).as_ref())
    }

    pub fn is_another(url: &str) -> Error {
        Error::failed(format!("the scheduler at {url} has another secret")).detail(format!(
            "it may be another user's; all parts of a cluster need the same ~/{FILE}, or the same {VARIABLE}"
        ))
    }
}

impl ClusterPass {
    /// Makes Ballista's connections show the pass.
    pub fn shown(&self) -> EndpointOverrideFn {
        let pass = self.0.clone();
        Arc::new(move |endpoint| Ok(endpoint.user_agent(pass.clone())?))
    }
}

impl std::fmt::Debug for ClusterPass {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("ClusterPass")
    }
}

/// Refuses every request that does not show the pass.
impl Interceptor for ClusterPass {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let agent = request.metadata().get("user-agent").map_or(&[][..], |agent| agent.as_bytes());
        let is_shown = agent.get(..self.0.len()).is_some_and(|shown| shown.ct_eq(self.0.as_bytes()).into());
        if is_shown { Ok(request) } else { Err(Status::unauthenticated("the cluster's secret is needed")) }
    }
}

pub(crate) fn random_text() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(hexadecimal(&bytes))
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads the secret's file, and first makes it if there is none. Processes that start together all end up with the
/// first one's file.
fn read_or_make(path: &Path) -> Result<String> {
    if !path.exists() {
        let secret = random_text()?;
        let folder = path.parent().unwrap_or(path);
        let make = || {
            std::fs::create_dir_all(folder)?;
            // Only its owner may read a file of `tempfile`.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{secret}")?;
            file.persist_noclobber(path).map(drop).map_err(std::io::Error::from)
        };
        if let Some(error) = make().err().filter(|error| error.kind() != ErrorKind::AlreadyExists) {
            return Err(Error::cannot_write(path, error));
        }
    }
    #[cfg(unix)]
    if path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 != 0) {
        return Err(Error::failed(format!("other users may read or change {}", path.display()))
            .detail("remove it, so that a new secret is made"));
    }
    read_text(path)
}
