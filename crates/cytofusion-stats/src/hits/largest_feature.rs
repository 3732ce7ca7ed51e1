//! Adjustments in the test of the feature that moved most, for single wells and replicates alike.

/// A coordinate's weight in the test of the feature that moved most. Noisy coordinates lose far less weight there than
/// in the sum over all features.
pub(super) fn feature_weight(weight_in_sum: f32) -> f32 {
    weight_in_sum.sqrt().sqrt()
}

/// The factor by which a squared z-score is too large because the mean of few `cells` has longer tails than a normal
/// distribution.
pub(super) fn tail_inflation(square: f64, cells: f64) -> f64 {
    1.0 + 0.5 * (square / cells).sqrt()
}
