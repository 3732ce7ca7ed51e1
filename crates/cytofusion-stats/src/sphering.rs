//! Sphering: ZCA-cor, fitted to the controls, after which they vary alike in every direction.

use cytofusion_algebra::{add_column_products, dot_products, multiply, symmetric_eigen};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

/// The amount that is added to each singular value by default, as in pycytominer.
const EPSILON: f64 = 1e-6;

/// With fewer controls for each column than this, the smallest variances are mostly chance, and all are shrunk.
const MIN_WELLS_PER_COLUMN: usize = 2;

/// A direction with less than this share of the largest variance has none but rounding error.
const NEGLIGIBLE: f64 = 1e-12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sphere {
    means: Vec<f64>,
    /// The inverse of each column's standard deviation; 0 for a column that is constant.
    scales: Vec<f64>,
    whitening: Whitening,
    /// How far the variances were drawn toward their mean, from 0 to 1.
    pub shrinkage: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Whitening {
    /// The whole symmetric matrix.
    Dense(Vec<f64>),
    /// `rest` times the identity, plus `weighted` times `axes`. The controls span only those few axes.
    LowRank { rest: f64, axes: Vec<f64>, weighted: Vec<f64> },
}

impl Sphere {
    /// Fits the rows of `controls`, which must have no missing value. An `epsilon` gives pycytominer's method with no
    /// shrinkage. `None` if the controls do not vary.
    pub fn fit(mut controls: Vec<f64>, width: usize, epsilon: Option<f64>) -> Option<Self> {
        let wells = controls.len() / width;
        let (means, scales) = standardise(&mut controls, width);
        let (squares, axes) = principal_axes(&controls, width)?;
        let varying = scales.iter().filter(|&&scale| scale > 0.0).count();
        let is_few = epsilon.is_none() && wells < MIN_WELLS_PER_COLUMN * varying;
        let shrinkage = if is_few { oracle_shrinkage(&squares, wells, varying) } else { 0.0 };

        let mean_square = squares.iter().sum::<f64>() / varying as f64;
        let gain = |square: f64| {
            let singular_value = ((1.0 - shrinkage) * square + shrinkage * mean_square).sqrt();
            ((wells - 1) as f64).sqrt() / (singular_value + epsilon.unwrap_or(EPSILON))
        };
        // Without shrinkage, a direction that the controls do not span is scaled like the weakest one that they do.
        let rest = gain(if is_few { 0.0 } else { *squares.last()? });
        let mut weighted = vec![0.0; axes.len()];
        for (axis, (values, &square)) in axes.chunks(width).zip(&squares).enumerate() {
            let excess = gain(square) - rest;
            values
                .iter()
                .enumerate()
                .for_each(|(column, value)| weighted[column * squares.len() + axis] = value * excess);
        }
        if 2 * squares.len() < width {
            return Some(Self { means, scales, shrinkage, whitening: Whitening::LowRank { rest, axes, weighted } });
        }
        let mut dense = vec![0.0; width * width];
        multiply(&weighted, &axes, squares.len(), &mut dense);
        dense.iter_mut().step_by(width + 1).for_each(|diagonal| *diagonal += rest);
        Some(Self { means, scales, shrinkage, whitening: Whitening::Dense(dense) })
    }

    /// Whether the sphere is whole, and is one of `width` columns. One that was read from a file may not be.
    pub fn has_width(&self, width: usize) -> bool {
        let is_whole = match &self.whitening {
            Whitening::Dense(matrix) => matrix.len() == width * width,
            Whitening::LowRank { axes, weighted, .. } => {
                !axes.is_empty() && axes.len() == weighted.len() && axes.len().is_multiple_of(width)
            }
        };
        is_whole && self.means.len() == width && self.scales.len() == width
    }

    /// Spheres some wells, whose values are given and returned column by column.
    pub fn apply(&self, mut columns: Vec<f64>) -> Vec<f64> {
        let width = self.means.len();
        let wells = columns.len() / self.means.len();
        for (values, mean, scale) in izip!(columns.chunks_mut(wells), &self.means, &self.scales) {
            values.iter_mut().for_each(|value| *value = (*value - mean) * scale);
        }
        let mut sphered = vec![0.0; columns.len()];
        match &self.whitening {
            Whitening::Dense(matrix) => multiply(matrix, &columns, width, &mut sphered),
            Whitening::LowRank { rest, axes, weighted } => {
                let mut along = vec![0.0; axes.len() / width * wells];
                multiply(axes, &columns, width, &mut along);
                multiply(weighted, &along, axes.len() / width, &mut sphered);
                sphered.iter_mut().zip(&columns).for_each(|(sphered, value)| *sphered += rest * value);
            }
        }
        sphered
    }
}

/// Centres each column and gives it a population variance of 1. Returns the means and the factors.
fn standardise(rows: &mut [f64], width: usize) -> (Vec<f64>, Vec<f64>) {
    let count = (rows.len() / width) as f64;
    let mut means = vec![0.0; width];
    let mut squares = vec![0.0; width];
    rows.chunks(width).for_each(|row| means.iter_mut().zip(row).for_each(|(mean, value)| *mean += value / count));
    for row in rows.chunks_mut(width) {
        for (value, mean, square) in izip!(row, &means, &mut squares) {
            *value -= mean;
            *square += value.powi(2);
        }
    }
    let scale = |(square, mean): (&f64, &f64)| {
        Some((square / count).sqrt()).filter(|sd| *sd > 1e-12 * mean.abs()).map_or(0.0, f64::recip)
    };
    let scales = squares.iter().zip(&means).map(scale).collect_vec();
    rows.chunks_mut(width).for_each(|row| row.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale));
    (means, scales)
}

/// The squared singular values of `rows` that are above zero, largest first, and a row with the axis of each.
fn principal_axes(rows: &[f64], width: usize) -> Option<(Vec<f64>, Vec<f64>)> {
    // The products of the rows and those of the columns have the same eigenvalues, so the smaller is decomposed.
    let count = rows.len() / width;
    let size = width.min(rows.len() / width);
    let mut products = vec![0.0; size * size];
    if count > width {
        add_column_products(rows, width, &mut products)
    } else {
        dot_products(rows, rows, width, &mut products)
    }
    let mut eigen = symmetric_eigen(&products, size)?;
    let rank = eigen.values.partition_point(|&square| square > NEGLIGIBLE * eigen.values[0] && square > 0.0);
    eigen.values.truncate(rank);
    eigen.vectors.truncate(rank * size);
    if count > width || rank == 0 {
        return (rank > 0).then_some((eigen.values, eigen.vectors));
    }
    let mut axes = vec![0.0; rank * width];
    multiply(&eigen.vectors, rows, count, &mut axes);
    axes.chunks_mut(width)
        .zip(&eigen.values)
        .for_each(|(axis, square)| axis.iter_mut().for_each(|value| *value /= square.sqrt()));
    Some((eigen.values, axes))
}

/// The oracle approximating shrinkage of Chen et al. 2010, from the eigenvalues of a covariance matrix.
fn oracle_shrinkage(eigenvalues: &[f64], wells: usize, width: usize) -> f64 {
    let trace = eigenvalues.iter().sum::<f64>();
    let squares = eigenvalues.iter().map(|value| value * value).sum::<f64>();
    ((squares + trace * trace) / (wells as f64 * (squares - trace * trace / width as f64))).abs().min(1.0)
}
