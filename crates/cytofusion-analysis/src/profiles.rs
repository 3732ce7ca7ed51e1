//! Profiles: a row of numbers for each well or treatment, and what is learned by comparing them.

mod activity;
mod classes;
pub(crate) mod clusters;
mod consistency;
mod directions;
mod export;
mod fit;
mod kind;
mod loaded;
pub(crate) mod matrix;
mod options;
mod position;
mod prepared;
mod retrieval;
mod scaling;
mod selection;
mod similar;
pub(crate) mod source;
mod sphering;
mod swamping;

pub use self::activity::{Activity, ActivityOptions, activity};
pub(crate) use self::classes::{KnownClasses, l1_columns};
pub use self::export::{ExportOptions, ProfileRows, ProfileTable, export, metadata_name};
pub use self::kind::{Kind, KindOptions};
pub(crate) use self::loaded::LoadedProfiles;
pub use self::options::{Against, ControlNeeds, Normalize, Per, Preparation, SelectBy};
pub use self::prepared::Account;
pub(crate) use self::prepared::{PreparedProfiles, Purpose};
pub use self::similar::{Similar, SimilarOptions, similar};
pub use self::source::ProfileSource;
