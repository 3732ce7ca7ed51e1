//! The simple and the extended query protocols, which both lead to [`Client`].

mod client;

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use arrow_pg::datatypes::into_pg_type;
use async_trait::async_trait;
use cytofusion_screen::{Error, ErrorKind};
use itertools::Itertools;
use pgwire::api::portal::{Format, Portal};
use pgwire::api::query::{ExtendedQueryHandler, SimpleQueryHandler};
use pgwire::api::results::{FieldInfo, Response};
use pgwire::api::stmt::QueryParser;
use pgwire::api::{ClientInfo, Type};
use pgwire::error::{ErrorInfo, PgWireError, PgWireResult};

use self::client::Client;
use crate::Server;
use crate::encoding::wire_fields;
use crate::statement::{Statement, split};

pub(crate) struct Handler(Arc<Client>);

/// Only described. It is planned again each time, against the latest run.
#[derive(Clone, Debug)]
pub(crate) struct Prepared {
    statement: Statement,
    /// What each is compared with or used as, or else text.
    parameters: Vec<DataType>,
    schema: SchemaRef,
}

/// `code` is one of PostgreSQL's.
pub(crate) fn refusal(code: &str, message: impl Into<String>) -> PgWireError {
    PgWireError::UserError(Box::new(ErrorInfo::new("ERROR".into(), code.into(), message.into())))
}

pub(crate) fn failure(error: Error) -> PgWireError {
    refusal(if error.kind == ErrorKind::Usage { "42000" } else { "22000" }, error.to_string())
}

impl Handler {
    pub fn new(server: Arc<Server>) -> Self {
        Self(Arc::new(Client::new(server)))
    }
}

#[async_trait]
impl SimpleQueryHandler for Handler {
    async fn do_query<C: ClientInfo + Send>(&self, _: &mut C, script: &str) -> PgWireResult<Vec<Response>> {
        let mut responses = Vec::new();
        for statement in split(script)? {
            match self.0.execute(statement, None).await {
                Ok(response) => responses.push(response),
                Err(error) => {
                    return Ok(responses.into_iter().chain([Response::Error(Box::new(error.into()))]).collect());
                }
            }
        }
        responses.extend(responses.is_empty().then_some(Response::EmptyQuery));
        Ok(responses)
    }
}

#[async_trait]
impl ExtendedQueryHandler for Handler {
    type Statement = Prepared;
    type QueryParser = Self;

    fn query_parser(&self) -> Arc<Self> {
        Arc::new(Self(self.0.clone()))
    }

    async fn do_query<C: ClientInfo + Send>(
        &self,
        _: &mut C,
        portal: &Portal<Prepared>,
        _: usize,
    ) -> PgWireResult<Response> {
        self.0.execute(portal.statement.statement.statement.clone(), Some(portal)).await
    }
}

#[async_trait]
impl QueryParser for Handler {
    type Statement = Prepared;

    async fn parse_sql<C: ClientInfo + Sync>(
        &self,
        _: &C,
        text: &str,
        types: &[Option<Type>],
    ) -> PgWireResult<Option<Prepared>> {
        let statement = split(text)?.into_iter().at_most_one();
        match statement.map_err(|_| refusal("42601", "a prepared statement is one statement"))? {
            Some(statement) => self.0.prepare(statement, types.into()).await.map(Some),
            None => Ok(None),
        }
    }

    fn get_parameter_types(&self, prepared: &Prepared) -> PgWireResult<Vec<Type>> {
        prepared.parameters.iter().map(into_pg_type).collect()
    }

    fn get_result_schema(&self, prepared: &Prepared, format: Option<&Format>) -> PgWireResult<Vec<FieldInfo>> {
        wire_fields(&prepared.schema, format.unwrap_or(&Format::UnifiedText))
    }
}
