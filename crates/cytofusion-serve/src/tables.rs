//! The session that queries are planned in, which follows the results as runs replace them.

use std::path::PathBuf;
use std::sync::Arc;

use cytofusion_engine::Analysis;
use cytofusion_engine::sql::{self, Session};
use cytofusion_screen::{Error, Result};
use datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_pg_catalog::setup_pg_catalog;
use tokio::sync::Mutex;

use crate::functions;

/// What clients see as the database's name, whichever they ask for.
const DATABASE: &str = "cytofusion";

pub(crate) struct Tables {
    analysis: Analysis,
    results: PathBuf,
    warn: fn(&Error),
    session: Mutex<Arc<Session>>,
}

impl Tables {
    pub async fn open(analysis: Analysis, results: PathBuf, warn: fn(&Error)) -> Result<Arc<Self>> {
        let session = session(&analysis, &results).await?;
        session.warnings.iter().for_each(warn);
        Ok(Arc::new(Self { analysis, results, warn, session: Mutex::new(session) }))
    }

    /// That of the latest run.
    pub async fn current(self: &Arc<Self>) -> Result<Arc<Session>> {
        let tables = self.clone();
        // As a task, so that a client that gives up does not undo the opening for the others.
        let refresh = tokio::spawn(async move {
            let mut current = tables.session.lock().await;
            if current.is_outdated() {
                *current = tables.reopen().await?;
            }
            Ok(current.clone())
        });
        refresh.await.map_err(Error::internal)?
    }

    /// A plate that is half copied must not keep the new results from the dashboards.
    async fn reopen(&self) -> Result<Arc<Session>> {
        match session(&self.analysis, &self.results).await {
            Err(error) if !self.analysis.inputs.cells.is_empty() => {
                (self.warn)(&error.detail("there is no table cells until the next run"));
                session(&Analysis::default(), &self.results).await
            }
            outcome => outcome,
        }
    }
}

async fn session(analysis: &Analysis, results: &std::path::Path) -> Result<Arc<Session>> {
    let config = sql::config().with_default_catalog_and_schema(DATABASE, "public");
    let session = sql::session_in(sql::context_with(config, sql::runtime(None)?), analysis, Some(results)).await?;
    setup_pg_catalog(&session.context, DATABASE, EmptyContextProvider).map_err(Error::internal)?;
    functions::register(&session.context);
    Ok(Arc::new(session))
}
