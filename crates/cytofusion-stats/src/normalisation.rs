//! Centring and scaling of well-level values.

use crate::quantiles::{QuantileSource, median_and_mad};
use crate::spread::Spread;
use crate::values::Values;

/// Ways to put well-level values on the scale of some reference wells.
///
/// ```
/// use cytofusion_stats::Normalisation;
///
/// assert_eq!(Normalisation::Z.fit(&[1.0, 2.0, 3.0]), Some([2.0, 1.0]));
/// assert_eq!(Normalisation::Z.fit(&[2.0, 2.0]), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Normalisation {
    /// The mean and the sample standard deviation.
    Z,
    /// The mean and the population standard deviation.
    Standardize,
    /// The median and the interquartile range (type 7).
    Robustize,
    /// The median and 1.4826 times the median absolute deviation.
    MadRobustize,
}

impl Normalisation {
    /// The centre and the scale of `reference`; `None` if it has no spread.
    pub fn fit(self, reference: &[f64]) -> Option<[f64; 2]> {
        let present: Vec<f64> = reference.iter().copied().filter(|value| value.is_finite()).collect();
        self.spread(&present).map(|spread| [spread.mean, spread.sd])
    }

    fn spread(self, values: &[f64]) -> Option<Spread> {
        let count = values.len() as f64;
        match self {
            Self::Z => Spread::of_measurements(values),
            Self::Standardize => {
                Spread::of_measurements(values).map(|z| Spread { sd: z.sd * (1.0 - 1.0 / count).sqrt(), ..z })
            }
            Self::Robustize => {
                let sample = QuantileSource::new(&[Values::F64(values)])?;
                let ranks = [1, 2, 3].map(|quarter| sample.type_7(quarter, 4));
                let quartiles = sample.quantiles(&ranks);
                Spread::new(quartiles[1], quartiles[2] - quartiles[0])
            }
            Self::MadRobustize => median_and_mad(values).and_then(|(median, mad)| Spread::new(median, mad)),
        }
    }
}
