//! Wells that a sigmoid should not follow: single ones far off the curve, and the falling side of a bell.

use itertools::Itertools;

use super::least_squares::fit;
use super::series::{FittedSeries, Point, Sigmoid};
use crate::quantiles::median;
use crate::student::two_sided_p;

/// The chance that a curve with only normal noise loses a well.
const FALSE_ALARMS: f64 = 0.004;

/// A bell's top dose keeps less than this share of the peak's response.
const FALL: f64 = 0.6;

/// A bell's rise, and its fall, are each at least this many standard errors.
const MIN_BELL_Z: f64 = 4.5;

/// Fits `series` without the wells that lie far from the curve through the others: one, and one more for each ten.
pub(super) fn fit_without(series: &FittedSeries) -> (FittedSeries, Sigmoid) {
    let mut kept = (series.clone(), fit(series));
    for _ in 0..(1 + series.split().1.len() / 10).min(4) {
        match without_worst(&kept.0, &kept.1) {
            Some(better) => kept = better,
            None => break,
        }
    }
    kept
}

fn without_worst(series: &FittedSeries, sigmoid: &Sigmoid) -> Option<(FittedSeries, Sigmoid)> {
    let (controls, dosed) = series.split();
    let square = |point: &Point| point.weight * (point.value - sigmoid.at(point.dose.ln())).powi(2);
    let squares = dosed.iter().map(square).collect_vec();
    let total = squares.iter().sum::<f64>();
    let variance = series.noise(sigmoid)?.variance;
    // A residual that is only rounding shows no bad well, however small the others are.
    let floor = (0.15 * total).min(6.0 * variance).max(1e-12 * series.flat_residual());

    // A bad well may have drawn the curve toward itself, and left the largest residual to a neighbour.
    let suspects = (0..dosed.len()).filter(|&well| squares[well] > floor);
    let refit = |well: usize| {
        let others = series.keeping(|place, _| place != controls.len() + well)?;
        let sigmoid = fit(&others);
        Some((others.residual(&sigmoid), others, sigmoid))
    };
    let refits = suspects.k_largest_by(2, |&a, &b| squares[a].total_cmp(&squares[b])).filter_map(refit);
    let (residual, others, refitted) = refits.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let noise = others.noise(&refitted)?;
    let t = ((series.residual(sigmoid) - residual).max(0.0) / noise.variance).sqrt();
    (t > 4.0 && two_sided_p(t, noise.df)? * dosed.len() as f64 <= FALSE_ALARMS).then_some((others, refitted))
}

/// The doses up to the peak, if the response rises and then falls.
pub(super) fn up_to_peak(series: &FittedSeries) -> Option<FittedSeries> {
    let start = series.levels[0];
    let last = series.dosed_levels().next_back()?;
    let peak =
        series.dosed_levels().max_by(|a, b| (a.mean - start.mean).abs().total_cmp(&(b.mean - start.mean).abs()))?;
    let share = |value: f64| (value - start.mean) / (peak.mean - start.mean);
    let is_last = |point: &&Point| point.dose.ln() == last.log_dose;
    let (_, dosed) = series.split();
    // One well makes no peak, and all the top dose's wells must have fallen.
    let is_bell = dosed.iter().filter(|point| share(point.value) > 0.5).count() >= 2
        && dosed.iter().filter(is_last).all(|point| share(point.value) < FALL);
    if !is_bell {
        return None;
    }

    let sd = noise_without_a_model(series)?;
    let z = |mean: f64, weight: f64| (peak.mean - mean).abs() / (sd * (peak.weight.recip() + weight.recip()).sqrt());
    if z(start.mean, start.weight).min(z(last.mean, last.weight)) < MIN_BELL_Z {
        return None;
    }
    let has_fallen = |mean: f64| share(mean) < 0.9 && (peak.mean - mean).abs() > 2.0 * sd;
    let fall = series.dosed_levels().find(|level| level.log_dose > peak.log_dose && has_fallen(level.mean))?;
    series.keeping(|_, point| point.dose.ln() < fall.log_dose)
}

/// A well's standard deviation: among replicates, or else from how rough the line through the doses is.
fn noise_without_a_model(series: &FittedSeries) -> Option<f64> {
    if let Some(noise) = series.replicate_noise().filter(|noise| noise.df >= 3.0) {
        return Some(noise.variance.sqrt());
    }
    let bends = series.dosed_levels().tuple_windows().map(|(a, b, c)| (a.mean - 2.0 * b.mean + c.mean).abs());
    // So few bends give a rough estimate, which is raised by a half. 1.65 is the median bend of unit noise.
    Some(1.5 * median(bends)? / 1.65)
}
