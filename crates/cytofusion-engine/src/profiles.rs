//! Profiles: a row of numbers for each well or treatment.

mod export;
mod scaling;
mod selection;
mod source;

use cytofusion_stats::median;
use rayon::prelude::*;

pub use self::export::{Export, ExportOptions, export};
pub use self::scaling::{Normalize, Scaling};
pub(crate) use self::selection::{Labels, l1_columns};
pub use self::source::Source;

/// What a profile is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Mean,
    Median,
    Binned,
    /// The first and the last bin of each feature.
    Outer,
    /// The bins of features that are stable enough.
    Stable,
    StableOuter,
    /// The columns that an L1-penalised logistic regression on the known classes uses.
    L1Mean,
    L1Binned,
}

impl Kind {
    /// In the order of the paper's Table 1, and then the one that it lacks.
    pub const ALL: [Self; 8] = [
        Self::Mean,
        Self::Binned,
        Self::Outer,
        Self::L1Mean,
        Self::L1Binned,
        Self::Stable,
        Self::StableOuter,
        Self::Median,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Median => "median",
            Self::Binned => "binned",
            Self::Outer => "outer",
            Self::Stable => "stable",
            Self::StableOuter => "stable-outer",
            Self::L1Mean => "l1-mean",
            Self::L1Binned => "l1-binned",
        }
    }

    /// The kind of whose columns it takes some or all.
    pub(crate) fn base(self) -> Self {
        match self {
            Self::Mean | Self::L1Mean => Self::Mean,
            Self::Median => Self::Median,
            _ => Self::Binned,
        }
    }

    pub(crate) fn is_l1(self) -> bool {
        matches!(self, Self::L1Mean | Self::L1Binned)
    }

    pub(crate) fn is_stable(self) -> bool {
        matches!(self, Self::Stable | Self::StableOuter)
    }
}

/// The profiles of a base kind.
pub(crate) struct Profiles {
    /// The wells that were not set aside, as rows of the table `wells`.
    pub wells: Vec<usize>,
    pub columns: Vec<ProfileColumn>,
    /// Columns that were dropped for a missing value.
    pub incomplete: usize,
}

pub(crate) struct ProfileColumn {
    pub name: String,
    /// One for each of [`Profiles::wells`]; NaN where it is missing.
    pub values: Vec<f64>,
    /// Whether it is its feature's first or last bin.
    is_outer: bool,
    stable_fraction: Option<f64>,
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
