//! A sketch is a profile folded into a few numbers that roughly keep its distances from other profiles. Sketches of all
//! wells fit in memory, and serve to decide which wells are alike.

use std::ops::{Add, Mul, Sub};

use ndarray::Array2;

pub(super) const WIDTH: usize = 32;

/// A profile folded into 32 sums of its measures, each measure with a fixed, pseudo-random sign. A profile of up to 32
/// measures loses nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sketch(pub(super) [f32; WIDTH]);

impl Sketch {
    /// Folds a profile, none of whose values is missing. The mean square of the numbers stays the same.
    pub fn of(profile: &[f32]) -> Self {
        let mut sums = [0.0; WIDTH];
        for (run, values) in profile.chunks(WIDTH).enumerate() {
            // Signs from a hash (SplitMix64's mixing) keep correlated features from adding up.
            let hash = (run as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let signs = ((hash ^ (hash >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) as u32;
            for (place, (sum, value)) in sums.iter_mut().zip(values).enumerate() {
                *sum += if signs & (1 << place) == 0 { *value } else { -value };
            }
        }
        Self(sums) * (profile.len() as f64 / WIDTH as f64).max(1.0).sqrt().recip()
    }

    /// The sketch whose first numbers are `numbers`.
    pub(super) fn from_numbers<'a>(numbers: impl IntoIterator<Item = &'a f32>) -> Self {
        let mut sketch = Self::default();
        sketch.0.iter_mut().zip(numbers).for_each(|(own, number)| *own = *number);
        sketch
    }

    pub fn dot(self, other: Self) -> f64 {
        crate::neighbours::dot(&self.0, &other.0)
    }

    pub fn square(self) -> f64 {
        self.dot(self)
    }

    /// The cosine of the angle between two sketches; 0 if one has no length.
    pub fn cosine(self, other: Self) -> f64 {
        self.dot(other) / (self.square() * other.square()).sqrt().max(f64::MIN_POSITIVE)
    }

    /// How much of this change `other` has: 1 for all of it, and 0 for none.
    pub fn share_in(self, other: Self) -> f64 {
        self.dot(other) / self.square().max(f64::MIN_POSITIVE)
    }

    /// The weighted mean, or `None` if the weights add up to zero.
    pub fn mean(weighted: impl Iterator<Item = (Self, f64)>) -> Option<Self> {
        let add = |(sum, total): (Self, f64), (sketch, weight): (Self, f64)| (sum + sketch * weight, total + weight);
        let (sum, total) = weighted.fold((Self::default(), 0.0), add);
        (total > 0.0).then(|| sum * total.recip())
    }

    /// How many independent numbers these residuals amount to: the inverse of their mean squared cosine.
    pub(super) fn dimensions(residuals: &[Self]) -> f64 {
        let directions = residuals.iter().filter(|residual| residual.square() > 0.0).collect::<Vec<_>>();
        let count = directions.len();
        let lengths: Vec<f32> = directions.iter().map(|one| one.square().sqrt() as f32).collect();
        let rows = Array2::from_shape_fn((count, WIDTH), |(well, place)| directions[well].0[place] / lengths[well]);
        let squared_cosines = f64::from(rows.t().dot(&rows).mapv(|sum| sum * sum).sum()) - count as f64;
        let pairs = (count * count.saturating_sub(1)) as f64;
        if squared_cosines > 0.0 { (pairs / squared_cosines).clamp(1.0, WIDTH as f64) } else { 1.0 }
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
