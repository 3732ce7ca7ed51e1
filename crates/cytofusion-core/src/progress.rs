//! Reporting how far the work has come.

/// A sink for progress reports, such as a progress bar. Its methods are called from several threads.
pub trait Progress: Send + Sync {
    /// Called when the step named `stage` begins. `values` is how many values the step will read, if that is known.
    fn start(&self, stage: &str, values: Option<u64>);

    /// Called when the current step has read `values` more values.
    fn advance(&self, values: u64);
}

/// Shows nothing.
impl Progress for () {
    fn start(&self, _: &str, _: Option<u64>) {}

    fn advance(&self, _: u64) {}
}
