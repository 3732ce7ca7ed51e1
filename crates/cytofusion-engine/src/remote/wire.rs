//! Values as they travel between processes.

use cytofusion_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Encodes with postcard, which unlike JSON keeps every bit of a number.
pub(crate) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_extend(value, Vec::new()).map_err(Error::internal)
}

pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(Error::internal)
}

/// The error of an executor whose files are not the client's.
pub(crate) fn sees_other_input(what: &str) -> Error {
    Error::failed(format!("an executor cannot see {what} as the client does"))
        .detail("mount the cells, the plate map and the results at the same paths on every machine")
}
