//! The simple and the extended query protocols, which both lead to [`ClientSession`].

mod client;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_pg::datatypes::into_pg_type;
use async_trait::async_trait;
use itertools::Itertools;
use pgwire::api::portal::{Format, Portal};
use pgwire::api::query::{ExtendedQueryHandler, SimpleQueryHandler};
use pgwire::api::results::{FieldInfo, Response};
use pgwire::api::stmt::QueryParser;
use pgwire::api::{ClientInfo, Type};
use pgwire::error::PgWireResult;

use self::client::{ClientSession, PreparedStatement};
use crate::encoding::wire_fields;
use crate::refusal::refusal;
use crate::server::Server;
use crate::statement::{TIME_ZONE, split};

pub(crate) struct Handler(Arc<ClientSession>);

impl Handler {
    pub fn new(server: Arc<Server>) -> Self {
        Self(Arc::new(ClientSession::new(server)))
    }

    /// Takes note of the settings that came with the login.
    pub fn start_with(&self, settings: &HashMap<String, String>) {
        let zone = settings.iter().find(|(name, _)| name.eq_ignore_ascii_case(TIME_ZONE));
        zone.into_iter().for_each(|(_, zone)| self.0.start_in(zone));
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
    type Statement = PreparedStatement;
    type QueryParser = Self;

    fn query_parser(&self) -> Arc<Self> {
        Arc::new(Self(self.0.clone()))
    }

    async fn do_query<C: ClientInfo + Send>(
        &self,
        _: &mut C,
        portal: &Portal<PreparedStatement>,
        _: usize,
    ) -> PgWireResult<Response> {
        self.0.execute(portal.statement.statement.statement.clone(), Some(portal)).await
    }
}

#[async_trait]
impl QueryParser for Handler {
    type Statement = PreparedStatement;

    async fn parse_sql<C: ClientInfo + Sync>(
        &self,
        _: &C,
        text: &str,
        types: &[Option<Type>],
    ) -> PgWireResult<Option<PreparedStatement>> {
        let statement = split(text)?.into_iter().at_most_one();
        match statement.map_err(|_| refusal("42601", "a prepared statement is one statement"))? {
            Some(statement) => self.0.prepare(statement, types.into()).await.map(Some),
            None => Ok(None),
        }
    }

    fn get_parameter_types(&self, prepared: &PreparedStatement) -> PgWireResult<Vec<Type>> {
        prepared.parameters.iter().map(into_pg_type).collect()
    }

    fn get_result_schema(&self, prepared: &PreparedStatement, format: Option<&Format>) -> PgWireResult<Vec<FieldInfo>> {
        wire_fields(&prepared.schema, format.unwrap_or(&Format::UnifiedText))
    }
}
