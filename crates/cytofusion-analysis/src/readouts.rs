//! Readouts: single measures in their own units. `values` makes them, `tested` puts each through the plate model, and
//! the other modules make their tables.

pub(crate) mod blanks;
mod controls;
pub(crate) mod flat;
pub(crate) mod tables;
pub(crate) mod tested;
mod time_courses;
mod treatments;
pub(crate) mod values;

pub use self::values::CELLS;
