//! SQL on a screen's cells and results.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use cytofusion_core::{Cancellation, Error, Resources, Result, Warning};
use cytofusion_engine::sql::{self, parse};
use cytofusion_store::Snapshot;
use datafusion::common::TableReference;
use datafusion::dataframe::DataFrame;
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use itertools::Itertools;

use crate::context::Context;
use crate::rows::Rows;

/// The tables of a screen, for SQL. Views and settings that statements make last as long as it does.
#[derive(Clone)]
pub struct Session {
    tables: Arc<sql::SqlSession>,
    resources: Resources,
}

impl Session {
    pub(crate) fn open(context: &Context, results: Option<Arc<Snapshot>>) -> Result<Self> {
        if context.config.cells.is_empty() && context.config.platemap.is_some() {
            return Err(Error::usage("--platemap describes cells, and none were named")
                .detail("add --cells, or query the table wells of --results"));
        }
        let run = context.connect()?;
        let tables = run.resources.block_on(async || sql::SqlSession::open(&context.config, results, &run).await)?;
        Ok(Self { tables: Arc::new(tables), resources: run.resources })
    }

    /// The same tables, with queries that `cancellation` stops. The session that this is made from goes on.
    #[must_use]
    pub fn with_cancellation(&self, cancellation: Cancellation) -> Self {
        let mut session = self.clone();
        session.resources.cancellation = cancellation;
        session
    }

    /// The warnings about the session's results, and about the cells that have been read so far.
    pub fn warnings(&self) -> Vec<Warning> {
        self.tables.warnings()
    }

    /// DataFusion's own session, in which to register further tables or functions.
    pub fn datafusion(&self) -> &SessionContext {
        &self.tables.context
    }

    /// Makes `batches`, of which there must be at least one, a further table.
    pub fn register(&self, name: &str, batches: Vec<RecordBatch>) -> Result<()> {
        let refused = |error| {
            Error::usage(format!("cannot add the table {name}")).caused_by(error).detail("give it another name")
        };
        let schema = batches.first().map_or_else(|| Arc::new(Schema::empty()), RecordBatch::schema);
        let table = MemTable::try_new(schema, vec![batches]).map_err(refused)?;
        self.datafusion().register_table(TableReference::bare(name), Arc::new(table)).map(drop).map_err(refused)
    }

    /// Carries out one statement. One that is no query, such as `CREATE VIEW`, gives no columns.
    pub fn sql(&self, statement: &str) -> Result<Rows> {
        self.resources.block_on(async || {
            let statement = parse(statement)?.into_iter().exactly_one();
            let statement = statement
                .map_err(|_| Error::usage("give exactly one SQL statement").detail("run several as a script"))?;
            self.start(self.tables.plan(statement).await?).await
        })
    }

    /// Carries out each statement in turn, and hands the rows of each query to `take`.
    pub fn run_script(&self, script: &str, mut take: impl FnMut(Rows) -> Result<()> + Send) -> Result<()> {
        self.resources.block_on(async || {
            let statements = parse(script)?;
            if statements.is_empty() {
                return Err(Error::usage("there is no SQL statement to run").detail("write one, such as SHOW TABLES"));
            }
            for statement in statements {
                let rows = self.start(self.tables.plan(statement).await?).await?;
                if !rows.schema().fields().is_empty() {
                    take(rows)?;
                }
            }
            Ok(())
        })
    }

    async fn start(&self, query: DataFrame) -> Result<Rows> {
        if query.schema().fields().is_empty() {
            return Ok(RecordBatch::new_empty(query.schema().inner().clone()).into());
        }
        let own = self.resources.cancellation.child();
        Ok(Rows::streamed(self.tables.execute(query, own.clone()).await?, own, &self.resources))
    }
}
