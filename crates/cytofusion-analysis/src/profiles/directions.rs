//! Profiles scaled to length one, row by row on disk, so that the products of any rows are their cosines.

use cytofusion_core::{Cancellation, Result, Spool};
use cytofusion_stats::clustering::normalise;
use cytofusion_stats::dot_products_f32;
use rayon::prelude::*;

use super::matrix::Matrix;

pub(super) struct SpooledDirections {
    pub width: usize,
    /// For each row of the matrix, its length, which is 0 if it has no direction.
    pub lengths: Vec<f64>,
    /// For each row, the mean of its scaled values.
    means: Vec<f64>,
    spool: Spool,
    cancellation: Cancellation,
}

impl SpooledDirections {
    pub fn of(matrix: &Matrix, cancellation: &Cancellation) -> Result<Self> {
        // A tile of this many columns is turned at a time, which stays in the cache.
        const TILE: usize = 16;
        let width = matrix.width();
        let spool = Spool::zeroed(std::env::temp_dir(), (matrix.rows.len() * width * size_of::<f32>()) as u64)?;
        let of_block = |block: usize| {
            let columns = matrix.read(block)?;
            let places = matrix.places_of(block);
            let mut rows = vec![0.0_f32; columns.len()];
            for (tile, columns) in columns.chunks(TILE * places.len()).enumerate() {
                for (place, row) in rows.chunks_mut(width).enumerate() {
                    row[tile * TILE..]
                        .iter_mut()
                        .zip(columns.chunks(places.len()))
                        .for_each(|(slot, column)| *slot = column[place] as f32);
                }
            }
            let scale = |row: &mut [f32]| (normalise(row), f64::from(row.iter().sum::<f32>()) / width as f64);
            let found: Vec<(f64, f64)> = rows.chunks_mut(width).map(scale).collect();
            spool.overwrite((places.start * width * size_of::<f32>()) as u64, &rows).map(|()| found)
        };
        let found: Vec<Vec<(f64, f64)>> = matrix.blocks().into_par_iter().map(of_block).collect::<Result<_>>()?;
        let (lengths, means) = found.into_iter().flatten().unzip();
        Ok(Self { width, lengths, means, spool, cancellation: cancellation.clone() })
    }

    pub fn has_direction(&self, place: usize) -> bool {
        self.lengths[place] > 0.0
    }

    /// The rows at `places`, one after another.
    pub fn read(&self, places: &[usize]) -> Result<Vec<f32>> {
        self.cancellation.check()?;
        let mut rows = vec![0.0; places.len() * self.width];
        let mut rest = rows.as_mut_slice();
        for adjacent in places.chunk_by(|a, b| a + 1 == *b) {
            let own = rest.split_off_mut(..adjacent.len() * self.width).unwrap_or_default();
            self.spool.read((adjacent[0] * self.width * size_of::<f32>()) as u64, own)?;
        }
        Ok(rows)
    }

    /// The cosine of each of `queries` with each of `others`, which are rows that [`Self::read`] gave.
    pub fn cosines(&self, queries: &[f32], others: &[f32]) -> Vec<f32> {
        let mut cosines = vec![0.0; (queries.len() / self.width) * (others.len() / self.width)];
        dot_products_f32(queries, others, self.width, &mut cosines);
        cosines
    }

    /// Pearson's correlation of two rows, from their cosine.
    pub fn correlation(&self, a: usize, b: usize, cosine: f32) -> f64 {
        let centred = |a: usize, b: usize, product: f64| product - self.width as f64 * self.means[a] * self.means[b];
        (centred(a, b, cosine.into()) / (centred(a, a, 1.0) * centred(b, b, 1.0)).sqrt()).clamp(-1.0, 1.0)
    }
}
