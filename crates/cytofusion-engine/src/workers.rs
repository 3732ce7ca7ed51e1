use std::panic::{AssertUnwindSafe, catch_unwind};

use cytofusion_screen::{Error, Result};
use tokio::sync::oneshot;

/// Starts `work` on the pool at once, in turn with other work. It is skipped if the future has been
/// dropped by the time its turn comes.
pub(crate) fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> impl Future<Output = Result<T>> {
    let (sender, receiver) = oneshot::channel();
    rayon::spawn_fifo(move || {
        if !sender.is_closed()
            && let Ok(outcome) = catch_unwind(AssertUnwindSafe(work))
        {
            // Nobody is left to tell if the receiver went away meanwhile.
            let _ = sender.send(outcome);
        }
    });
    async { receiver.await.map_err(|_| Error::internal("a worker stopped")) }
}
