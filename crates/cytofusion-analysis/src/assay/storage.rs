//! Room on disk for the plate model's values.

use std::path::PathBuf;

use cytofusion_core::{Cancellation, Error, Resources, Result, Spool};
use cytofusion_stats::plate_model::{Storage, StorageError};

/// Where profiles are kept, and what may be spent on them.
pub(crate) struct Room<'a> {
    pub scratch: PathBuf,
    pub resources: &'a Resources,
}

pub(super) struct Spooled {
    spool: Spool,
    cancellation: Cancellation,
}

impl Spooled {
    pub fn new(room: &Room, bytes: u64) -> Result<Self> {
        let spool = Spool::zeroed(room.scratch.clone(), bytes)?;
        Ok(Self { spool, cancellation: room.resources.cancellation.clone() })
    }
}

impl Storage for Spooled {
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
