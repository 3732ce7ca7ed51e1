//! DataFusion, set up for screens.

use std::sync::Arc;

use cytofusion_core::{Error, Result, storage};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::{SessionConfig, SessionContext};
use object_store::ObjectStore;
use url::Url;

use crate::error::to_datafusion;

/// The memory that DataFusion does not count: what a process takes before any query, and batches between operators.
const UNCOUNTED_BYTES: u64 = 100_000_000;

/// The settings of a session whose queries use `threads` partitions.
pub fn session_config(threads: usize) -> SessionConfig {
    let mut config = SessionConfig::new().with_information_schema(true).with_target_partitions(threads);
    // Screen columns are mixed case.
    config.options_mut().sql_parser.enable_ident_normalization = false;
    // Without a time zone, `now()` would give a time that clients take for their local one.
    config.options_mut().execution.time_zone = Some("UTC".into());
    // The result files have no statistics, and asking for them would read every footer of a table.
    config.options_mut().execution.collect_statistics = false;
    config
}

/// The size of DataFusion's memory pool under `memory_limit`. It is about half, because an operator may hold an
/// uncounted copy of its data while it grows, sorts or spills.
pub fn pool_bytes(memory_limit: u64) -> usize {
    (memory_limit.saturating_sub(UNCOUNTED_BYTES).max(memory_limit / 4) / 2) as usize
}

/// A runtime that reads buckets, and spills to the system's temporary folder rather than pass `memory_limit`.
pub fn runtime_env(memory_limit: Option<u64>) -> Result<Arc<RuntimeEnv>> {
    let mut builder = RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(Buckets::default()));
    if let Some(limit) = memory_limit {
        builder = builder.with_memory_pool(Arc::new(FairSpillPool::new(pool_bytes(limit))));
    }
    builder.build_arc().map_err(Error::internal)
}

/// A session with our functions and no tables.
pub fn context_with(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> SessionContext {
    context_of(state_with(config, runtime))
}

/// A builder of session state that has DataFusion's default features and our dialect.
pub(crate) fn state_with(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> SessionStateBuilder {
    crate::dialect::install(
        SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features(),
    )
}

pub(crate) fn context_of(state: SessionStateBuilder) -> SessionContext {
    let context = SessionContext::new_with_state(state.build());
    crate::functions::register(&context);
    context
}

/// Like [`context_with`], with no memory limit.
pub fn plain_context(threads: usize) -> SessionContext {
    context_with(session_config(threads), runtime_env(None).unwrap_or_default())
}

/// Connects to an `s3://` bucket when a query first names it.
#[derive(Debug, Default)]
struct Buckets(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for Buckets {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> datafusion::error::Result<Arc<dyn ObjectStore>> {
        match url.host_str().filter(|_| url.scheme() == "s3") {
            Some(bucket) => Ok(storage::of(format!("s3://{bucket}").as_ref()).map_err(to_datafusion)?.object_store()),
            None => self.0.get_store(url),
        }
    }
}
