//! Fields of view that are unlike the rest of their well: out of focus, dirty or saturated.
//!
//! A phenotype moves all of a well's fields, and a fault of imaging moves one.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use crate::quantiles::{median, median_and_mad};
use crate::ranks::{RANK_SCALE, mid_ranks};
use crate::reference::Reference;
use crate::values::Values;

/// Fields are judged by at most this many features.
pub const MAX_FEATURES: usize = 20;

/// The numbers of cells with which a field can be judged. The upper limit keeps a count within two bytes.
pub const CELLS: RangeInclusive<usize> = 3..=u16::MAX as usize;
/// A well's fields are judged only if at least this many of them have a usable number of cells.
pub const MIN_FIELDS: usize = 3;

/// The fewest fields of a plate that can show how much fields differ by chance.
const MIN_PLATE_FIELDS: usize = 20;

/// A bad field is at least this many standard deviations further from its well than the plate's median field.
const MIN_Z: f64 = 5.0;

/// A bad field also differs from its well by this mean square, in variances of cells. Without this limit, a field of
/// very many cells would be flagged for negligible differences.
const MIN_MEAN_SQUARE: f64 = 0.1;

/// Counts one feature of many fields into a reference's fine bins.
pub struct FieldCounter<'a> {
    reference: &'a Reference,
    /// Each bin's mid-rank among the reference cells, centred and scaled to a variance of 1 for one cell.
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

    /// The number of fine bins, and so of counts for each field.
    pub fn bins(&self) -> usize {
        self.ranks.len()
    }

    /// For each of the `fields` of a well's `values`, appends its bin counts to `counts` and its cells' mean rank to
    /// `ranks`. The rank is NaN if no cell has a value. No field may have more cells than [`CELLS`] allows.
    pub fn count(&self, values: Values, fields: &[Range<usize>], counts: &mut Vec<u16>, ranks: &mut Vec<f32>) {
        let start = counts.len();
        counts.resize(start + fields.len() * self.bins(), 0);
        self.reference.counter.edges().count_runs(values, fields, &mut counts[start..]);
        for of_field in counts[start..].chunks(self.bins()) {
            let sum: f32 = of_field.iter().zip(&self.ranks).map(|(&count, rank)| f32::from(count) * rank).sum();
            // Cannot overflow: a field has at most `u16::MAX` cells.
            ranks.push(sum / f32::from(of_field.iter().copied().fold(0, u16::wrapping_add)));
        }
    }
}

/// A field of view that is unlike the rest of its well.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BadField {
    pub field: usize,
    /// The field's distance from the rest of its well, as a multiple of an ordinary field's.
    pub distance: f64,
}

/// Finds the bad fields of one plate. `ranks` has, for each feature, each field's mean rank. `cells` has each field's
/// number of cells, and `wells` each well's range of fields.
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

/// For each of a well's fields, the squared difference from the median field, averaged over the features.
fn mean_squares(ranks: &[&[f32]], fields: Range<usize>) -> Vec<f64> {
    let mut sums = vec![0.0; fields.len()];
    let mut present = Vec::new();
    let mut features = 0.0;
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

/// The median, found by counting the values below each, which is quicker than sorting the handful of fields that most
/// wells have.
fn median_of_few(values: &[f32]) -> f32 {
    if values.len() > 32 {
        return median(values.iter().map(|&value| value.into())).unwrap_or(0.0) as f32;
    }
    let (mut low, mut high) = (f32::MIN, f32::MIN);
    for &value in values {
        // Cannot overflow: there are at most 32 values.
        let below = values.iter().map(|&other| usize::from(other < value)).fold(0, usize::wrapping_add);
        let twice_below = below.wrapping_mul(2);
        low = if twice_below < values.len() && value > low { value } else { low };
        high = if twice_below <= values.len() && value > high { value } else { high };
    }
    low.midpoint(high)
}
