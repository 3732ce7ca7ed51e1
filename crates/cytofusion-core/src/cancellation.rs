//! Asking work to stop.

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

/// A request to stop, which any thread may make. Its clones are the same request.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// Makes the work fail soon, with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled). It cannot be taken back.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// A request that is made with this one, and can also be made alone.
    #[must_use]
    pub fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    /// Fails once the request has been made. Long work calls it every so often.
    pub fn check(&self) -> Result<()> {
        if self.0.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Waits for `work`, and drops it if the request is made first.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::cancelled()))
    }
}
