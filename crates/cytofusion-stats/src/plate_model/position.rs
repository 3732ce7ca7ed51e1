//! Patterns of position, and their fit to a block.

mod fit;
mod pattern;
mod search;

pub(super) use self::fit::PositionFit;
pub(super) use self::pattern::PositionPatterns;
pub use self::pattern::{Pattern, Sides};
pub(super) use self::search::PatternSearch;
