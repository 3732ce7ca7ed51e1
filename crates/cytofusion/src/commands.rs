//! One command to a file.

pub mod cluster;
pub mod evaluate;
pub mod import;
pub mod inspect;
pub mod label;
mod profile_flags;
pub mod profiles;
mod prompt;
pub mod run;
pub mod sample;
mod scheduled;
pub mod score;
pub mod serve;
pub mod sql;
pub mod train;

use std::num::NonZero;
use std::path::{Path, PathBuf};

use cytofusion_engine::{Error, Result};

/// Enough for most phenotypes, and few enough to read.
const USUAL_RULES: usize = 50;

/// SQL is planned by recursion, and a long chain of ORs is deep. Untouched stack costs nothing.
const STACK_BYTES: usize = 64 << 20;

/// Carries out `work` with `threads` threads for the arithmetic.
fn on_threads<T: Send>(
    threads: NonZero<u16>,
    work: impl FnOnce(&tokio::runtime::Runtime) -> Result<T> + Send,
) -> Result<T> {
    let cannot_start =
        |cause: &dyn std::fmt::Display| Error::failed("cannot start threads").detail(cause).detail("lower --threads");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get().into()).stack_size(STACK_BYTES);
    pool.build_global().map_err(|error| cannot_start(&error))?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(rayon::current_num_threads())
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(|error| cannot_start(&error))?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || work(&runtime));
        thread.map_err(|error| cannot_start(&error))?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Refuses an output that is one of the `inputs`.
fn refuse_to_replace<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let Ok(existing) = out.canonicalize() else { return Ok(()) };
    let is_result = existing.ancestors().nth(2).is_some_and(cytofusion_engine::has_results);
    if is_result || inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| existing.starts_with(input)))
    {
        return Err(Error::usage(format!("--out {} would replace an input", out.display())).detail("name a new file"));
    }
    Ok(())
}
