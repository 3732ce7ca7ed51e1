//! One connection's settings and memory, and the carrying out of its statements.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow_pg::encode_recordbatch;
use cytofusion_core::Cancellation;
use cytofusion_engine::from_datafusion;
use cytofusion_engine::sql::{is_switch, is_valid_switch, named_zone, physical_plan};
use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::execute_stream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use pgwire::api::Type;
use pgwire::api::portal::{Format, Portal};
use pgwire::api::results::{QueryResponse, Response, Tag};
use pgwire::error::{PgWireError, PgWireResult};

use crate::encoding::{spell_values, wire_fields, wire_rows};
use crate::parameters;
use crate::planning::{PlanSettings, Planned, plan};
use crate::refusal::{failure, refusal};
use crate::server::Server;
use crate::statement::{Query, Statement, TIME_ZONE, default_setting};

/// A statement that has only been described. It is planned again each time, against the latest run.
#[derive(Clone, Debug)]
pub(crate) struct PreparedStatement {
    pub statement: Statement,
    /// The type of each parameter: what it is compared with or used as, or else text.
    pub parameters: Vec<DataType>,
    pub schema: SchemaRef,
}

pub(super) struct ClientSession {
    server: Arc<Server>,
    memory: Arc<dyn MemoryPool>,
    /// The time zone that the client named as it logged in.
    first_zone: OnceLock<String>,
    /// The settings that the client has set. Only `statement_timeout`, the time zone and the rules' switches have an
    /// effect. Drivers set others, and read them back.
    settings: Mutex<HashMap<String, String>>,
}

impl ClientSession {
    pub fn new(server: Arc<Server>) -> Self {
        Self {
            memory: server.limits.share_of_memory(),
            server,
            first_zone: OnceLock::new(),
            settings: Mutex::default(),
        }
    }

    pub fn start_in(&self, zone: &str) {
        self.first_zone.get_or_init(|| zone.into());
    }

    pub async fn prepare(&self, statement: Statement, declared: Vec<Option<Type>>) -> PgWireResult<PreparedStatement> {
        let (schema, parameters) = match statement.clone() {
            Statement::Query(query) => {
                let session = self.server.tables.current().await.map_err(failure)?;
                let settings = self.plan_settings();
                let describe = async move {
                    let planned = plan(&session, &query, &declared, &settings).await?;
                    Ok((planned.schema, planned.parameters))
                };
                self.server.limits.isolated(self.time_limit(), describe).await?
            }
            Statement::Show(name) => (setting_schema(&name), Vec::new()),
            _ => (Arc::new(Schema::empty()), Vec::new()),
        };
        Ok(PreparedStatement { statement, parameters, schema })
    }

    pub async fn execute(
        &self,
        statement: Statement,
        portal: Option<&Portal<PreparedStatement>>,
    ) -> PgWireResult<Response> {
        let format = portal.map_or(Format::UnifiedText, |portal| portal.result_column_format.clone());
        Ok(match statement {
            Statement::Query(query) => self.answer(query, portal, &format).await?,
            Statement::Begin(tag) => Response::TransactionStart(Tag::new(tag)),
            Statement::End(tag) => Response::TransactionEnd(Tag::new(tag)),
            Statement::NoOp(tag) => Response::Execution(Tag::new(&tag)),
            Statement::Set(name, value) => self.set(name, value).map(|()| Response::Execution(Tag::new("SET")))?,
            Statement::Show(name) => {
                let value = self.setting(&name);
                let value = value.ok_or_else(|| refusal("42704", format!("there is no setting {name}")))?;
                let row = RecordBatch::try_new(setting_schema(&name), vec![Arc::new(StringArray::from(vec![value]))]);
                respond(&setting_schema(&name), stream::iter(row), &format)?
            }
        })
    }

    /// The whole answer is made before any of it is sent, so that the time limit and a cancel cover all the work.
    async fn answer(
        &self,
        query: Query,
        portal: Option<&Portal<PreparedStatement>>,
        format: &Format,
    ) -> PgWireResult<Response> {
        let session = self.server.tables.current().await.map_err(failure)?;
        let memory = self.memory.clone();
        let settings = self.plan_settings();
        let cancellation = Cancellation::default();
        let _stop = cancellation.on_drop();
        let declared = portal.map_or(Vec::new(), |portal| portal.statement.parameter_types.clone());
        let bound = portal.map(|portal| {
            let PreparedStatement { parameters, schema, .. } = &portal.statement.statement;
            parameters::values(portal, parameters).map(|values| (values, schema.clone()))
        });
        let bound = bound.transpose()?;
        let work = async move {
            let Planned { mut state, mut plan, schema, .. } = plan(&session, &query, &declared, &settings).await?;
            if let Some((values, described)) = bound {
                if described != schema {
                    return Err(refusal("0A000", "cached plan must not change result type"));
                }
                plan = plan.with_param_values(values).map_err(failed)?;
            }

            let held = MemoryConsumer::new("the answer").register(&memory);
            let runtime = RuntimeEnvBuilder::from_runtime_env(state.runtime_env()).with_memory_pool(memory).build_arc();
            let context = Arc::new(TaskContext::from(&state).with_runtime(runtime.map_err(failed)?));
            let plan = physical_plan(state.optimize(&plan).map_err(failed)?, &mut state, cancellation).await;
            let mut rows = execute_stream(plan.map_err(failed)?, context).map_err(failed)?;
            let mut batches = Vec::new();
            while let Some(batch) = rows.try_next().await.map_err(failed)? {
                let batch = wire_rows(&batch, &schema).map_err(|error| failed(error.into()))?;
                // The extended protocol also holds the rows encoded as text, each in a buffer of its own.
                let bytes = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0));
                held.try_grow(3 * bytes.sum::<usize>() + 64 * batch.num_rows()).map_err(failed)?;
                batches.push(batch);
                tokio::task::consume_budget().await;
            }
            Ok((schema, batches, held))
        };
        let (schema, batches, held) = self.server.limits.isolated(self.time_limit(), work).await?;
        respond(&schema, stream::iter(batches).inspect(move |_| _ = held.size()), format)
    }

    fn set(&self, name: Option<String>, value: Option<String>) -> PgWireResult<()> {
        const MAX_SETTINGS: usize = 100;
        let mut settings = self.settings();
        match (name, value) {
            (None, _) => settings.clear(),
            (Some(name), None) => _ = settings.remove(&name),
            (Some(name), Some(value)) if name == "statement_timeout" && timeout(&value).is_none() => {
                return Err(refusal("22023", "statement_timeout is milliseconds, or a time such as '5s'"));
            }
            (Some(name), Some(zone)) if name == TIME_ZONE && named_zone(&zone).is_err() => {
                return Err(refusal(
                    "22023",
                    format!("the time zone {zone} is not known; name one such as Europe/Berlin or UTC"),
                ));
            }
            (Some(name), Some(value)) if is_switch(&name) && !is_valid_switch(&name, &value) => {
                let names = "cytofusion.rules, cytofusion.well_scan or cytofusion.well_aggregate";
                return Err(refusal("22023", format!("{name} cannot be {value}; set {names} to true or false")));
            }
            (Some(_), _) if settings.len() >= MAX_SETTINGS => return Err(refusal("54000", "too many settings")),
            (Some(name), Some(value)) => _ = settings.insert(name, value),
        }
        Ok(())
    }

    fn setting(&self, name: &str) -> Option<String> {
        let own = self.settings().get(name).or(self.first_zone.get().filter(|_| name == TIME_ZONE)).cloned();
        own.or(default_setting(name).map(String::from))
    }

    fn plan_settings(&self) -> PlanSettings {
        let switches = self.settings().clone().into_iter().filter(|(name, _)| is_switch(name)).collect();
        PlanSettings { zone: self.setting(TIME_ZONE).unwrap_or_default(), switches }
    }

    /// The time limit of this client's queries. A client may lower the server's limit for itself, but not raise it.
    fn time_limit(&self) -> Duration {
        let own = self.settings().get("statement_timeout").and_then(|value| timeout(value));
        own.filter(|time| !time.is_zero()).unwrap_or(Duration::MAX).min(self.server.limits.time)
    }

    fn settings(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn timeout(value: &str) -> Option<Duration> {
    value.parse().map(Duration::from_millis).or_else(|_| humantime::parse_duration(value)).ok()
}

fn setting_schema(name: &str) -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new(name, DataType::Utf8, true)]))
}

fn respond(
    schema: &Schema,
    batches: impl Stream<Item = RecordBatch> + Send + 'static,
    format: &Format,
) -> PgWireResult<Response> {
    let fields = Arc::new(wire_fields(schema, format)?);
    Ok(Response::Query(QueryResponse::new(
        fields.clone(),
        batches.flat_map(move |rows| stream::iter(encode_recordbatch(fields.clone(), spell_values(rows, &fields)))),
    )))
}

fn failed(error: DataFusionError) -> PgWireError {
    match error.find_root() {
        DataFusionError::ResourcesExhausted(cause) => {
            refusal("53200", format!("the query needs more memory than its share; ask for less at once\n  {cause}"))
        }
        _ => failure(from_datafusion("the query failed", error)),
    }
}
