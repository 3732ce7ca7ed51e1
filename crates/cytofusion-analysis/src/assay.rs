//! One analysis for cells and wells. Each well's values are measured, the plate model is fitted to them, and hits,
//! readouts and curves are all judged by that one model.

pub(crate) mod cell_counts;
mod count_reader;
pub(crate) mod divisions;
mod families;
pub(crate) mod fitted;
mod layout;
pub(crate) mod measured;
pub(crate) mod plate_profiles;
mod profiles;
pub(crate) mod settings;
pub(crate) mod storage;
pub(crate) mod verdicts;

pub(crate) use self::count_reader::CountReader;
pub(crate) use self::divisions::{columns_followed, pooling_reason};
pub(crate) use self::fitted::Assay;
pub(crate) use self::layout::AssayLayout;
pub(crate) use self::measured::Measured;
pub(crate) use self::plate_profiles::{CorrectedProfiles, add};
pub use self::settings::AssaySettings;
pub(crate) use self::storage::{Room, from_storage};
pub(crate) use self::verdicts::{Verdict, Verdicts};
