//! Profiles: a row of numbers for each well or treatment.

mod export;
mod kind;
mod matrix;
mod scaling;
mod selection;
mod source;

pub use self::export::{ExportOptions, ProfileTable, export};
pub use self::kind::Kind;
pub(crate) use self::matrix::Profiles;
pub use self::scaling::{Against, Normalize, Per, Scaling};
pub(crate) use self::selection::{KnownClasses, l1_columns};
pub use self::source::ProfileSource;
