//! The native module of the Python package, which `python/cytofusion` wraps.

mod commands;
mod errors;
mod keywords;
mod results;
mod table;
mod waiting;

/// The system's allocator makes wide files several times slower to read.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::io::Write;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::commands::{call, settings_of};
    #[pymodule_export]
    use crate::results::PyResults;
    #[pymodule_export]
    use crate::table::{PyBatches, PyTable};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Carries out a command line, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| cytofusion::cli::main(arguments));
        // Python ends the process without flushing Rust's buffer.
        let _ = std::io::stdout().flush();
        status
    }

    #[pymodule_init]
    fn init(_: &Bound<PyModule>) -> PyResult<()> {
        cytofusion::silence_decoders();
        Ok(())
    }
}
