//! From a query's text to a plan that only reads.

use std::ops::ControlFlow;

use arrow::datatypes::DataType;
use cytofusion_engine::from_datafusion;
use cytofusion_engine::sql::{Session, in_time_zone, named_zone, parse};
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

use crate::refusal::{failure, refusal};
use crate::statement::Query;
use crate::{information_schema, parameters, rewrites};

pub(crate) struct Planned {
    pub state: SessionState,
    pub plan: LogicalPlan,
    /// What each parameter is compared with or used as, where that shows.
    pub parameters: Vec<Option<DataType>>,
}

/// Plans a query, and refuses one that would write. `declared` has the types that the client gives its parameters.
pub(crate) async fn plan(
    session: &Session,
    query: &Query,
    declared: &[Option<Type>],
    zone: &str,
) -> PgWireResult<Planned> {
    let cannot_plan = |error| failure(from_datafusion("cannot plan the query", error));
    let mut state = session.context.state();
    state.config_mut().options_mut().execution.time_zone = Some(named_zone(zone).map_err(cannot_plan)?.into());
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

    let plan = state.statement_to_plan(statement).await.map_err(cannot_plan)?;
    let plan = in_time_zone(plan, &state).map_err(cannot_plan)?;
    let reading = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    reading.verify_plan(&plan).map_err(|_| refusal("25006", "that would write, and the server is read-only"))?;
    Ok(Planned { parameters: parameters::types(&plan).map_err(cannot_plan)?, state, plan })
}

fn reads_the_screen(session: &Session, text: &str) -> bool {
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
