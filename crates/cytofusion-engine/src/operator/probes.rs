//! The *probes*: the sample of features by which cells are scored as outliers, and imaging fields are judged.

use cytofusion_stats::outliers::MAX_PROBES;
use cytofusion_stats::{evenly, fields};
use itertools::Itertools;

/// The probes, as ascending places among the features that they were chosen from.
pub(crate) struct Probes {
    pub of_outliers: Vec<usize>,
    /// The probes by which imaging fields are judged. They are a subset of `of_outliers`.
    pub of_fields: Vec<usize>,
}

impl Probes {
    /// Spreads the probes evenly through the sorted `names`, so that they cover all kinds of feature and do not
    /// depend on the order of the columns.
    pub fn among<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let by_name = names.zip(0..).sorted().map(|(_, place)| place).collect_vec();
        let mut of_outliers = evenly(&by_name, MAX_PROBES);
        let mut of_fields = evenly(&of_outliers, fields::MAX_FEATURES);
        of_outliers.sort_unstable();
        of_fields.sort_unstable();
        Self { of_outliers, of_fields }
    }
}
