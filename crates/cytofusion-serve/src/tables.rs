//! The session that queries are planned in, which follows the results as runs replace them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cytofusion_core::{Config, Error, Resources, Result, Warning};
use cytofusion_engine::sql::{self, SqlSession};
use cytofusion_store::Snapshot;
use datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_pg_catalog::setup_pg_catalog;
use tokio::sync::Mutex;

use crate::functions;

/// What clients see as the database's name, whichever they ask for.
const DATABASE: &str = "cytofusion";

pub(crate) struct ServedTables {
    config: Config,
    resources: Resources,
    results: PathBuf,
    warn: fn(&Warning),
    session: Mutex<Arc<SqlSession>>,
}

impl ServedTables {
    pub async fn open(config: Config, resources: Resources, results: PathBuf, warn: fn(&Warning)) -> Result<Arc<Self>> {
        let session = session(&config, &resources, &results).await?;
        session.warnings().iter().for_each(warn);
        Ok(Arc::new(Self { config, resources, results, warn, session: Mutex::new(session) }))
    }

    /// The session of the latest run.
    pub async fn current(self: &Arc<Self>) -> Result<Arc<SqlSession>> {
        let tables = self.clone();
        // The refresh is a task of its own, so that a client that gives up does not cancel it for the others.
        let refresh = tokio::spawn(async move {
            let mut current = tables.session.lock().await;
            if current.is_outdated() {
                *current = tables.reopen().await?;
            }
            Ok(current.clone())
        });
        refresh.await.map_err(Error::internal)?
    }

    /// Opens the latest run, without the cells if need be: a half-copied plate must not keep new results from clients.
    async fn reopen(&self) -> Result<Arc<SqlSession>> {
        match session(&self.config, &self.resources, &self.results).await {
            Err(error) if !self.config.cells.is_empty() => {
                (self.warn)(&error.detail("there is no table cells until the next run").into());
                session(&Config::default(), &self.resources, &self.results).await
            }
            outcome => outcome,
        }
    }
}

async fn session(config: &Config, resources: &Resources, results: &Path) -> Result<Arc<SqlSession>> {
    let settings = sql::session_config(resources.threads()).with_default_catalog_and_schema(DATABASE, "public");
    let context = sql::context_with_rules(settings, sql::runtime_env(None)?);
    let session = SqlSession::open_in(|| context, config, Some(Arc::new(Snapshot::open(results)?)), resources).await?;
    setup_pg_catalog(&session.context, DATABASE, EmptyContextProvider).map_err(Error::internal)?;
    functions::register(&session.context);
    Ok(Arc::new(session))
}
