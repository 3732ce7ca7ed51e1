//! The names of the tables that the pass over the cells writes, and of those that describe a run.

use super::by_group::GroupTable;
use super::by_well::WellTable;
pub use crate::manifest::PLATES;

pub const WELLS: &str = "wells";
pub const INPUTS: &str = "inputs";
pub const RUNS: &str = "runs";
pub const STABILITY: &str = "stability";
pub const IMAGING: &str = "imaging";

pub const DERIVED: &str = "derived";
pub const MODELS: &str = "models";
pub const ENRICHMENT: &str = "enrichment";
pub const TREATMENT_ENRICHMENT: &str = "treatment_enrichment";
pub const CELL_CLASSES: &str = "cell_classes";

/// The tables that have a file for each phenotype, which stays until that phenotype is scored again.
pub const OF_PHENOTYPES: [&str; 4] = [MODELS, ENRICHMENT, TREATMENT_ENRICHMENT, CELL_CLASSES];

/// The key of a table that has one file.
pub const SCREEN: &str = "screen";

/// Whether a table has a file for each plate.
pub fn is_by_plate(table: &str) -> bool {
    [WELLS, IMAGING, DERIVED].contains(&table) || WellTable::ALL.iter().any(|known| known.name() == table)
}

/// Every table that a run may write, except those that the stages declare.
pub fn names() -> impl Iterator<Item = &'static str> {
    [WELLS, PLATES, INPUTS, RUNS, IMAGING, DERIVED]
        .into_iter()
        .chain(OF_PHENOTYPES)
        .chain(GroupTable::ALL.map(GroupTable::name))
        .chain(WellTable::ALL.map(WellTable::name))
}
