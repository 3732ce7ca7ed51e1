//! Columns that would decide every distance by themselves, because their controls barely vary.

use cytofusion_core::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::matrix::Matrix;

/// A value swamps its well if it is beyond this z-score, and also passes `MIN_RATIO`.
pub(super) const MIN_Z: f64 = 100.0;
/// A value that swamps its well is at least this many times the size of the well's other large values.
const MIN_RATIO: f64 = 10.0;

/// No bound is below this, so that ordinary noise is left as it is.
const MIN_BOUND: f64 = 10.0;

/// The size of a well's large values: the greatest, after the few that might swamp it.
fn large_size(block: &[f64], rows: usize, row: usize) -> f64 {
    let mut sizes = block.iter().skip(row).step_by(rows).map(|value| value.abs().max(0.0)).collect_vec();
    let few = sizes.len().div_ceil(20).min(sizes.len() - 1);
    *sizes.select_nth_unstable_by(few, |a, b| b.total_cmp(a)).1
}

/// Whether each column swamps some well.
pub(super) fn find(matrix: &Matrix) -> Result<Vec<bool>> {
    let of_block = |block: usize| {
        let values = matrix.read(block)?;
        let rows = matrix.rows_of(block).len();
        let mut sizes = vec![None; rows];
        let mut swamps = |(row, value): (usize, &f64)| {
            value.abs() > MIN_Z
                && value.abs() > MIN_RATIO * *sizes[row].get_or_insert_with(|| large_size(&values, rows, row))
        };
        Ok(values.chunks(rows).positions(|column| column.iter().enumerate().any(&mut swamps)).collect_vec())
    };
    let mut is_swamping = vec![false; matrix.width()];
    let found: Vec<Vec<usize>> = matrix.blocks().into_par_iter().map(of_block).collect::<Result<_>>()?;
    found.into_iter().flatten().for_each(|column| is_swamping[column] = true);
    Ok(is_swamping)
}

/// Bounds the `columns` in each well at the size of its other large values. They may also together weigh as much as
/// all of an inactive well's noise, so that a true change of one feature stays in sight.
pub(super) fn bound(matrix: &Matrix, columns: &[usize]) -> Result<()> {
    let least = (matrix.width() as f64 / columns.len() as f64).sqrt().max(MIN_BOUND);
    matrix.blocks().into_par_iter().filter(|_| !columns.is_empty()).try_for_each(|block| {
        let mut values = matrix.read(block)?;
        let rows = matrix.rows_of(block).len();
        for row in 0..rows {
            if columns.iter().any(|column| values[column * rows + row].abs() > least) {
                let bound = large_size(&values, rows, row).max(least);
                columns
                    .iter()
                    .for_each(|column| values[column * rows + row] = values[column * rows + row].clamp(-bound, bound));
            }
        }
        matrix.write(block, &values)
    })
}
