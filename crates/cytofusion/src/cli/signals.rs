//! Ctrl-C and SIGTERM. Work is asked to stop, and cleans up, before the program dies of the signal.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use crate::{Cancellation, Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// Work that has not stopped this long after a signal is not waited for. Schedulers kill after some 30 seconds.
const GRACE: Duration = Duration::from_secs(10);

/// The number of the signal that has come, or zero.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

static CLEAN_UP: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

/// Makes a signal cancel the work, and end the program.
pub fn cancel_on_signal(work: Cancellation) -> Result<()> {
    watch(move |_| {
        work.cancel();
        true
    })
}

/// Calls `react` at each signal, and ends the program if it says so.
pub fn watch(react: impl Fn(i32) -> bool + Send + 'static) -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize).map_err(Error::internal)?;
    }
    // A handler may only set a flag, and that is all that every system offers.
    std::thread::spawn(move || {
        loop {
            match received().map(&react) {
                Some(true) => break,
                Some(false) => SIGNAL.store(0, Ordering::SeqCst),
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
        std::thread::sleep(GRACE);
        before_exit();
    });
    Ok(())
}

pub fn received() -> Option<i32> {
    Some(SIGNAL.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
}

/// Has `clean_up` done however the program ends, short of being killed.
pub fn at_exit(clean_up: impl FnOnce() + Send + 'static) {
    *CLEAN_UP.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(clean_up));
}

/// Cleans up; and if a signal has come, dies of it, so that a shell's loop stops too.
pub fn before_exit() {
    CLEAN_UP.lock().unwrap_or_else(PoisonError::into_inner).take().into_iter().for_each(|clean_up| clean_up());
    if let Some(signal) = received() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}
