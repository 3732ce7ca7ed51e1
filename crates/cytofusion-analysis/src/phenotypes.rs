//! Phenotypes that are learned from labelled cells, and the wells that are enriched for them.

mod cells;
mod counting;
mod draw;
mod enrichment;
mod exemplars;
mod labels;
mod model;
mod training;

pub use self::cells::{Cell, CellLocation, Cells, ImagePlane};
pub use self::counting::{ClassifyingPass, WellClassCounts};
pub use self::draw::{Draw, Drawn, Wanted};
pub use self::enrichment::{WellEnrichment, enrichment_tables};
pub use self::exemplars::Shift;
pub use self::labels::{LabelFile, LabelRow, Labels, class_key};
pub use self::model::Model;
pub use self::training::{DEFAULT_RULES, Examples, MAX_RULES, Training};
