//! How much inactive wells differ by chance, for each coordinate in each block.
//!
//! A well of n cells has the variance τ + c/n, where c is the variance between cells and τ that between wells. Each
//! block's τ is shrunk towards the screen's, scaled by how noisy the block is over all features.

mod deviation;
mod evidence;
mod model;

pub(super) use self::deviation::{Deviation, nearer_zero};
pub(super) use self::model::{BaselineKind, Noise};
pub(super) use crate::neighbours::dot;
