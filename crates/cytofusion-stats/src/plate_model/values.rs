//! Well values: a matrix of wells by measures, which need not fit in memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use ndarray::Array2;

/// An error from a [`ValueStorage`], which the statistics pass on unchanged.
pub type StorageError = Box<dyn std::error::Error + Send + Sync>;

/// Room for a number of values, which several threads read and write at different places.
pub trait ValueStorage: Send + Sync {
    /// Fills `values` with those from the place `start` on.
    fn read(&self, start: usize, values: &mut [f32]) -> Result<(), StorageError>;

    fn write(&self, start: usize, values: &[f32]) -> Result<(), StorageError>;
}

/// What one column of [`WellValues`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// How far the cells' mean rank in a feature has moved. The feature's [`Self::Spread`] comes next.
    Shift,
    /// How much wider the cells of a feature lie.
    Spread,
    /// How many more unusual cells the well has than the reference wells would give it; see `RareCells::excess`.
    Unusual,
    /// A feature's mean, or a column of a table of wells, in any unit.
    Mean,
    /// A percent of the well's cells.
    Percent,
    /// The number of the well's cells.
    Count,
}

/// A row of measures for each well. NaN is missing.
pub struct WellValues {
    pub measures: Vec<Measure>,
    /// By plate and control group, each measure's variance among single cells, where that is known.
    pub cell_variances: HashMap<(usize, usize), Vec<f32>>,
    /// Where there are cells, a row for each well with each feature's skew. That only describes a change.
    pub skews: Option<Box<WellValues>>,
    storage: Box<dyn ValueStorage>,
}

impl WellValues {
    /// `storage` has the rows one after another.
    pub fn new(measures: Vec<Measure>, storage: Box<dyn ValueStorage>) -> Self {
        Self { measures, cell_variances: HashMap::new(), skews: None, storage }
    }

    /// Holds the `rows`, which come one after another, in memory.
    pub fn in_memory(measures: Vec<Measure>, rows: impl Iterator<Item = f64>) -> Self {
        let held = rows.map(|value| AtomicU32::new((value as f32).to_bits()));
        Self::new(measures, Box::new(MemoryStorage(held.collect())))
    }

    pub fn width(&self) -> usize {
        self.measures.len()
    }

    pub(super) fn row(&self, well: usize) -> Result<Vec<f32>, StorageError> {
        let mut row = vec![0.0; self.width()];
        self.storage.read(well * self.width(), &mut row).map(|()| row)
    }

    /// The rows of `wells`.
    pub fn read(&self, wells: &[usize]) -> Result<Array2<f32>, StorageError> {
        let mut rows = vec![0.0; wells.len() * self.width()];
        let mut rest = rows.as_mut_slice();
        for adjacent in wells.chunk_by(|a, b| a + 1 == *b) {
            let own = rest.split_off_mut(..adjacent.len() * self.width()).unwrap_or_default();
            self.storage.read(adjacent[0] * self.width(), own)?;
        }
        Ok(Array2::from_shape_vec((wells.len(), self.width()), rows)?)
    }

    /// Replaces the rows of `wells` by `rows`, which come one after another.
    pub fn write(&self, wells: &[usize], mut rows: &[f32]) -> Result<(), StorageError> {
        for adjacent in wells.chunk_by(|a, b| a + 1 == *b) {
            let own = rows.split_off(..adjacent.len() * self.width()).unwrap_or_default();
            self.storage.write(adjacent[0] * self.width(), own)?;
        }
        Ok(())
    }
}

/// The bits of each value. Atomics let threads share them without a lock.
struct MemoryStorage(Vec<AtomicU32>);

impl ValueStorage for MemoryStorage {
    fn read(&self, start: usize, values: &mut [f32]) -> Result<(), StorageError> {
        for (value, held) in values.iter_mut().zip(&self.0[start..]) {
            *value = f32::from_bits(held.load(Ordering::Relaxed));
        }
        Ok(())
    }

    fn write(&self, start: usize, values: &[f32]) -> Result<(), StorageError> {
        for (value, held) in values.iter().zip(&self.0[start..]) {
            held.store(value.to_bits(), Ordering::Relaxed);
        }
        Ok(())
    }
}
