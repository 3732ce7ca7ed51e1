//! The statistics of a well's cells that a run takes only when it is asked to.

use cytofusion_core::Config;
use cytofusion_stats::{Values, median_of};

/// A column of the table `means`, which is NULL unless the settings ask for it.
pub struct WellStatistic {
    pub name: &'static str,
    pub is_wanted: fn(&Config) -> bool,
    /// Computes the statistic from one feature's values in one well.
    pub of: fn(Values) -> Option<f64>,
}

/// The statistics in the order of their columns. Which are wanted is part of the fingerprint of every plate's files.
pub const WELL_STATISTICS: &[WellStatistic] =
    &[WellStatistic { name: "median", is_wanted: |config| config.medians, of: median_of }];
