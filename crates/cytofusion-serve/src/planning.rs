//! From a query's text to a plan that only reads.

use std::ops::ControlFlow;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use cytofusion_engine::from_datafusion;
use cytofusion_engine::sql::{SqlSession, named_zone, parse};
use datafusion::common::ScalarValue;
use datafusion::error::Result as PlanResult;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SQLOptions;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::visit_relations;
use datafusion::sql::sqlparser::dialect::{GenericDialect, PostgreSqlDialect};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion_pg_catalog::sql::PostgresCompatibilityParser;
use pgwire::api::Type;
use pgwire::error::PgWireResult;

use crate::encoding::wire_schema;
use crate::refusal::{failure, refusal};
use crate::statement::Query;
use crate::{information_schema, parameters, rewrites};

pub(crate) struct Planned {
    pub state: SessionState,
    pub plan: LogicalPlan,
    /// The type of each parameter: what it is compared with or used as, or else text.
    pub parameters: Vec<DataType>,
    /// The columns in which the answer is sent.
    pub schema: SchemaRef,
}

/// The settings of a client that change how its queries are planned.
pub(crate) struct PlanSettings {
    pub zone: String,
    /// The names and values of the settings that switch rules off.
    pub switches: Vec<(String, String)>,
}

/// Plans a query, and refuses one that would write. `declared` has the types that the client gives its parameters.
pub(crate) async fn plan(
    session: &SqlSession,
    query: &Query,
    declared: &[Option<Type>],
    settings: &PlanSettings,
) -> PgWireResult<Planned> {
    let cannot_plan = |error| failure(from_datafusion("cannot plan the query", error));
    let mut state = session.context.state();
    state.config_mut().options_mut().execution.time_zone =
        Some(named_zone(&settings.zone).map_err(cannot_plan)?.into());
    for (name, value) in &settings.switches {
        state.config_mut().options_mut().set(name, value).map_err(cannot_plan)?;
    }
    // Functions such as `now` keep the zone that they were made in.
    let zoned = state
        .scalar_functions()
        .values()
        .filter_map(|function| function.inner().with_updated_config(state.config_options()));
    for function in zoned.collect::<Vec<_>>() {
        state.register_udf(function.into()).map_err(cannot_plan)?;
    }
    let mut statement = if query.mentions_catalogue && !reads_the_screen(session, &query.text) {
        // The rewrites that make drivers' catalogue queries run also change answers, so no other query gets them.
        state.config_mut().options_mut().sql_parser.enable_ident_normalization = true;
        let parsed = PostgresCompatibilityParser::new().parse(&rewrites::replace(&query.text));
        let parsed = parsed.map_err(|error| refusal("42601", format!("this is not valid SQL: {error}")))?;
        parsed.into_iter().next().map(|statement| Statement::Statement(Box::new(statement)))
    } else {
        parse(&query.text).map_err(failure)?.into_iter().next()
    }
    .ok_or_else(|| refusal("42601", "there is no statement"))?;
    if let Statement::Statement(statement) = &mut statement {
        parameters::add_types(statement, declared)?;
        information_schema::use_postgres_types(statement);
    }

    let plan = session.logical_plan(statement, &state).await.map_err(failure)?;
    let reading = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    reading.verify_plan(&plan).map_err(|_| refusal("25006", "that would write, and the server is read-only"))?;
    let parameters = parameters::types(&plan).map_err(cannot_plan)?;
    let schema = answer_schema(&plan, &parameters, &state).map_err(cannot_plan)?;
    Ok(Planned { state, plan, parameters, schema })
}

/// The schema in which the answer to `plan` is sent. Only DataFusion's analysis settles a column's type: a union of 1
/// and 2.5 looks like integers until then.
fn answer_schema(plan: &LogicalPlan, parameters: &[DataType], state: &SessionState) -> PlanResult<SchemaRef> {
    let nulls = parameters.iter().map(ScalarValue::try_new_null).collect::<PlanResult<Vec<_>>>()?;
    let bound = if nulls.is_empty() { Ok(plan.clone()) } else { plan.clone().with_param_values(nulls) };
    // A query that cannot be analysed without its parameters' values has the types that it was written with.
    let analysed = bound.and_then(|bound| state.analyzer().execute_and_check(bound, state.config_options(), |_, _| {}));
    let types = analysed.as_ref().unwrap_or(plan).schema().fields();
    let fields = plan.schema().fields().iter().zip(types);
    let fields = fields.map(|(written, typed)| Field::new(written.name(), typed.data_type().clone(), true));
    Ok(wire_schema(&Schema::new(fields.collect::<Vec<_>>())))
}

fn reads_the_screen(session: &SqlSession, text: &str) -> bool {
    let statements =
        Parser::parse_sql(&PostgreSqlDialect {}, text).or_else(|_| Parser::parse_sql(&GenericDialect, text));
    let visit = visit_relations(&statements.unwrap_or_default(), |relation| {
        let name = relation.0.last().and_then(|part| part.as_ident());
        if name.is_some_and(|name| session.is_of_the_screen(&name.value)) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    visit.is_break()
}
