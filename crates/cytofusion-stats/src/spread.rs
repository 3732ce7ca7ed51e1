//! The centre and spread from which z-scores are computed.

/// A standard deviation below this share of its values' scale is rounding error.
const NEGLIGIBLE: f64 = 1e-12;

/// The centre and the spread of some wells' values: by default, their mean and sample standard deviation.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Spread {
    pub mean: f64,
    pub sd: f64,
}

impl Spread {
    /// The spread of percentages, or `None` if there is only one or they are all the same.
    pub(crate) fn of_percents(values: &[f64]) -> Option<Self> {
        Self::in_units_of(1.0, values)
    }

    /// The spread of values of any magnitude. What counts as rounding error grows with the largest of them.
    pub(crate) fn of_measurements(values: &[f64]) -> Option<Self> {
        Self::in_units_of(values.iter().fold(0.0, |largest, value| value.abs().max(largest)), values)
    }

    /// Returns `None` when `sd` is so small beside `mean` that it is rounding error.
    pub(crate) fn new(mean: f64, sd: f64) -> Option<Self> {
        (sd > NEGLIGIBLE * mean.abs()).then_some(Self { mean, sd })
    }

    fn in_units_of(unit: f64, values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().map(|value| value / unit).sum::<f64>() / count;
        let sd = (values.iter().map(|value| (value / unit - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        (values.len() > 1 && sd > NEGLIGIBLE).then_some(Self { mean: mean * unit, sd: sd * unit })
    }

    pub(crate) fn z(self, value: f64) -> Option<f64> {
        Some((value - self.mean) / self.sd).filter(|z| z.is_finite())
    }
}
