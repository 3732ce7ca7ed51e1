//! What became of every row of some sources.

use std::collections::{BTreeMap, BTreeSet};

use cytofusion_core::{Warning, counted};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// What became of every row of some sources.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ImportStats {
    pub formats: BTreeSet<String>,
    /// The CellProfiler objects or Harmony populations that were taken for the cells.
    pub cell_objects: BTreeSet<String>,
    pub cells_read: u64,
    /// Cells whose image is not in the image table. Nothing says where they are, so they are left out.
    pub orphaned: u64,
    /// Cells that the image tables count and the cell tables lack.
    pub absent: u64,
    pub other_objects: BTreeMap<String, ObjectStats>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ObjectStats {
    pub rows: u64,
    /// Why its measurements are not among the cells' columns.
    pub left_out: Option<String>,
    /// Rows that belong to no cell.
    pub unused: u64,
    /// Cells that have none, and so have NULL for its measurements.
    pub cells_without: u64,
}

impl ImportStats {
    pub(crate) fn new(format: &str, cells_read: u64) -> Self {
        Self { formats: [format.into()].into(), cells_read, ..Self::default() }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.formats.extend(other.formats.iter().cloned());
        self.cell_objects.extend(other.cell_objects.iter().cloned());
        self.cells_read += other.cells_read;
        self.orphaned += other.orphaned;
        self.absent += other.absent;
        for (name, other) in &other.other_objects {
            let object = self.other_objects.entry(name.clone()).or_default();
            object.rows += other.rows;
            object.unused += other.unused;
            object.cells_without += other.cells_without;
            object.left_out = object.left_out.take().or_else(|| other.left_out.clone());
        }
    }

    /// A line on the cells, and one for each other object.
    pub fn describe_objects(&self) -> Vec<String> {
        let cells =
            format!("The cells are the rows of {}; --object chooses others", self.cell_objects.iter().join(", "));
        let others = self.other_objects.iter().map(|(name, object)| match &object.left_out {
            Some(reason) => format!("{name}: {} left out, because {reason}", counted(object.rows, "row")),
            None if object.unused + object.cells_without == 0 => {
                format!("{name}: {} joined", counted(object.rows, "row"))
            }
            None => format!(
                "{name}: {} joined, {} with no cell, {} kept without one",
                counted(object.rows - object.unused, "row"),
                counted(object.unused, "orphan"),
                counted(object.cells_without, "cell")
            ),
        });
        Some(cells).filter(|_| !self.cell_objects.is_empty()).into_iter().chain(others).collect()
    }

    /// `orphans_in` and `absent_from` list the sources concerned.
    pub(crate) fn warnings(&self, orphans_in: &str, absent_from: &str) -> Vec<Warning> {
        let orphans = Warning::new(format!("left out {} of {orphans_in}", counted(self.orphaned, "orphaned cell")))
            .detail("their images are not in the image table, so their wells are unknown; export both again");
        let absent = Warning::new(format!("{absent_from} may be cut short"))
            .detail(format!("the image table counts {} that no table holds", counted(self.absent, "cell")));
        let unrelated = self.other_objects.iter().filter(|(_, object)| object.left_out.as_deref() == Some(UNRELATED));
        let unrelated = unrelated.map(|(name, _)| {
            Warning::new(format!("left out the measurements of {name}, because {UNRELATED}"))
                .detail(format!("export the Parent columns too, or analyse it alone with --object {name}"))
        });
        let lost = [(self.orphaned, orphans), (self.absent, absent)].into_iter().filter(|(cells, _)| *cells > 0);
        lost.map(|(_, warning)| warning).chain(unrelated).collect()
    }
}

pub(crate) const UNRELATED: &str = "no Parent column leads from them to the cells";
pub(crate) const SEVERAL: &str = "a cell can have several";
