//! Rounding down, which puts cells in the bins of a histogram.

use multiversion::multiversion;

/// Without the newer instructions, each value takes a call of the C library.
#[multiversion(targets("x86_64+avx2"))]
pub fn floor_f32(values: &[f32]) -> Vec<f32> {
    let mut rounded = values.to_vec();
    rounded.iter_mut().for_each(|value| *value = value.floor());
    rounded
}

/// Like [`floor_f32`].
#[multiversion(targets("x86_64+avx2"))]
pub fn floor_f64(values: &[f64]) -> Vec<f64> {
    let mut rounded = values.to_vec();
    rounded.iter_mut().for_each(|value| *value = value.floor());
    rounded
}
