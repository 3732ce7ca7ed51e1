//! The interface through which the hit test reads counts and stores profiles.

use super::profile::FeatureCounts;

/// An error from a [`CountSource`], which the hit test passes on unchanged.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// Supplies a screen's bin counts and stores its profiles, which need not fit in memory.
pub trait CountSource: Sync {
    /// The number of features in the screen.
    fn features(&self) -> usize;

    /// Calls `visit` once with each feature that the plate has, in any order and from any thread.
    fn visit_counts(&self, plate: usize, visit: &(dyn Fn(usize, &FeatureCounts) + Sync)) -> Result<(), SourceError>;

    /// Stores `values`, and returns the offset of the first, counted in values.
    fn keep(&self, values: &[f32]) -> Result<u64, SourceError>;

    /// Fills `values` with what [`Self::keep`] stored from the offset `place` on.
    fn recall(&self, place: u64, values: &mut [f32]) -> Result<(), SourceError>;

    /// How many plates' profiles may be in memory together.
    fn plates_at_once(&self) -> usize;
}
