//! A readout through time.

use itertools::Itertools;

/// The least-squares slope of a time course, and the area under it by trapezoids. `points` are times and values, in
/// order of time. `None` with under two times.
///
/// ```
/// assert_eq!(cytofusion_stats::slope_and_area(&[(0.0, 1.0), (1.0, 3.0), (3.0, 7.0)]), Some((2.0, 12.0)));
/// ```
pub fn slope_and_area(points: &[(f64, f64)]) -> Option<(f64, f64)> {
    let count = points.len() as f64;
    let total = points.iter().map(|point| point.0).sum::<f64>();
    // Times are centred at `count` times their size, which keeps whole numbers whole.
    let centred = || points.iter().map(|&(time, value)| (count * time - total, value));
    let spread: f64 = centred().map(|(time, _)| time * time).sum();
    let slope = count * centred().map(|(time, value)| time * value).sum::<f64>() / spread;
    let area = points.iter().tuple_windows().map(|(a, b)| (b.0 - a.0) * a.1.midpoint(b.1)).sum();
    (spread > 0.0).then_some((slope, area))
}
