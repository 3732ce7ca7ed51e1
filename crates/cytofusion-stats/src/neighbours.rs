//! Cosine similarities between profiles, for finding nearest neighbours.

use std::ops::Range;

use cytofusion_algebra::dot_products_f32;

/// Profiles scaled to length one, so that their products are cosine similarities.
///
/// Memory: four bytes for each value, plus the similarities of one block of queries at a time.
pub struct Directions {
    unit_rows: Vec<f32>,
    width: usize,
    /// False for a profile that is all zero or has a missing value.
    has_direction: Vec<bool>,
}

impl Directions {
    /// Takes each of the given `rows` of `columns` as a profile.
    pub fn new(columns: &[&[f64]], rows: &[usize]) -> Self {
        let mut squares = vec![0.0; rows.len()];
        for column in columns {
            squares.iter_mut().zip(rows).for_each(|(square, &row)| *square += column[row] * column[row]);
        }
        let has_direction: Vec<bool> = squares.iter().map(|square| square.is_normal()).collect();
        let mut unit_rows = vec![0.0; rows.len() * columns.len()];
        for (index, unit) in
            unit_rows.chunks_mut(columns.len().max(1)).enumerate().filter(|(index, _)| has_direction[*index])
        {
            let length = squares[index].sqrt();
            unit.iter_mut().zip(columns).for_each(|(unit, column)| *unit = (column[rows[index]] / length) as f32);
        }
        Self { unit_rows, width: columns.len(), has_direction }
    }

    /// Calls `visit` with each of `queries`, each other profile, and their similarity. A profile
    /// without a direction is never compared.
    #[inline]
    pub fn compare(&self, queries: Range<usize>, mut visit: impl FnMut(usize, usize, f32)) {
        let similarities = self.similarities(queries.clone());
        for (query, row) in
            queries.zip(similarities.chunks(self.has_direction.len())).filter(|(query, _)| self.has_direction[*query])
        {
            for (other, &similarity) in
                row.iter().enumerate().filter(|&(other, _)| other != query && self.has_direction[other])
            {
                visit(query, other, similarity);
            }
        }
    }

    fn similarities(&self, queries: Range<usize>) -> Vec<f32> {
        let mut products = vec![0.0; queries.len() * self.has_direction.len()];
        if self.width > 0 {
            let own = &self.unit_rows[queries.start * self.width..queries.end * self.width];
            dot_products_f32(own, &self.unit_rows, self.width, &mut products);
        }
        products
    }
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    ndarray::aview1(a).dot(&ndarray::aview1(b)).into()
}
