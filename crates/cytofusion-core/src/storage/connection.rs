//! Requests to objects in buckets, for callers that block.
//!
//! The clients are configured from environment variables, so the whole process shares them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::client::SpawnedReqwestConnector;
use object_store::path::Path as Key;
use object_store::{BackoffConfig, ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion};
use tokio::runtime::{Builder, Runtime};

use super::listing::Tidying;
use crate::error::{Error, Result};

const ADVICE: &str = "check the URL, and AWS_REGION, AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

/// Requests have threads of their own, so that any thread may wait for one, and no arithmetic holds up a response.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| Builder::new_multi_thread().enable_all().build());

/// An object or a folder that an `s3://` URL names.
#[derive(Clone, Debug)]
pub(super) struct BucketPath {
    pub bucket: String,
    pub key: Key,
    pub store: Arc<dyn ObjectStore>,
    url: PathBuf,
}

impl BucketPath {
    pub fn at(url: &Path) -> Result<Self> {
        let text = url.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let refusal = Error::usage(format!("cannot use {text}"));
        let Some(rest) = text.strip_prefix("s3://") else {
            return Err(refusal.detail("of URLs, only s3:// is understood; copy the files here, or mount them"));
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter)) {
            return Err(refusal.detail("it names no bucket; write s3://BUCKET/FOLDER"));
        }
        let key = Key::parse(key).map_err(|error| refusal.clone().caused_by(error))?;
        let store = connect(bucket).map_err(|error| refusal.caused_by(error).detail(ADVICE))?;
        Ok(Self { bucket: bucket.into(), key, store, url: url.into() })
    }

    /// The object's bytes and version; `None` if there is no such object.
    pub fn read(&self) -> Result<Option<(Bytes, UpdateVersion)>> {
        self.request("read", |store, key| async move {
            let Some(found) = if_there(store.get(&key).await)? else { return Ok(None) };
            let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
            Ok(Some((found.bytes().await?, version)))
        })
    }

    /// Writes the object and returns its new version, or `None` if the condition of `mode` does not hold.
    pub fn write(&self, bytes: Vec<u8>, mode: PutMode) -> Result<Option<UpdateVersion>> {
        use object_store::Error::{AlreadyExists, Precondition};
        let sent = bytes.clone();
        let written = self.request("write", |store, key| async move {
            match store.put_opts(&key, sent.into(), mode.into()).await {
                Err(AlreadyExists { .. } | Precondition { .. }) => Ok(None),
                outcome => outcome.map(|written| Some(written.into())),
            }
        })?;
        match written {
            // A request that was applied, lost its answer and was sent again fails its own condition.
            None => Ok(self.read()?.filter(|(found, _)| *found == bytes).map(|(_, version)| version)),
            written => Ok(written),
        }
    }

    pub fn remove(&self) -> Result<()> {
        self.request("remove", |store, key| async move { if_there(store.delete(&key).await).map(drop) })
    }

    /// Waits for `work`, whose failure is worded as "cannot `verb`" the object.
    pub fn request<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(Arc<dyn ObjectStore>, Key) -> F,
    ) -> Result<T> {
        wait_for(work(self.store.clone(), self.key.clone())).map_err(|error| {
            Error::failed(format!("cannot {verb} {}", self.url.display())).caused_by(error).detail(ADVICE)
        })
    }
}

fn runtime() -> object_store::Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|error| of_io(error.kind().into()))
}

fn wait_for<T: Send + 'static>(
    work: impl Future<Output = object_store::Result<T>> + Send + 'static,
) -> object_store::Result<T> {
    let (sender, receiver) = mpsc::channel();
    runtime()?.spawn(async move { sender.send(work.await) });
    receiver.recv().map_err(|error| of_io(std::io::Error::other(error)))?
}

fn connect(bucket: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
    static KNOWN: LazyLock<Mutex<HashMap<String, Arc<dyn ObjectStore>>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(store) = known.get(bucket) {
        return Ok(store.clone());
    }

    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_http_connector(Tidying(SpawnedReqwestConnector::new(runtime()?.handle().clone())))
        .with_retry(patient_retries());
    // The usual 30 seconds cover the whole body, and would cut a large one off.
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        builder = builder.with_config(Setting::Client(ClientConfigKey::Timeout), "10m");
    }
    let endpoint = builder.get_config_value(&Setting::S3Endpoint).or(builder.get_config_value(&Setting::Endpoint));
    if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }
    // Without credentials the client would ask the cloud's metadata address, which only `AWS_SKIP_SIGNATURE=false`
    // wants.
    let credentials = [
        Setting::AccessKeyId,
        Setting::SecretAccessKey,
        Setting::WebIdentityTokenFile,
        Setting::ContainerCredentialsRelativeUri,
        Setting::ContainerCredentialsFullUri,
    ];
    if std::env::var_os("AWS_SKIP_SIGNATURE").is_none() {
        let is_anonymous = credentials.iter().all(|setting| builder.get_config_value(setting).is_none());
        builder = builder.with_skip_signature(is_anonymous);
    }
    let store: Arc<dyn ObjectStore> = Arc::new(builder.build()?);
    known.insert(bucket.into(), store.clone());
    Ok(store)
}

/// About a minute of tries, which outlasts S3's `SlowDown` and a server's restart. The waits are drawn at random,
/// from the first to four times the last.
fn patient_retries() -> RetryConfig {
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(200), max_backoff: Duration::from_secs(8), base: 4.0 };
    RetryConfig { backoff, max_retries: 12, retry_timeout: Duration::from_secs(900) }
}

pub(super) fn if_there<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(super) fn of_io(error: std::io::Error) -> object_store::Error {
    object_store::Error::Generic { store: "S3", source: error.into() }
}
