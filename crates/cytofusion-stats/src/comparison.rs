//! Compares one well's values of a feature with the controls'.

use crate::chi_square::ChiSquare;
use crate::edges::Edges;
use crate::reference::{Reference, percent, test_well};
use crate::values::Values;

/// The result of comparing one well's values of a feature with a [`Reference`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// The number of cells that have a value.
    pub cells: u64,
    pub mean: f64,
    /// The z-score of `mean` among the control wells' means.
    pub mean_z: Option<f64>,
    /// The well's cells in each of the reference's bins.
    pub bins: Vec<WellBin>,
    /// The test of the bin counts against the controls' shares.
    pub test: Option<ChiSquare>,
    /// The counts below, between and above [`Reference::fine_edges`].
    pub fine_counts: Vec<u64>,
}

/// One well's cells in one bin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WellBin {
    pub number: u8,
    pub count: u64,
    pub percent: f64,
    /// The z-score of `percent` among the control wells' percents.
    pub z: Option<f64>,
}

/// Makes one [`Comparison`] after another in the same memory.
#[derive(Default)]
pub struct Comparer(Comparison);

impl Comparer {
    /// Returns `None` when no cell of the well has a value. Without a reference, only `cells` and `mean` are filled in.
    pub fn compare(&mut self, well: Values, reference: Option<&Reference>) -> Option<&Comparison> {
        let Comparison { cells, mean, mean_z, bins, test: well_test, fine_counts } = &mut self.0;
        bins.clear();
        let Some(reference) = reference else {
            (*cells, *mean) = Edges::default().tally(well, fine_counts)?;
            *mean_z = None;
            *well_test = None;
            fine_counts.clear();
            return Some(&self.0);
        };
        (*cells, *mean) = reference.counter.edges().tally(well, fine_counts)?;
        for (count, control) in reference.counter.merge(fine_counts).flatten().zip(&reference.bins) {
            let percent = percent(count, *cells);
            let z = control.well_percents.and_then(|spread| spread.z(percent));
            bins.push(WellBin { number: control.bin.number, count, percent, z });
        }
        *mean_z = reference.well_means.and_then(|spread| spread.z(*mean));
        *well_test = test_well(bins.iter().map(|bin| bin.count), &reference.bins);
        Some(&self.0)
    }
}
