//! What became of every row of some sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use cytofusion_core::{Severity, Warning, counted, first_few};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// What became of the rows that were read from a screen's files: which are the cells, and which were left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ImportStats {
    /// The formats of the sources, such as `Parquet`, `CellProfiler CSV` or `Harmony`.
    pub formats: BTreeSet<String>,
    /// The CellProfiler objects or Harmony populations that were taken for the cells.
    pub cell_objects: BTreeSet<String>,
    /// The number of rows in the tables of cells, including the orphaned ones.
    pub cells_read: u64,
    /// The number of cells whose image is not in CellProfiler's image table. Their wells are unknown, so they
    /// are left out.
    pub orphaned: u64,
    /// The number of cells that CellProfiler's image tables count and its cell tables lack, as in an export that
    /// was cut short.
    pub absent: u64,
    /// The tables of objects that have not even a header, where the image table does not show that there were none.
    pub empty_files: BTreeSet<String>,
    /// The CellProfiler objects other than the cells, such as nuclei, by name.
    pub other_objects: BTreeMap<String, ObjectStats>,
}

/// How one kind of CellProfiler object, such as nuclei, was joined to the cells.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ObjectStats {
    /// The number of objects of this kind that were read.
    pub rows: u64,
    /// Why the object's measurements are not among the cells' columns. `None` if they were joined.
    pub left_out: Option<String>,
    /// The number of objects that were joined to no cell.
    pub unused: u64,
    /// The number of cells that have no such object, and so have NULL for its measurements.
    pub cells_without: u64,
}

impl ImportStats {
    pub(crate) fn new(format: &str, cells_read: u64) -> Self {
        Self { formats: [format.into()].into(), cells_read, ..Self::default() }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.formats.extend(other.formats.iter().cloned());
        self.cell_objects.extend(other.cell_objects.iter().cloned());
        self.empty_files.extend(other.empty_files.iter().cloned());
        self.cells_read += other.cells_read;
        self.orphaned += other.orphaned;
        // The counts come from a column of the image table, which may hold any number.
        self.absent = self.absent.saturating_add(other.absent);
        for (name, other) in &other.other_objects {
            let object = self.other_objects.entry(name.clone()).or_default();
            object.rows += other.rows;
            object.unused += other.unused;
            object.cells_without += other.cells_without;
            object.left_out = object.left_out.take().or_else(|| other.left_out.clone());
        }
    }

    /// Lines to show a user: which objects are the cells, then how each other object was joined or why it was not.
    ///
    /// The list is empty for formats that name no objects.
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

    /// Warnings about lost cells and objects. `orphans_in` and `absent_from` list the sources concerned.
    pub(crate) fn warnings(&self, orphans_in: &str, absent_from: &str) -> Vec<Warning> {
        let orphans = Warning::new(format!("left out {} of {orphans_in}", counted(self.orphaned, "orphaned cell")))
            .detail("the image table lacks their images, or gives those no well; mend it, or export both again");
        let absent = Warning::new(format!("{absent_from} may be cut short"))
            .detail(format!("the image table counts {} that no table holds", counted(self.absent, "cell")));
        let unrelated = self.other_objects.iter().filter(|(_, object)| object.left_out.as_deref() == Some(UNRELATED));
        let unrelated = unrelated.map(|(name, _)| {
            Warning::new(format!("left out the measurements of {name}, because {UNRELATED}"))
                .detail(format!("export the Parent columns too, or analyse it alone with --object {name}"))
        });
        let empty = empty_files(self.empty_files.iter()).detail("what was measured there is missing; export it again");
        let lost = [(self.orphaned, orphans), (self.absent, absent), (self.empty_files.len() as u64, empty)];
        let lost = lost.into_iter().filter(|(count, _)| *count > 0);
        lost.map(|(_, warning)| warning.with_severity(Severity::High)).chain(unrelated).collect()
    }
}

pub(crate) fn empty_files(paths: impl ExactSizeIterator<Item = impl Display>) -> Warning {
    Warning::new(format!("found {}: {}", counted(paths.len(), "empty file"), first_few(paths)))
        .with_severity(Severity::High)
}

// The reasons that `ObjectStats::left_out` gives.
pub(crate) const UNRELATED: &str = "no Parent column leads from them to the cells";
pub(crate) const SEVERAL: &str = "a cell can have several";
