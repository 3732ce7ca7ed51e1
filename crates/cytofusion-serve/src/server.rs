//! What all connections share.

use std::sync::Arc;

use pgwire::api::ConnectionManager;
use tokio::sync::Semaphore;

use crate::access::Access;
use crate::limits::Limits;
use crate::tables::ServedTables;

pub(crate) struct Server {
    pub access: Access,
    pub tables: Arc<ServedTables>,
    pub limits: Limits,
    pub connections: Semaphore,
    pub cancels: Arc<ConnectionManager>,
}
