//! The thresholds at which p-values and q-values count as significant.

/// A p-value below this is significant.
pub const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// A treatment whose q-value is below this is a hit.
pub const FALSE_DISCOVERY_RATE: f64 = 0.05;
