//! Turning the panics of other crates' decoders into errors.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will be reported as a damaged file, so that a hook need not print it.
fn is_decoding() -> bool {
    IS_DECODING.get()
}

/// Calls `decode`, and returns `None` if it panics, as other crates' decoders do on some damaged files.
pub fn without_panic<T>(decode: impl FnOnce() -> T) -> Option<T> {
    let was_decoding = IS_DECODING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(was_decoding);
    outcome.ok()
}

/// Keeps the panics that a damaged file causes in a decoder, and that become errors, off standard error. It changes the
/// whole process, so it is for a program to call, once.
pub fn silence_decoders() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !is_decoding() {
            print_panic(panic);
        }
    }));
}
