//! The wells-by-features matrix.

use cytofusion_stats::median;
use rayon::prelude::*;

use super::kind::Kind;

/// The profiles of a base kind.
pub(crate) struct Profiles {
    /// The wells that were not set aside, as rows of the table `wells`.
    pub wells: Vec<usize>,
    pub columns: Vec<ProfileColumn>,
    /// How many columns were dropped for a missing value.
    pub incomplete: usize,
}

pub(crate) struct ProfileColumn {
    pub name: String,
    /// One for each of [`Profiles::wells`]; NaN where it is missing.
    pub values: Vec<f64>,
    /// Whether the column is its feature's first or last bin.
    pub is_outer: bool,
    pub stable_fraction: Option<f64>,
}

impl Profiles {
    /// The columns of `kind`, before any L1 fit. A stable kind keeps features that pass `threshold`.
    pub fn columns_of(&self, kind: Kind, threshold: f64) -> Vec<usize> {
        let is_kept = |column: &ProfileColumn| {
            (column.is_outer || !matches!(kind, Kind::Outer | Kind::StableOuter))
                && (!kind.is_stable() || column.stable_fraction.is_some_and(|fraction| fraction >= threshold))
        };
        (0..self.columns.len()).filter(|&column| is_kept(&self.columns[column])).collect()
    }

    pub fn values(&self, columns: &[usize]) -> Vec<&[f64]> {
        columns.iter().map(|&column| self.columns[column].values.as_slice()).collect()
    }

    /// The place among [`Self::wells`] of a row of the table `wells`.
    pub fn place(&self, well: usize) -> usize {
        self.wells.partition_point(|&other| other < well)
    }

    /// By column, the median over each set of rows of the table `wells`.
    pub fn medians(&self, columns: &[usize], sets: &[Vec<usize>]) -> Vec<Vec<f64>> {
        let sets: Vec<Vec<usize>> =
            sets.iter().map(|wells| wells.iter().map(|&well| self.place(well)).collect()).collect();
        let of_column = |values: &[f64]| {
            sets.iter().map(|places| median(places.iter().map(|&place| values[place])).unwrap_or(f64::NAN)).collect()
        };
        self.values(columns).into_par_iter().map(of_column).collect()
    }
}
