//! How the coordinates of inactive wells vary together.

use ndarray::{Array1, Array2};

use super::noise::Deviation;
use super::tail::{ChiSquares, QuadraticForm};

/// A summary of the eigenvalues of a covariance matrix, as some equal large ones and many small ones.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spectrum {
    pub trace: f64,
    pub trace_of_square: f64,
    large: ChiSquares,
}

impl Spectrum {
    /// Estimates the spectrum from the deviations of inactive wells. There are far fewer wells than coordinates, but
    /// products of different wells give the traces of the covariance's powers without bias.
    pub fn fit(wells: &[Deviation], weights: &[f32], max_square: f64) -> Self {
        let roots: Array1<f32> = weights.iter().map(|weight| weight.sqrt()).collect();
        let mut rows = Array2::zeros((wells.len(), weights.len()));
        for (mut row, well) in rows.rows_mut().into_iter().zip(wells) {
            let shrinkage = (max_square / well.square).min(1.0).sqrt() as f32;
            row.assign(&(&roots * &ndarray::aview1(&well.z) * shrinkage));
        }
        let raw = rows.dot(&rows.t()).mapv(f64::from);
        let anticorrelation = |a: usize, b: usize| match wells[a].block == wells[b].block {
            true => (wells[a].difference.odds() * wells[b].difference.odds()).sqrt(),
            false => 0.0,
        };
        let is_pair = Array2::from_shape_fn(raw.dim(), |(a, b)| f64::from(a != b && anticorrelation(a, b) < 0.8));
        let products = Array2::from_shape_fn(raw.dim(), |(a, b)| {
            let anticorrelation = anticorrelation(a, b).min(0.8);
            is_pair[[a, b]] * (raw[[a, b]] + anticorrelation * (raw[[a, a]] + raw[[b, b]]) / 2.0)
                / (1.0 - anticorrelation.powi(2))
        });
        let (sums, counts) = (cycles(&products), cycles(&is_pair));
        let [second, third, fourth] = [0, 1, 2].map(|power| sums[power] / counts[power].max(1.0));

        // Estimates from few wells may break the bounds that any real spectrum keeps.
        let trace = raw.diag().mean().unwrap_or(0.0).max(1.0);
        let second = second.max(trace * trace / weights.iter().filter(|&&weight| weight > 0.0).count().max(1) as f64);
        let third = third.clamp((second * second / trace).min(second.powf(1.5)), second.powf(1.5));
        let weight = (fourth / third).clamp(third / second, second.sqrt().max(third / second));
        Self { trace, trace_of_square: second, large: ChiSquares { weight, df: third / weight.powi(3) } }
    }

    /// The distribution of a sum over the coordinates, in each of which the statistic is `of_one`.
    pub fn sum_over_coordinates(&self, of_one: &[ChiSquares], mean: f64) -> QuadraticForm {
        let scaled =
            |term: &ChiSquares| ChiSquares { weight: term.weight * self.large.weight, df: term.df * self.large.df };
        let rest = (self.trace_of_square - self.large.df * self.large.weight.powi(2)).max(0.0);
        QuadraticForm {
            mean,
            terms: of_one.iter().map(scaled).collect(),
            normal_variance: rest * of_one.iter().map(|term| 2.0 * term.df * term.weight.powi(2)).sum::<f64>(),
        }
    }
}

/// The sums of products around all cycles of 2, 3 and 4 different indices of a symmetric matrix with a zero diagonal.
fn cycles(matrix: &Array2<f64>) -> [f64; 3] {
    let square = matrix.dot(matrix);
    let returning = 2.0 * square.diag().mapv(|sum| sum * sum).sum() - matrix.mapv(|one| one.powi(4)).sum();
    [square.diag().sum(), (&square * matrix).sum(), (&square * &square).sum() - returning]
}
