//! Phenotypes that are learned from labelled cells, and the wells that are enriched for them.

mod cells;
mod counting;
mod draw;
mod enrichment;
mod labels;
mod model;
mod scoring;
mod training;

pub use self::cells::{Cell, Cells, Sighting};
pub use self::draw::{Draw, Drawn, Wanted};
pub use self::enrichment::{PriorFrom, WellEnrichment};
pub use self::labels::{LabelFile, LabelRow, Labels, class_key};
pub use self::model::Model;
pub(crate) use self::scoring::{Phenotypes, stored_models};
pub use self::scoring::{ScoreSummary, score};
pub use self::training::{Examples, Training};
