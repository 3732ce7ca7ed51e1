//! Profiles that are held in memory, for work that goes back to them many times.

use cytofusion_core::{Error, Resources, Result, counted};
use cytofusion_stats::median;
use rayon::prelude::*;

use super::kind::Kind;
use super::matrix::{Matrix, ProfileColumn};

/// What a well takes besides its profile: its row of the table `wells`, and its neighbours.
const WELL_BYTES: usize = 1000;

pub(crate) struct LoadedProfiles {
    /// The wells that were not set aside, as rows of the table `wells`.
    pub wells: Vec<usize>,
    pub columns: Vec<ProfileColumn>,
    /// For each column, a value for each of [`Self::wells`].
    values: Vec<Vec<f64>>,
}

impl LoadedProfiles {
    /// Refuses so many profiles if they would not fit in memory, at `value_bytes` for each well and column.
    pub fn require_room(wells: usize, columns: usize, value_bytes: usize, resources: &Resources) -> Result<()> {
        let what = format!("profiles of {} by {}", counted(wells, "well"), counted(columns, "column"));
        let fewer = |error: Error| error.detail("or run with fewer --features");
        let held = (wells * (WELL_BYTES + columns * value_bytes)) as u64;
        resources.require_room(what, held + Matrix::working_bytes(0) * resources.threads() as u64).map_err(fewer)
    }

    pub fn load(matrix: &Matrix) -> Result<Self> {
        Ok(Self {
            wells: matrix.rows.clone(),
            columns: matrix.columns.clone(),
            values: matrix.map_columns(|_, values| values.to_vec())?,
        })
    }

    /// The columns of `kind`, before any L1 fit. A stable kind keeps features that pass `threshold`.
    pub fn columns_of(&self, kind: Kind, threshold: f64) -> Vec<usize> {
        (0..self.columns.len()).filter(|&column| self.columns[column].is_of(kind, threshold)).collect()
    }

    pub fn values(&self, columns: &[usize]) -> Vec<&[f64]> {
        columns.iter().map(|&column| self.values[column].as_slice()).collect()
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
