//! Waiting for work without the GIL, while Ctrl-C and the progress bar stay alive.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cytofusion::{Cancellation, Error, Progress, Result};
use pyo3::prelude::*;

use crate::errors::raised;

const TICK: Duration = Duration::from_millis(50);
/// The size of the worker thread's stack, which is as much as a program's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// What the waiting thread knows of the work.
#[derive(Default)]
pub struct Watch {
    /// Cancelled by Ctrl-C.
    pub cancellation: Cancellation,
    step: Mutex<ProgressStep>,
}

#[derive(Clone, Default)]
struct ProgressStep {
    name: String,
    done: u64,
    total: Option<u64>,
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress for Watch {
    fn start(&self, stage: &str, values: Option<u64>) {
        *locked(&self.step) = ProgressStep { name: stage.into(), done: 0, total: values };
    }

    fn advance(&self, values: u64) {
        locked(&self.step).done += values;
    }
}

impl Watch {
    pub fn of(cancellation: Cancellation) -> Arc<Self> {
        Arc::new(Self { cancellation, ..Self::default() })
    }

    /// Does `work` on another thread, since Python runs signal handlers only on this one. `show` is called now and then
    /// with the step's name and the share of it that is done. After an exception, the work has stopped and cleaned up.
    pub fn wait<T: Send>(
        &self,
        py: Python,
        show: Option<&Py<PyAny>>,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| {
            std::thread::scope(|scope| {
                let (alive, ended) = mpsc::channel::<()>();
                let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                    let _alive = alive;
                    work()
                })?;
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    Python::attach(|py| self.tick(py, show)).inspect_err(|_| self.cancellation.cancel())?;
                }
                worker.join().unwrap_or_else(|_| Err(Error::internal("a worker stopped"))).map_err(raised)
            })
        })
    }

    fn tick(&self, py: Python, show: Option<&Py<PyAny>>) -> PyResult<()> {
        py.check_signals()?;
        let ProgressStep { name, done, total } = locked(&self.step).clone();
        let share = total.map(|total| done as f64 / total.max(1) as f64);
        show.map_or(Ok(()), |show| show.call1(py, (name, share)).map(drop))
    }
}
