/// A standard deviation below this share of its values' scale is rounding error.
const NEGLIGIBLE: f64 = 1e-12;

/// The mean and the sample standard deviation of some control wells' values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    mean: f64,
    sd: f64,
}

impl Spread {
    /// For percentages. `None` with one value, or when they are all the same.
    pub(crate) fn of_percents(values: &[f64]) -> Option<Self> {
        Self::in_units_of(1.0, values)
    }

    /// For values of any magnitude, whose rounding error grows with them.
    pub(crate) fn of_measurements(values: &[f64]) -> Option<Self> {
        Self::in_units_of(values.iter().fold(0.0, |largest, value| value.abs().max(largest)), values)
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
