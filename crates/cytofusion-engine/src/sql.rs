//! SQL over a screen's cells and results.

mod cells;
mod classify;
mod feature_functions;
mod results;

use std::path::Path;
use std::sync::Arc;

use cytofusion_screen::{Error, Result};
use datafusion::dataframe::DataFrame;
use datafusion::datasource::MemTable;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::{DFParser, Statement};

use self::cells::CellsTable;
use self::classify::Classify;
use crate::design::Design;
use crate::phenotypes::{Model, stored_models};
use crate::store::Snapshot;
use crate::tables::WELLS;
use crate::{Analysis, from_datafusion, functions, well_columns, workers};

/// A session with our functions and no tables.
pub fn context() -> SessionContext {
    let mut config =
        SessionConfig::new().with_information_schema(true).with_target_partitions(rayon::current_num_threads());
    // Screen columns are mixed case.
    config.options_mut().sql_parser.enable_ident_normalization = false;
    let context = SessionContext::new_with_config(config);
    functions::register(&context);
    context
}

pub struct Session {
    pub context: SessionContext,
    /// What is odd about the inputs.
    pub warnings: Vec<Error>,
}

/// A session with the tables of `results`, and with `cells` if `analysis` names any.
///
/// Without results, `wells` is made from the cells and the plate map.
pub async fn session(analysis: &Analysis, results: Option<&Path>) -> Result<Session> {
    let mut session = Session { context: context(), warnings: Vec::new() };
    let mut models = Model::read_all(&analysis.rules)?;
    if let Some(results) = results {
        let snapshot = Snapshot::open(results)?;
        models.extend(stored_models(&snapshot.files())?);
        session.warnings = snapshot.warnings();
        results::register(&session.context, snapshot)?;
    }
    if analysis.inputs.cells.is_empty() {
        feature_functions::register(&session.context, analysis, None);
        session.context.register_udtf("classify", Arc::new(Classify { models, cells: None }));
        return Ok(session);
    }

    let to_open = analysis.clone();
    let screen = Arc::new(workers::spawn(move || to_open.open_screen()).await??);
    // An answer from some of the files would pass for an answer from all.
    if let Some(file) = screen.unreadable.first() {
        return Err(file.error.clone());
    }
    session.warnings.extend(screen.warnings.iter().cloned());
    if results.is_none() {
        let wells = match analysis.has_reference() {
            true => Design::new(screen.clone(), analysis)?.wells_table()?,
            false => well_columns::table(&screen, well_columns::own(&screen))?,
        };
        let wells = MemTable::try_new(wells.schema(), vec![vec![wells]]).map_err(Error::internal)?;
        session.context.register_table(WELLS, Arc::new(wells)).map_err(Error::internal)?;
    }
    let cells = Arc::new(CellsTable::new(screen.clone()));
    session.context.register_table("cells", cells.clone()).map_err(Error::internal)?;
    session.context.register_udtf("classify", Arc::new(Classify { models, cells: Some(cells) }));
    feature_functions::register(&session.context, analysis, Some(screen));
    Ok(session)
}

/// The statements of a script.
pub fn parse(script: &str) -> Result<Vec<Statement>> {
    Ok(DFParser::parse_sql(script).map_err(|error| from_datafusion("this is not valid SQL", &error))?.into())
}

impl Session {
    /// Carries out a statement that changes the session; the rows of a query come when they are asked for.
    pub async fn plan(&self, statement: Statement) -> Result<DataFrame> {
        let plan =
            async { self.context.execute_logical_plan(self.context.state().statement_to_plan(statement).await?).await };
        plan.await.map_err(|error| {
            let error = from_datafusion("cannot plan the query", &error);
            if error.details.iter().any(|detail| detail.starts_with("table ") && detail.ends_with("not found")) {
                return error
                    .detail("--cells gives the table cells, and --results the result tables; SHOW TABLES lists them");
            }
            error
        })
    }
}
