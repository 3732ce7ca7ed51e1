//! A profile folded into a few numbers that keep its distances. Sketches of all wells fit in memory,
//! and serve to decide which wells are alike.

use std::ops::{Add, Mul, Sub};

use ndarray::Array2;

use super::tail::chi_square_ratio;
use crate::quantiles::median;

pub(super) const WIDTH: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sketch(pub [f32; WIDTH]);

impl Sketch {
    /// Makes a sketch of each column of `values`. Each row is divided by its scale, or left out if that is 0.
    pub fn of_columns(values: &Array2<f32>, scales: &[f32]) -> Vec<Self> {
        let mut folded = Array2::<f32>::zeros((WIDTH, values.ncols()));
        let shrinkage = (scales.len() as f32 / WIDTH as f32).max(1.0).sqrt();
        for (row, &scale) in scales.iter().enumerate().filter(|(_, scale)| **scale > 0.0) {
            // Signs from a hash keep correlated features from adding up.
            let hash = (row as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let sign = if (hash ^ (hash >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 63 == 0 { 1.0 } else { -1.0 };
            folded.row_mut(row % WIDTH).scaled_add(sign / (scale * shrinkage), &values.row(row));
        }
        (0..values.ncols()).map(|well| Self(std::array::from_fn(|row| folded[[row, well]]))).collect()
    }

    pub fn dot(self, other: Self) -> f64 {
        f64::from(self.0.iter().zip(other.0).map(|(a, b)| a * b).sum::<f32>())
    }

    pub fn square(self) -> f64 {
        self.dot(self)
    }

    /// The projection of `other` on this sketch, as a share of this sketch: 1 if `other` has all of this change, and 0
    /// if none.
    pub fn share_in(self, other: Self) -> f64 {
        self.dot(other) / self.square().max(f64::MIN_POSITIVE)
    }

    /// The weighted mean, or `None` if the weights add up to zero.
    pub fn mean(weighted: impl Iterator<Item = (Self, f64)>) -> Option<Self> {
        let add = |(sum, total): (Self, f64), (sketch, weight): (Self, f64)| (sum + sketch * weight, total + weight);
        let (sum, total) = weighted.fold((Self::default(), 0.0), add);
        (total > 0.0).then(|| sum * total.recip())
    }

    pub fn median(sketches: &[Self]) -> Option<Self> {
        let middle = |place: usize| median(sketches.iter().map(|sketch| f64::from(sketch.0[place])));
        (!sketches.is_empty()).then(|| Self(std::array::from_fn(|place| middle(place).unwrap_or(0.0) as f32)))
    }

    /// The degrees of freedom of the squares of these residuals: fewer where features are correlated.
    pub fn degrees_of_freedom(residuals: &[Self]) -> Option<f64> {
        let directions = residuals.iter().filter(|residual| residual.square() > 0.0);
        let directions: Vec<f32> = directions.flat_map(|&one| (one * one.square().sqrt().recip()).0).collect();
        let count = directions.len() / WIDTH;
        let directions = Array2::from_shape_vec((count, WIDTH), directions).ok().filter(|_| count > 3)?;
        let squared_cosines = f64::from(directions.t().dot(&directions).mapv(|sum| sum * sum).sum()) - count as f64;
        Some(((count * (count - 1)) as f64 / squared_cosines.max(1e-6)).clamp(1.0, WIDTH as f64))
    }
}

/// Reads a sketch from the first [`WIDTH`] rows of each column of `values`.
pub(super) fn to_sketches(values: &Array2<f32>) -> Vec<Sketch> {
    (0..values.ncols()).map(|well| Sketch(std::array::from_fn(|row| values[[row, well]]))).collect()
}

/// How far from their centre inactive wells lie, as squared distances between sketches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scatter {
    pub median: f64,
    pub df: f64,
}

impl Scatter {
    pub fn mean(self) -> f64 {
        self.median / chi_square_ratio(0.0, self.df)
    }

    /// The squared distance within which 99% of inactive wells lie. Wells within it are called quiet.
    pub fn limit(self) -> f64 {
        self.mean() * chi_square_ratio(2.33, self.df)
    }

    /// The squared distance that hardly any inactive well exceeds, even with the heavy tails of real wells.
    pub fn outer_limit(self) -> f64 {
        self.mean() * chi_square_ratio(4.5, self.df)
    }

    /// The squared distance that no well reaches by noise alone.
    pub fn far(self) -> f64 {
        3.0 * self.limit()
    }
}

impl Add for Sketch {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|place| self.0[place] + other.0[place]))
    }
}

impl Sub for Sketch {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|place| self.0[place] - other.0[place]))
    }
}

impl Mul<f64> for Sketch {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|value| value * factor as f32))
    }
}
