//! Which objects are part of a cell.
//!
//! That is decided for a whole screen at once, so that all its sites have the same columns.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// If more than this share of an object's instances are not their parent's first child, a cell can have several,
/// as with foci, and the object is left out. Fewer are taken for slips of segmentation, and count as orphans.
const MAX_SURPLUS: f64 = 0.01;

/// A census is the counts of one export's objects. The [`ObjectPolicy`] is made from the censuses of all exports.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Census {
    pub cells: Option<String>,
    /// For each other object: its name, its instances that are not their parent's first child, and all its instances.
    pub others: Vec<(String, u64, u64)>,
}

/// Which kind of object is taken for the cells, and which kinds are left out because a cell can have several.
#[derive(Clone, Hash, PartialEq)]
pub(crate) struct ObjectPolicy {
    pub several_in_a_cell: BTreeSet<String>,
    pub cells: Option<String>,
}

impl ObjectPolicy {
    /// The part of this policy that bears on one export.
    pub fn for_export(&self, export: &Census) -> Self {
        let names = export.others.iter().map(|(name, ..)| name).filter(|name| self.several_in_a_cell.contains(*name));
        Self { several_in_a_cell: names.cloned().collect(), cells: self.cells.clone() }
    }

    pub fn of<'a>(exports: impl Iterator<Item = &'a Census> + Clone) -> Self {
        let mut totals: HashMap<&str, (u64, u64)> = HashMap::new();
        for (name, surplus, rows) in exports.clone().flat_map(|export| &export.others) {
            let total = totals.entry(name).or_default();
            *total = (total.0 + surplus, total.1 + rows);
        }
        totals.retain(|_, (surplus, rows)| *surplus as f64 > MAX_SURPLUS * *rows as f64);
        let cells = exports.filter_map(|export| export.cells.as_ref()).counts();
        let commonest = cells.into_iter().max_by_key(|&(name, count)| (count, std::cmp::Reverse(name)));
        Self {
            several_in_a_cell: totals.into_keys().map(String::from).collect(),
            cells: commonest.map(|(name, _)| name.clone()),
        }
    }
}
