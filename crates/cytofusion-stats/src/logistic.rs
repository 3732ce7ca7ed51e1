//! Logistic regression with an L1 penalty, by Newton steps that are each solved by coordinate descent.

use multiversion::multiversion;

use crate::normalisation::Normalisation;

/// The fit ends when no coefficient's optimality condition is off by more than this share of the penalty.
const TOLERANCE: f64 = 1e-3;
const MAX_STEPS: usize = 100;
const MAX_SWEEPS: usize = 100;

/// Minimises ‖w‖₁ + C·Σ ln(1 + exp(−y·w·x)) on standardised columns. As in liblinear, the intercept
/// is one more coefficient, and is penalised.
pub struct L1Logistic {
    /// The standardised columns, followed by a column of ones for the intercept.
    columns: Vec<Vec<f32>>,
}

impl L1Logistic {
    /// Standardises the given `rows` of `columns` as the training data.
    pub fn new(columns: &[&[f64]], rows: &[usize]) -> Self {
        let standardised = |column: &&[f64]| {
            let values: Vec<f64> = rows.iter().map(|&row| column[row]).collect();
            let fit = Normalisation::Standardize.fit(&values);
            let scaled =
                |value: f64| fit.filter(|_| value.is_finite()).map_or(0.0, |[centre, scale]| (value - centre) / scale);
            values.iter().map(|&value| scaled(value) as f32).collect()
        };
        Self { columns: columns.iter().map(standardised).chain([vec![1.0; rows.len()]]).collect() }
    }

    /// The columns' coefficients at each of the ascending `inverse_penalties` (scikit-learn's C).
    pub fn path(&self, is_positive: &[bool], inverse_penalties: &[f64]) -> Vec<Vec<f64>> {
        let signs: Vec<f64> = is_positive.iter().map(|&is_positive| if is_positive { 1.0 } else { -1.0 }).collect();
        let mut weights = vec![0.0; self.columns.len()];
        let mut scores = vec![0.0; signs.len()];
        let fit = |&c: &f64| {
            (0..MAX_STEPS).all(|_| self.step(c, &signs, &mut weights, &mut scores));
            weights[..weights.len() - 1].to_vec()
        };
        inverse_penalties.iter().map(fit).collect()
    }

    /// Takes one Newton step with a line search. Returns false when the fit can improve no further.
    fn step(&self, c: f64, signs: &[f64], weights: &mut [f64], scores: &mut [f64]) -> bool {
        let wrong = signs.iter().zip(&*scores).map(|(sign, score)| 1.0 / (1.0 + (sign * score).exp()));
        let mut slopes: Vec<f64> = wrong.clone().zip(signs).map(|(wrong, sign)| -c * sign * wrong).collect();
        let curvatures: Vec<f64> = wrong.map(|wrong| c * wrong * (1.0 - wrong)).collect();
        let gradient: Vec<f64> = self.columns.iter().map(|column| dot(column, &slopes)).collect();
        let violation =
            |slope: f64, weight: f64| if weight == 0.0 { slope.abs() - 1.0 } else { (slope + weight.signum()).abs() };
        let worst =
            gradient.iter().zip(&*weights).map(|(&slope, &weight)| violation(slope, weight)).fold(0.0, f64::max);
        if worst < TOLERANCE {
            return false;
        }

        let active = (0..weights.len()).filter(|&j| weights[j] != 0.0 || gradient[j].abs() > 1.0);
        let curvature =
            |j: usize| self.columns[j].iter().zip(&curvatures).map(|(&x, h)| h * f64::from(x * x)).sum::<f64>() + 1e-12;
        let active: Vec<(usize, f64)> = active.map(|j| (j, curvature(j))).collect();
        let mut target = weights.to_vec();
        for _ in 0..MAX_SWEEPS {
            let mut remaining = 0.0_f64;
            for &(j, curvature) in &active {
                let slope = dot(&self.columns[j], &slopes);
                remaining = remaining.max(violation(slope, target[j]));
                let free = target[j] - slope / curvature;
                let shrunk = free.signum() * (free.abs() - 1.0 / curvature).max(0.0);
                if shrunk != target[j] {
                    add_scaled(&mut slopes, shrunk - target[j], &self.columns[j], &curvatures);
                    target[j] = shrunk;
                }
            }
            if remaining < 0.1 * worst {
                break;
            }
        }

        let mut changes = vec![0.0; scores.len()];
        let ones = vec![1.0; scores.len()];
        active.iter().for_each(|&(j, _)| add_scaled(&mut changes, target[j] - weights[j], &self.columns[j], &ones));
        let objective = |share: f64| {
            let margins =
                signs.iter().zip(&*scores).zip(&changes).map(|((sign, score), change)| sign * (score + share * change));
            let loss: f64 = margins.map(|margin| (-margin).max(0.0) + (-margin.abs()).exp().ln_1p()).sum();
            c * loss + weights.iter().zip(&target).map(|(from, to)| (from + share * (to - from)).abs()).sum::<f64>()
        };
        let now = objective(0.0);
        let Some(share) = (0..30).map(|halvings| 0.5_f64.powi(halvings)).find(|&share| objective(share) < now) else {
            return false;
        };
        weights.iter_mut().zip(&target).for_each(|(from, to)| *from += share * (to - *from));
        scores.iter_mut().zip(&changes).for_each(|(score, change)| *score += share * change);
        true
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn dot(column: &[f32], values: &[f64]) -> f64 {
    const LANES: usize = 16;
    let (whole, rest) = column.as_chunks::<LANES>();
    let (whole_values, rest_values) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (column, values) in whole.iter().zip(whole_values) {
        for lane in 0..LANES {
            sums[lane] += f64::from(column[lane]) * values[lane];
        }
    }
    for (&x, value) in rest.iter().zip(rest_values) {
        sums[0] += f64::from(x) * value;
    }
    sums.iter().sum()
}

#[multiversion(targets("x86_64+avx2"))]
fn add_scaled(totals: &mut [f64], scale: f64, column: &[f32], weights: &[f64]) {
    for ((total, &x), weight) in totals.iter_mut().zip(column).zip(weights) {
        *total += scale * f64::from(x) * weight;
    }
}
