//! What the tests of several crates share: a [`Folder`] in which to write inputs, and simulated [`plates`] to write
//! there.

mod folder;
pub mod plates;

pub use folder::Folder;
