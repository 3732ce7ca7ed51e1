//! The borrowed slice of measurements that the statistics take as input.

use crate::kernel;

/// One feature's measurements of some cells, at the width in which they were stored.
///
/// Both widths give the answers of `f64` arithmetic. This is an enum rather than a type parameter so
/// that the kernels are compiled once, in this crate, whatever the caller's optimisation level.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

impl Values<'_> {
    /// One cell's value.
    #[inline]
    pub fn get(self, cell: usize) -> f64 {
        match self {
            Self::F32(values) => values[cell].into(),
            Self::F64(values) => values[cell],
        }
    }

    /// The values of some of the cells.
    #[inline]
    pub fn slice(self, cells: std::ops::Range<usize>) -> Self {
        match self {
            Self::F32(values) => Self::F32(&values[cells]),
            Self::F64(values) => Self::F64(&values[cells]),
        }
    }

    /// The number of cells, with or without a value.
    pub(crate) fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    /// The number of cells that have a value, and the sum of those.
    pub fn total(self) -> (u64, f64) {
        match self {
            Self::F32(values) => kernel::tally(values, &[], &mut []),
            Self::F64(values) => kernel::tally(values, &[], &mut []),
        }
    }

    /// The number of cells without a value.
    pub fn missing(self) -> u64 {
        self.len() as u64 - self.total().0
    }

    /// Calls `visit` with each value that is not missing.
    #[inline]
    pub(crate) fn for_each_present(self, visit: impl FnMut(f64)) {
        match self {
            Self::F32(values) => values.iter().map(|&x| f64::from(x)).filter(|x| x.is_finite()).for_each(visit),
            Self::F64(values) => values.iter().copied().filter(|x| x.is_finite()).for_each(visit),
        }
    }
}
