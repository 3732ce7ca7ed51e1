//! SQL over a screen's cells and results.

mod cells;
mod classify;
mod feature_functions;
pub(crate) mod fitted_functions;
mod outlier_scores;
mod pruning;
mod results;
mod runtime;
mod views;

use std::path::Path;
use std::sync::Arc;

use cytofusion_screen::{Error, Result};
use datafusion::common::tree_node::TreeNode;
use datafusion::dataframe::DataFrame;
use datafusion::datasource::MemTable;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParser, Statement};

use self::cells::CellsTable;
use self::classify::Classify;
use self::outlier_scores::OutlierScores;
pub(crate) use self::results::register as register_results;
pub use self::runtime::{config, context, context_with, pool_bytes, runtime};
pub(crate) use self::views::register as register_views;
use crate::design::Design;
use crate::operator::{Job, OpenScreen, ScreenExec};
use crate::phenotypes::{Model, stored_models};
use crate::remote::Cluster;
use crate::store::{Snapshot, read_memo};
use crate::tables::WELLS;
use crate::{Analysis, from_datafusion, well_columns, workers};

pub struct Session {
    pub context: SessionContext,
    /// What is odd about the inputs.
    pub warnings: Vec<Error>,
    snapshot: Option<Arc<Snapshot>>,
    cluster: Option<Arc<dyn Cluster>>,
}

/// A session with the tables of `results`, and with `cells` if `analysis` names any.
///
/// Without results, `wells` is made from the cells and the plate map.
pub async fn session(
    analysis: &Analysis,
    results: Option<&Path>,
    cluster: Option<Arc<dyn Cluster>>,
) -> Result<Session> {
    let config = cluster.iter().fold(config(), |config, cluster| cluster.configure(config));
    let context = context_with(config, runtime(analysis.inputs.memory_limit)?);
    Ok(Session { cluster, ..session_in(context, analysis, results).await? })
}

/// Like [`session`], in a `context` that has no tables yet.
pub async fn session_in(context: SessionContext, analysis: &Analysis, results: Option<&Path>) -> Result<Session> {
    let mut session = Session { context, warnings: Vec::new(), snapshot: None, cluster: None };
    let mut models = Model::read_all(&analysis.rules)?;
    if let Some(results) = results {
        let snapshot = Arc::new(Snapshot::open(results)?);
        models.extend(stored_models(&snapshot.files())?);
        session.warnings = snapshot.warnings();
        results::register(&session.context, snapshot.files())?;
        views::register(&session.context).await?;
        // A query keeps the snapshot, and so its files, for as long as it runs.
        session.context.state_ref().write().config_mut().set_extension(snapshot.clone());
        session.snapshot = Some(snapshot);
    }
    if analysis.inputs.cells.is_empty() {
        feature_functions::register(&session.context, analysis, None);
        session.context.register_udtf("classify", Arc::new(Classify { models, cells: None }));
        session
            .context
            .register_udtf("outlier_scores", Arc::new(OutlierScores { analysis: analysis.clone(), cells: None }));
        return Ok(session);
    }

    let (mut to_open, of_results) = (analysis.clone(), results.map(Path::to_owned));
    let open = workers::spawn(move || {
        to_open.inputs.memo = of_results.as_deref().map(read_memo).unwrap_or_default();
        OpenScreen::new(to_open, of_results.as_deref())
    });
    let open = open.await??;
    let screen = &open.screen;
    // An answer from some of the files would pass for an answer from all.
    if let Some(file) = screen.unreadable.first() {
        return Err(Error { kind: crate::ErrorKind::Failed, ..file.error.clone() });
    }
    session.warnings.extend(screen.warnings.iter().cloned());
    if results.is_none() {
        let wells = match analysis.has_reference() {
            true => Design::new(screen.clone(), analysis)?.wells_table()?,
            false => well_columns::table(screen, well_columns::own(screen))?,
        };
        let wells = MemTable::try_new(wells.schema(), vec![vec![wells]]).map_err(Error::internal)?;
        session.context.register_table(WELLS, Arc::new(wells)).map_err(Error::internal)?;
    }
    let cells = Arc::new(CellsTable::new(Job::new(open.clone(), &Analysis::default())?));
    session.context.register_table("cells", cells.clone()).map_err(Error::internal)?;
    let scores = OutlierScores { analysis: analysis.clone(), cells: Some((open.clone(), cells.clone())) };
    session.context.register_udtf("outlier_scores", Arc::new(scores));
    session.context.register_udtf("classify", Arc::new(Classify { models, cells: Some(cells) }));
    feature_functions::register(&session.context, analysis, Some(open));
    Ok(session)
}

/// The statements of a script.
pub fn parse(script: &str) -> Result<Vec<Statement>> {
    Ok(DFParser::parse_sql(script).map_err(|error| from_datafusion("this is not valid SQL", &error))?.into())
}

impl Session {
    /// Whether a later run has replaced the results that it shows.
    pub fn is_outdated(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.is_outdated())
    }

    /// On the cluster if there is one, unless the query reads no file.
    pub async fn execute(&self, query: DataFrame) -> Result<SendableRecordBatchStream> {
        let (failed, context) = (|error| from_datafusion("the query failed", &error), Arc::new(query.task_ctx()));
        let plan = query.create_physical_plan().await.map_err(failed)?;
        let reads_files = |node: &Arc<dyn ExecutionPlan>| {
            let source = node.downcast_ref::<DataSourceExec>();
            Ok(node.is::<ScreenExec>() || source.is_some_and(|source| source.data_source().is::<FileScanConfig>()))
        };
        match &self.cluster {
            Some(cluster) if plan.exists(reads_files).map_err(failed)? => cluster.execute(plan).await,
            _ => execute_stream(plan, context).map_err(failed),
        }
    }

    /// Carries out a statement that changes the session; the rows of a query come when they are asked for.
    pub async fn plan(&self, statement: Statement) -> Result<DataFrame> {
        let plan =
            async { self.context.execute_logical_plan(self.context.state().statement_to_plan(statement).await?).await };
        plan.await.map_err(|error| {
            let error = from_datafusion("cannot plan the query", &error);
            if error.details.iter().any(|detail| detail.starts_with("table ") && detail.ends_with("not found")) {
                return error
                    .detail("--cells gives the table cells, and --results the result tables; SHOW TABLES lists them")
                    .detail("results of an earlier version get the newer tables with the next run");
            }
            error
        })
    }
}
