//! Matrix products and decompositions, on slices that hold a matrix row by row.
//!
//! The work is faer's. Its generic code takes a minute to compile, so it is instantiated once, here, and not on
//! every change to the statistics. Each call uses one thread, so that results do not depend on how many there are.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par, Side};

fn rows_of<T>(values: &[T], width: usize) -> MatRef<'_, T> {
    MatRef::from_row_major_slice(values, values.len() / width, width)
}

/// Sets `products` to the dot product of each row of `left` with each row of `right`, a row for each of `left`.
pub fn dot_products(left: &[f64], right: &[f64], width: usize, products: &mut [f64]) {
    let (left, right) = (rows_of(left, width), rows_of(right, width));
    let products = MatMut::from_row_major_slice_mut(products, left.nrows(), right.nrows());
    matmul(products, Accum::Replace, left, right.transpose(), 1.0, Par::Seq);
}

/// As [`dot_products`], in single precision and half the time.
pub fn dot_products_f32(left: &[f32], right: &[f32], width: usize, products: &mut [f32]) {
    let (left, right) = (rows_of(left, width), rows_of(right, width));
    let products = MatMut::from_row_major_slice_mut(products, left.nrows(), right.nrows());
    matmul(products, Accum::Replace, left, right.transpose(), 1.0, Par::Seq);
}

/// Sets `product` to `left` times `right`, where `right` has `inner` rows.
pub fn multiply(left: &[f64], right: &[f64], inner: usize, product: &mut [f64]) {
    let left = rows_of(left, inner);
    let right = rows_of(right, right.len() / inner);
    let product = MatMut::from_row_major_slice_mut(product, left.nrows(), right.ncols());
    matmul(product, Accum::Replace, left, right, 1.0, Par::Seq);
}

/// Adds the dot product of each pair of columns of `rows` to the lower triangle of `sums`, which is `width` square.
pub fn add_column_products(rows: &[f64], width: usize, sums: &mut [f64]) {
    add_products(rows_of(rows, width).transpose(), sums);
}

/// The same for each pair of rows.
pub fn add_row_products(rows: &[f64], width: usize, sums: &mut [f64]) {
    add_products(rows_of(rows, width), sums);
}

fn add_products(rows: MatRef<f64>, sums: &mut [f64]) {
    use BlockStructure::{Rectangular, TriangularLower};
    let sums = MatMut::from_row_major_slice_mut(sums, rows.nrows(), rows.nrows());
    triangular::matmul(
        sums,
        TriangularLower,
        Accum::Add,
        rows,
        Rectangular,
        rows.transpose(),
        Rectangular,
        1.0,
        Par::Seq,
    );
}

/// The eigenvalues of a symmetric matrix, largest first, and a row with the eigenvector of each.
pub struct Eigen {
    pub values: Vec<f64>,
    pub vectors: Vec<f64>,
}

/// Decomposes the symmetric matrix whose lower triangle is in `matrix`. `None` if it holds a NaN or an infinity.
pub fn symmetric_eigen(matrix: &[f64], size: usize) -> Option<Eigen> {
    let found = rows_of(matrix, size).self_adjoint_eigen(Side::Lower).ok()?;
    let values = found.S().column_vector().iter().rev().copied().collect();
    let vectors = (0..size).rev().flat_map(|at| found.U().col(at).iter().copied()).collect();
    Some(Eigen { values, vectors })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MATRIX: [f64; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

    #[test]
    fn products_are_laid_out_row_by_row() {
        let mut products = [0.0; 3];
        dot_products(&[1.0, -1.0], &MATRIX, 2, &mut products);
        assert_eq!(products, [-1.0; 3]);
        multiply(&[1.0, -1.0], &MATRIX, 2, &mut products);
        assert_eq!(products, [-3.0; 3]);
        let mut sums = [1.0; 4];
        add_column_products(&MATRIX, 2, &mut sums);
        assert_eq!(sums, [36.0, 1.0, 45.0, 57.0]);
    }

    #[test]
    fn the_largest_eigenvalue_comes_first() {
        let Eigen { values, vectors } = symmetric_eigen(&[2.0, 0.0, 1.0, 2.0], 2).unwrap();
        assert!((values[0] - 3.0).abs() < 1e-12 && (values[1] - 1.0).abs() < 1e-12);
        assert!((vectors[0] - vectors[1]).abs() < 1e-12 && (vectors[2] + vectors[3]).abs() < 1e-12);
    }
}
