//! Fields of view that are unlike the rest of their well: out of focus, dirty or saturated.
//!
//! A phenotype moves all of a well's fields, and a fault of imaging moves one.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use crate::quantiles::median_and_mad;
use crate::ranks::{RANK_SCALE, mid_ranks};
use crate::{Reference, Values, median};

/// Fields are judged by at most this many features.
pub const MAX_FEATURES: usize = 20;

/// A field is judged if it has so many cells, and its well has this many such fields. Counts take two bytes.
pub const CELLS: RangeInclusive<usize> = 3..=u16::MAX as usize;
pub const MIN_FIELDS: usize = 3;

/// The fewest fields of a plate that can show how much fields differ by chance.
const MIN_PLATE_FIELDS: usize = 20;

/// A field is bad if it is this many standard deviations further from its well than the plate's median field…
const MIN_Z: f64 = 5.0;

/// …and its features differ by this mean square, in variances of cells. A field of very many cells is
/// told apart by differences that matter to nothing.
const MIN_MEAN_SQUARE: f64 = 0.1;

/// Counts one feature of many fields into a reference's fine bins.
pub struct FieldCounter<'a> {
    reference: &'a Reference,
    /// Of each bin among the reference cells, scaled to a variance of 1 for one cell.
    ranks: Vec<f32>,
}

impl<'a> FieldCounter<'a> {
    pub fn new(reference: &'a Reference) -> Self {
        let shares = reference.fine_counts.iter().map(|&count| count as f64 / reference.control_cells as f64);
        Self {
            reference,
            ranks: mid_ranks(&shares.collect_vec()).map(|rank| ((rank - 0.5) * RANK_SCALE) as f32).collect(),
        }
    }

    pub fn bins(&self) -> usize {
        self.ranks.len()
    }

    /// For each of some `fields` of a well's `values`, appends its counts to `counts` and its cells'
    /// mean rank to `ranks`. That is NaN if none of them has a value.
    pub fn count(&self, values: Values, fields: &[Range<usize>], counts: &mut Vec<u16>, ranks: &mut Vec<f32>) {
        let start = counts.len();
        counts.resize(start + fields.len() * self.bins(), 0);
        self.reference.counter.edges().count_runs(values, fields, &mut counts[start..]);
        for of_field in counts[start..].chunks(self.bins()) {
            let sum: f32 = of_field.iter().zip(&self.ranks).map(|(&count, rank)| f32::from(count) * rank).sum();
            ranks.push(sum / f32::from(of_field.iter().sum::<u16>()));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BadField {
    pub field: usize,
    /// From the rest of its well, as a multiple of an ordinary field's distance.
    pub distance: f64,
}

/// Judges the fields of one plate. `ranks` has each field's mean rank for each feature, `cells` has
/// each field's cells, and `wells` each well's fields.
pub fn find_bad(ranks: &[&[f32]], cells: &[usize], wells: &[Range<usize>]) -> Vec<BadField> {
    let mean_squares = wells.iter().map(|fields| mean_squares(ranks, fields.clone())).collect_vec();
    // The cube root of a sum of squares is nearly normal.
    let roots = |(fields, squares): (&Range<usize>, &Vec<f64>)| {
        fields.clone().zip(squares).map(|(field, square)| (square * cells[field] as f64).cbrt()).collect_vec()
    };
    let roots = wells.iter().zip(&mean_squares).map(roots).collect_vec();
    let all = roots.concat();
    let Some((centre, spread)) = median_and_mad(&all).filter(|_| all.len() >= MIN_PLATE_FIELDS) else {
        return Vec::new();
    };

    let mut bad = Vec::new();
    for (fields, squares, roots) in itertools::izip!(wells, &mean_squares, &roots) {
        // The fields of a well in which only some cells respond differ more by chance.
        let unevenness = median(roots.iter().copied()).map_or(1.0, |own| (own / centre).max(1.0));
        for (field, &square, &root) in itertools::izip!(fields.clone(), squares, roots) {
            if root / unevenness > centre + MIN_Z * spread && square > MIN_MEAN_SQUARE {
                bad.push(BadField { field, distance: (root / centre).powf(1.5) });
            }
        }
    }
    bad
}

/// For each of a well's fields, its mean squared difference from their median over the features.
fn mean_squares(ranks: &[&[f32]], fields: Range<usize>) -> Vec<f64> {
    let (mut sums, mut present, mut features) = (vec![0.0; fields.len()], Vec::new(), 0.0);
    for row in ranks {
        let row = &row[fields.clone()];
        present.clear();
        present.extend(row.iter().filter(|rank| rank.is_finite()));
        if present.len() < MIN_FIELDS {
            continue;
        }
        let middle = median_of_few(&present);
        // `max` turns the NaN of a field without values into 0.
        sums.iter_mut().zip(row).for_each(|(sum, rank)| *sum += f64::from((rank - middle).powi(2).max(0.0)));
        features += 1.0;
    }
    sums.iter().map(|sum| sum / features).collect()
}

/// Counting the values below each is quicker than sorting the handful of fields that most wells have.
fn median_of_few(values: &[f32]) -> f32 {
    if values.len() > 32 {
        return median(values.iter().map(|&value| value.into())).unwrap_or(0.0) as f32;
    }
    let (mut low, mut high) = (f32::MIN, f32::MIN);
    for &value in values {
        let below = values.iter().filter(|&&other| other < value).count();
        low = if 2 * below < values.len() && value > low { value } else { low };
        high = if 2 * below <= values.len() && value > high { value } else { high };
    }
    low.midpoint(high)
}
