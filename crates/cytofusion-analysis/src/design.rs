//! The design of a screen: which wells are controls and of what kind, which share them, which are replicates, and what
//! is a dose.

pub(crate) mod column_names;
mod conditions;
mod controls;
pub(crate) mod doses;
mod groups;
mod no_controls;
pub(crate) mod positive_controls;
pub(crate) mod quantity;
pub(crate) mod treatments;
pub mod well_columns;

pub use self::conditions::{Conditions, WellCondition, named_columns};
pub use self::controls::{ControlGroup, Design};
pub use self::doses::Doses;
pub use self::quantity::dose_in_micromolar;
pub use self::treatments::{Treatments, joined_name};
