//! What is left of a plate whose cells are gone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::part::PartRecord;

/// For each of the user's columns that has another name in the table `wells`: that name, and the user's.
pub type RenamedColumns = BTreeMap<String, String>;

/// The files that were last made from a plate's cells, and what they were made with. They are inputs: the plate's rows
/// in the tables are made from them anew, and they stay as they are whether or not the present settings can use them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Originals {
    /// The settings as they were written, so that any later version can compare their meaning with the present ones.
    pub settings: Value,
    /// The renamed columns and the plate map's columns, as the manifest had them when the files were published.
    pub renamed_columns: Option<RenamedColumns>,
    pub map_columns: Option<Vec<String>>,
    /// The files of the plate and of its control groups, and the rules that its formulas could use.
    pub parts: Vec<PartRecord>,
    pub phenotypes: Vec<StoredPhenotype>,
}

/// What one file of rules made of a plate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredPhenotype {
    /// The settings that chose the cells.
    pub settings: Value,
    /// The phenotype's file of `models`, the plate's rows of `enrichment`, and perhaps its `cell_classes`.
    pub parts: Vec<PartRecord>,
}

impl Originals {
    pub(crate) fn all_parts(&self) -> impl Iterator<Item = &PartRecord> {
        self.parts.iter().chain(self.phenotypes.iter().flat_map(|phenotype| &phenotype.parts))
    }

    pub(crate) fn all_parts_mut(&mut self) -> impl Iterator<Item = &mut PartRecord> {
        self.parts.iter_mut().chain(self.phenotypes.iter_mut().flat_map(|phenotype| &mut phenotype.parts))
    }

    pub fn part(&self, table: &str) -> Option<&PartRecord> {
        self.parts.iter().find(|part| part.table == table)
    }
}

impl StoredPhenotype {
    pub fn part(&self, table: &str) -> Option<&PartRecord> {
        self.parts.iter().find(|part| part.table == table)
    }
}
