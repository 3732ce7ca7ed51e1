/// Hears how far a run has come.
pub trait Progress: Send + Sync {
    /// A stage begins, with this many values to read if that is known.
    fn start(&self, stage: &str, values: Option<u64>);

    fn advance(&self, values: u64);
}

/// Shows nothing.
impl Progress for () {
    fn start(&self, _: &str, _: Option<u64>) {}

    fn advance(&self, _: u64) {}
}
