//! A session with the tables of a screen.

use std::sync::Arc;

use arrow::array::RecordBatch;
use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Cancellation, Config, Error, ErrorKind, Resources, Result, Warning};
use cytofusion_io::Inputs;
use cytofusion_io::Screen;
use cytofusion_store::tables::{MODELS, WELLS, WellTable, annotated_table};
use cytofusion_store::{Snapshot, StoredRows, TableFile, TableFiles, damaged_part};
use datafusion::catalog::{TableFunctionImpl, TableProvider};
use datafusion::common::TableReference;
use datafusion::dataframe::DataFrame;
use datafusion::datasource::{MemTable, ViewTable, provider_as_source};
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::{DdlStatement, LogicalPlan, LogicalPlanBuilder, ident};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::{DFParserBuilder, Statement};

use super::cells::{CellsTable, FunctionInputs};
use super::classify::Classify;
use super::control_percentiles;
use super::distribution::{OnCluster, distribute};
use super::feature_functions::FeatureFunction;
use super::outlier_scores::OutlierScoresFunction;
use super::results::register_results;
use super::rules::context_with_rules;
use super::stopping::physical_plan;
use crate::conditions::formulas::Formula;
use crate::conditions::on_wells::SqlConditions;
use crate::context::{Cluster, RunContext};
use crate::datafusion_setup::{runtime_env, session_config};
use crate::dialect::{in_time_zone, mend_statement, tokens};
use crate::error::from_datafusion;
use crate::open_screen::OpenScreen;
use crate::open_screen::archived::archived_times;
use cytofusion_analysis::design::Design;

/// Cells, results, or both, as SQL sees them.
pub struct SqlSession {
    pub context: SessionContext,
    screen: Option<Arc<Screen>>,
    snapshot: Option<Arc<Snapshot>>,
    cluster: Option<Arc<dyn Cluster>>,
    threads: usize,
    /// The names of our table functions.
    table_functions: Vec<&'static str>,
    inputs: FunctionInputs,
}

/// The statements of a script.
pub fn parse(script: &str) -> Result<Vec<Statement>> {
    let parse = || {
        let (tokens, dialect) = tokens(script)?;
        DFParserBuilder::new(tokens).with_dialect(dialect).build()?.parse_statements()
    };
    let mut statements = parse().map_err(|error| {
        from_datafusion("this is not valid SQL", error)
            .detail("a name that has spaces, or is a word of SQL such as group, goes in double quotes")
    })?;
    statements.iter_mut().try_for_each(mend_statement)?;
    Ok(statements.into())
}

impl SqlSession {
    /// A session with the tables of `results`, and with `cells` if `config` names any.
    ///
    /// Without results, `wells` is made from the cells and the plate map.
    pub async fn open(config: &Config, results: Option<Arc<Snapshot>>, run: &RunContext) -> Result<Self> {
        let mut settings = session_config(run.resources.threads());
        if let Some(cluster) = &run.cluster {
            settings = cluster.configure(settings).with_extension(Arc::new(OnCluster));
        }
        let runtime = runtime_env(Some(run.resources.memory_limit))?;
        let context = || context_with_rules(settings, runtime);
        Ok(Self { cluster: run.cluster.clone(), ..Self::open_in(context, config, results, &run.resources).await? })
    }

    /// Like [`Self::open`], but adds the tables to the empty session that `context` makes. `context` is called while
    /// the cells are being opened.
    pub async fn open_in(
        context: impl FnOnce() -> SessionContext,
        config: &Config,
        results: Option<Arc<Snapshot>>,
        resources: &Resources,
    ) -> Result<Self> {
        let opening = (!config.cells.is_empty()).then(|| open_whole(config, results.as_deref(), resources));
        let context = context();
        let mut models = Model::read_all(&config.rules)?;
        if let Some(snapshot) = &results {
            models.extend(stored_models(&snapshot.files())?);
            register_results(&context, &snapshot.files()).await?;
            // A query keeps the snapshot, and so its files, for as long as it runs.
            context.state_ref().write().config_mut().set_extension(snapshot.clone());
        }

        let mut cells = None;
        let mut opened = None;
        if let Some(opening) = opening {
            let open = opening.await?;
            if results.is_none() {
                context.register_table(WELLS, wells_in_memory(&open.screen, config)?).map_err(Error::internal)?;
            }
            opened = Some(open.screen.clone());
            let table = Arc::new(CellsTable::new(open, config, resources)?);
            cells = Some(table);
        }

        let inputs = FunctionInputs { config: config.clone(), resources: resources.clone(), cells };
        if let Some(cells) = &inputs.cells {
            context.register_table("cells", with_formulas(cells, &inputs, &models).await?).map_err(Error::internal)?;
        }
        let features = |name, table| Arc::new(FeatureFunction { name, table, inputs: inputs.clone() });
        let functions: [(&str, Arc<dyn TableFunctionImpl>); _] = [
            ("bin_features", features("bin_features", WellTable::Bins)),
            ("test_features", features("test_features", WellTable::Tests)),
            ("classify", Arc::new(Classify { models, inputs: inputs.clone() })),
            ("outlier_scores", Arc::new(OutlierScoresFunction(inputs.clone()))),
        ];
        let table_functions = functions.iter().map(|(name, _)| *name).collect();
        functions.into_iter().for_each(|(name, function)| context.register_udtf(name, function));
        Ok(Self {
            context,
            screen: opened,
            snapshot: results,
            cluster: None,
            threads: resources.threads(),
            table_functions,
            inputs,
        })
    }

    /// The warnings about the results, and about the cells that have been read so far.
    pub fn warnings(&self) -> Vec<Warning> {
        let of_results = self.snapshot.iter().flat_map(|snapshot| snapshot.warnings());
        Warning::ranked(of_results.chain(self.screen.iter().flat_map(|screen| screen.all_warnings())))
    }

    /// Whether a later run has replaced the results that the session shows.
    pub fn is_outdated(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.is_outdated())
    }

    /// Whether `name` is one of the screen's tables, views or table functions.
    pub fn is_of_the_screen(&self, name: &str) -> bool {
        self.context.table_exist(name).unwrap_or(false) || self.table_functions.contains(&name)
    }

    /// The plan of a statement as it was written. `state` is the session's, or a copy with other settings.
    pub async fn logical_plan(&self, statement: Statement, state: &SessionState) -> Result<LogicalPlan> {
        let named = state.resolve_table_references(&statement).unwrap_or_default();
        let plan = state.statement_to_plan(statement).await.map_err(|error| {
            let is_known = |table: &TableReference| {
                state.table_functions().contains_key(table.table())
                    || state.schema_for_ref(table.clone()).is_ok_and(|schema| schema.table_exist(table.table()))
            };
            match matches!(error.find_root(), DataFusionError::Plan(_)) && !named.iter().all(is_known) {
                true => cannot_plan(error)
                    .detail("--cells gives the table cells, and --results the result tables; SHOW TABLES lists them")
                    .detail("results of an earlier version get the newer tables with the next run"),
                false => cannot_plan(error),
            }
        })?;
        with_percentiles(in_time_zone(plan, state).map_err(cannot_plan)?, &self.inputs).await
    }

    /// Carries out a statement that changes the session; the rows of a query come when they are asked for.
    pub async fn plan(&self, statement: Statement) -> Result<DataFrame> {
        let state = self.context.state();
        let plan = self.logical_plan(statement, &state).await?;
        if !matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) {
            return Ok(DataFrame::new(state, plan));
        }
        let LogicalPlan::Ddl(DdlStatement::CreateView(view)) = plan.clone() else {
            return self.context.execute_logical_plan(plan).await.map_err(cannot_plan);
        };
        // DataFusion stores a view with casts of its own, which the dialect would take for the user's.
        let outcome = self.context.execute_logical_plan(plan).await.map_err(cannot_plan)?;
        let as_written = Arc::new(ViewTable::new(Arc::unwrap_or_clone(view.input), view.definition));
        self.context.deregister_table(view.name.clone()).map_err(cannot_plan)?;
        self.context.register_table(view.name, as_written).map_err(cannot_plan)?;
        Ok(outcome)
    }

    /// Starts a query, with as much of it on the cluster as can be. `cancellation` stops work that dropping the
    /// rows would not.
    pub async fn execute(&self, query: DataFrame, cancellation: Cancellation) -> Result<SendableRecordBatchStream> {
        let start = async {
            let (mut state, plan) = query.into_parts();
            let mut plan = state.optimize(&plan)?;
            if let Some(cluster) = &self.cluster {
                plan = distribute(plan, &state, cluster, true).await?;
                let options = state.config_mut().options_mut();
                options.execution.target_partitions = self.threads;
                options.optimizer.prefer_hash_join = true;
                options.optimizer.enable_physical_uncorrelated_scalar_subquery = true;
            }
            execute_stream(physical_plan(plan, &mut state, cancellation).await?, state.task_ctx())
        };
        start.await.map_err(|error| from_datafusion("the query failed", error))
    }
}

fn cannot_plan(error: DataFusionError) -> Error {
    from_datafusion("cannot plan the query", error)
}

/// Opens the screen, and fails if any file cannot be read: an answer from some files would pass for an answer from all.
fn open_whole(
    config: &Config,
    results: Option<&Snapshot>,
    resources: &Resources,
) -> impl Future<Output = Result<Arc<OpenScreen>>> + use<> {
    let mut inputs = Inputs::new(config, resources);
    // A cluster's executors open the screen too, and must find the same columns.
    inputs.judges_features = config.has_reference() || config.cluster.is_some();
    inputs.archived_times = results.map_or(Vec::new(), |results| archived_times(&results.manifest));
    let folder = results.map(|results| results.folder().to_owned());
    let opening = resources.spawn(move || OpenScreen::with_cache_of(folder.as_deref(), inputs));
    async {
        let open = opening.await??;
        match open.screen.unreadable.first() {
            Some(file) => Err(file.error.clone().with_kind(ErrorKind::Failed)),
            None => Ok(open),
        }
    }
}

/// The table `cells`, with a column for each of `--derive` and `--gate`.
async fn with_formulas(
    cells: &Arc<CellsTable>,
    inputs: &FunctionInputs,
    models: &[Model],
) -> Result<Arc<dyn TableProvider>> {
    let schema = cells.schema();
    let source = provider_as_source(cells.clone());
    let formulas = Formula::all(&inputs.config, &schema, models)?;
    if formulas.is_empty() {
        return Ok(cells.clone());
    }
    let own = schema.fields().iter().map(|field| ident(field.name()));
    let columns = own.chain(formulas.into_iter().map(|formula| formula.expr.alias(formula.name)));
    let plan = LogicalPlanBuilder::scan("cells", source, None).and_then(|plan| plan.project(columns)?.build());
    let plan = plan.map_err(|error| from_datafusion("cannot apply --derive or --gate", error))?;
    Ok(Arc::new(ViewTable::new(with_percentiles(plan, inputs).await?, None)))
}

/// The `plan` with its calls of `control_percentile` worked out.
async fn with_percentiles(plan: LogicalPlan, inputs: &FunctionInputs) -> Result<LogicalPlan> {
    if !control_percentiles::has_calls(&plan) {
        return Ok(plan);
    }
    let own = inputs.clone();
    inputs.resources.spawn(move || control_percentiles::fill_in(plan, &own)).await?
}

fn wells_in_memory(screen: &Arc<Screen>, config: &Config) -> Result<Arc<MemTable>> {
    let wells = match config.has_reference() {
        true => Design::new(screen.clone(), config, &SqlConditions)?.wells.rows.batch,
        false => annotated_table(cytofusion_analysis::design::well_columns::own(screen), &screen.well_columns)?.0,
    };
    let (schema, mut columns, _) = wells.into_parts();
    columns[schema.index_of("cells")?] = Arc::new(screen.cell_counts()?);
    let wells = RecordBatch::try_new(schema, columns)?;
    MemTable::try_new(wells.schema(), vec![vec![wells]]).map(Arc::new).map_err(Error::internal)
}

/// The models that results were scored with.
pub fn stored_models(files: &TableFiles) -> Result<Vec<Model>> {
    let read = |file: &TableFile| {
        let path = file.path()?;
        let rules = StoredRows::read(path)?.texts("rules")?;
        let text = rules.iter().next().flatten().unwrap_or("");
        Model::parse(&file.key, text).map_err(|cause| damaged_part(path, cause))
    };
    files.of(MODELS).iter().map(read).collect()
}
