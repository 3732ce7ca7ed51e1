//! Phenotypes that are learned from labelled cells, and the wells that are enriched for them.

mod cells;
mod counting;
mod draw;
mod enrichment;
mod labels;
mod model;
mod recall;
mod scoring;
mod training;

pub use self::cells::{Cell, Cells, Sighting};
pub(crate) use self::counting::{Counts, classify};
pub use self::draw::{Draw, Drawn, Wanted};
pub use self::enrichment::{PriorFrom, WellEnrichment};
pub use self::labels::{LabelFile, LabelRow, Labels, class_key};
pub use self::model::Model;
pub(crate) use self::recall::{Counted, count};
pub use self::scoring::{ScoreSummary, score};
pub(crate) use self::scoring::{check_prior, stage, stored_models};
pub use self::training::{Examples, Training};
