//! Tables saved as text: CSV and its kin.

mod blocks;
pub(crate) mod find;
mod sniff;
