//! Errors as the protocol sends them.

use cytofusion_core::{Error, ErrorKind};
use pgwire::error::{ErrorInfo, PgWireError};

/// An error for the client. `code` is one of PostgreSQL's SQLSTATE codes.
pub(crate) fn refusal(code: &str, message: impl Into<String>) -> PgWireError {
    PgWireError::UserError(Box::new(ErrorInfo::new("ERROR".into(), code.into(), message.into())))
}

pub(crate) fn failure(error: Error) -> PgWireError {
    refusal(if error.kind == ErrorKind::Usage { "42000" } else { "22000" }, error.to_string())
}
