//! Treatments in clusters, as the tables show them.

use cytofusion_stats::clustering::{Dendrogram, cosines, principal_coordinates};
use cytofusion_store::tables::TableBuilder;

/// Clusters are joined while their members are at least this similar on average.
pub(crate) const DEFAULT_MIN_SIMILARITY: f64 = 0.5;

/// The most features that are named for a cluster.
pub(crate) const MAX_MARKERS: usize = 5;

pub(crate) struct Clusters {
    /// The items in the order of the dendrogram's leaves, in which a cluster's members are side by side.
    pub order: Vec<usize>,
    /// Each item's cluster, counted from 1 with the largest first.
    pub numbers: Vec<usize>,
    similarities: Vec<f32>,
    places: Vec<[f64; 2]>,
}

impl Clusters {
    /// Clusters the rows of `profiles` by their cosines, as [`Dendrogram::cut`] describes.
    pub fn of(profiles: &[f32], width: usize, min_similarity: f64, gap: Option<f64>) -> Self {
        let count = profiles.len() / width;
        let similarities = cosines(profiles, width);
        let tree = Dendrogram::of(&similarities, count);
        Self {
            order: tree.leaves(),
            numbers: tree.cut(min_similarity, gap),
            places: principal_coordinates(&similarities, count),
            similarities,
        }
    }

    /// The cosine of two items. It is rounded, since the last digits of single precision differ between processors.
    pub fn similarity(&self, item: usize, other: usize) -> f64 {
        rounded(self.similarities[item * self.order.len() + other].into())
    }

    /// Adds the columns `position`, `cluster`, `x` and `y` to a table of [`Self::order`].
    pub fn describe<'a>(&self, table: TableBuilder<'a, usize>) -> TableBuilder<'a, usize> {
        table
            .count("position", |item| Some(self.order.iter().position(|other| other == item)? + 1))
            .count("cluster", |&item| Some(self.numbers[item]))
            .number("x", |&item| Some(rounded(self.places[item][0])))
            .number("y", |&item| Some(rounded(self.places[item][1])))
    }
}

/// A similarity or a coordinate, to four places.
pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
