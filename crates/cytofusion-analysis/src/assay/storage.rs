//! Room on disk for the plate model's values.

use std::path::PathBuf;

use cytofusion_core::{Cancellation, Error, Resources, Result, Spool};
use cytofusion_stats::plate_model::{Measure, StorageError, ValueStorage, WellValues};

/// Where profiles are kept, and what may be spent on them.
pub(crate) struct Room<'a> {
    pub scratch: PathBuf,
    pub resources: &'a Resources,
}

impl Room<'_> {
    /// A row of zeroed `measures` for each of so many `wells`.
    pub(super) fn values(&self, wells: usize, measures: Vec<Measure>) -> Result<WellValues> {
        let spool = Spool::zeroed(self.scratch.clone(), (wells * measures.len() * size_of::<f32>()) as u64)?;
        Ok(WellValues::new(
            measures,
            Box::new(SpooledStorage { spool, cancellation: self.resources.cancellation.clone() }),
        ))
    }
}

struct SpooledStorage {
    spool: Spool,
    cancellation: Cancellation,
}

impl ValueStorage for SpooledStorage {
    fn read(&self, start: usize, values: &mut [f32]) -> Result<(), StorageError> {
        self.cancellation.check()?;
        Ok(self.spool.read((start * size_of::<f32>()) as u64, values)?)
    }

    fn write(&self, start: usize, values: &[f32]) -> Result<(), StorageError> {
        self.cancellation.check()?;
        Ok(self.spool.overwrite((start * size_of::<f32>()) as u64, values)?)
    }
}

/// Gives back the error that the statistics passed on.
pub(crate) fn from_storage(error: StorageError) -> Error {
    error.downcast().map_or_else(Error::internal, |own: Box<Error>| *own)
}
