//! Finding the files that a user names, and telling whether each has arrived and whether it has changed.

pub(crate) mod arrival;
pub(crate) mod discover;
pub(crate) mod paths;
pub(crate) mod version;
