//! One client for each bucket, set up from the environment, and the threads that serve them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::client::SpawnedReqwestConnector;
use object_store::{ClientConfigKey, ObjectStore, Result, RetryConfig};
use tokio::runtime::{Builder, Runtime};

use super::of_io;

pub(super) const ADVICE: &str =
    "check the URL, and AWS_REGION, AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

/// Of its own, so that any thread may wait for it, and no arithmetic holds up a response.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(rayon::current_num_threads()).enable_all().build());

fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|error| of_io(error.kind().into()))
}

pub(super) fn wait_for<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    runtime()?.spawn(async move { sender.send(work.await) });
    receiver.recv().map_err(|error| of_io(std::io::Error::other(error)))?
}

pub(super) fn to(bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    static KNOWN: LazyLock<Mutex<HashMap<String, Arc<dyn ObjectStore>>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(store) = known.get(bucket) {
        return Ok(store.clone());
    }

    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_http_connector(SpawnedReqwestConnector::new(runtime()?.handle().clone()))
        .with_retry(RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(900), ..RetryConfig::default() });
    // The usual 30 seconds cover the whole body, and would cut a large one off.
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        builder = builder.with_config(Setting::Client(ClientConfigKey::Timeout), "10m");
    }
    if builder.get_config_value(&Setting::Endpoint).is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }
    // Without credentials the client would ask the cloud's metadata address, which only `AWS_SKIP_SIGNATURE=false` wants.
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
