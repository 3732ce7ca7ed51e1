//! Hearing how far the work has come.

/// Hears how far the work has come. It is called from several threads.
pub trait Progress: Send + Sync {
    /// A stage begins, with this many values to read if that is known.
    fn start(&self, stage: &str, values: Option<u64>);

    /// That many more values have been read.
    fn advance(&self, values: u64);
}

/// Shows nothing.
impl Progress for () {
    fn start(&self, _: &str, _: Option<u64>) {}

    fn advance(&self, _: u64) {}
}
