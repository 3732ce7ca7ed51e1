//! Rounding down, which puts cells in the bins of a histogram.

use multiversion::multiversion;

/// Rounds each value down. It is also compiled for AVX2, without which each value takes a call of the C library.
#[multiversion(targets("x86_64+avx2"))]
pub fn floor_f32(values: &[f32]) -> Vec<f32> {
    let mut rounded = values.to_vec();
    rounded.iter_mut().for_each(|value| *value = value.floor());
    rounded
}

/// Rounds each value down, as [`floor_f32`] does in single precision.
#[multiversion(targets("x86_64+avx2"))]
pub fn floor_f64(values: &[f64]) -> Vec<f64> {
    let mut rounded = values.to_vec();
    rounded.iter_mut().for_each(|value| *value = value.floor());
    rounded
}
