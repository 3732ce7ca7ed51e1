//! What the doses of a series show without any curve.

use itertools::Itertools;

use super::series::Point;
use crate::quantiles::median;
use crate::time_course::slope_and_area;

/// Each dose above zero with the median of its wells, in order of dose.
pub struct Observed(Vec<(f64, f64)>);

impl Observed {
    pub fn of(points: &[Point]) -> Self {
        let dosed =
            points.iter().filter(|point| point.dose > 0.0).sorted_by(|a, b| a.dose.total_cmp(&b.dose)).collect_vec();
        let of_dose = |same: &[&Point]| Some((same[0].dose, median(same.iter().map(|point| point.value))?));
        Self(dosed.chunk_by(|a, b| a.dose == b.dose).filter_map(of_dose).collect())
    }

    /// The largest change from `control` at any dose, with its sign.
    pub fn max_effect(&self, control: f64) -> Option<f64> {
        self.0.iter().map(|(_, value)| value - control).max_by(|a, b| a.abs().total_cmp(&b.abs()))
    }

    /// The mean value over the logarithms of the doses, by trapezoids.
    ///
    /// ```
    /// use cytofusion_stats::dose_response::{Observed, Point};
    ///
    /// let points = [(1.0, 100.0), (10.0, 50.0), (1000.0, 0.0)].map(|(dose, value)| Point { dose, value, weight: 1.0 });
    /// assert!((Observed::of(&points).mean().unwrap() - (75.0 + 2.0 * 25.0) / 3.0).abs() < 1e-9);
    /// ```
    pub fn mean(&self) -> Option<f64> {
        let points = self.0.iter().map(|&(dose, value)| (dose.ln(), value)).collect_vec();
        let (_, area) = slope_and_area(&points)?;
        Some(area / (points.last()?.0 - points[0].0))
    }

    /// The highest dose whose value is above `level`.
    pub fn last_dose_above(&self, level: f64) -> Option<f64> {
        self.0.iter().rfind(|(_, value)| *value > level).map(|&(dose, _)| dose)
    }
}
