//! Asking work to stop.

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

/// A token through which any thread can stop running work. Cancelling one clone cancels them all.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// Makes the work fail soon, with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled). This cannot be undone.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// A token that is cancelled when this one is, and that can also be cancelled without affecting this one.
    #[must_use]
    pub fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    /// Returns a guard that cancels this token when the guard is dropped.
    #[must_use]
    pub fn on_drop(&self) -> impl Send + Sync + use<> {
        self.0.clone().drop_guard()
    }

    /// Fails once the token has been cancelled. Long work calls this every so often.
    pub fn check(&self) -> Result<()> {
        if self.0.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Waits for `work`. If the token is cancelled first, drops `work` and fails.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::cancelled()))
    }
}
