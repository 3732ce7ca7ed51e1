//! Which plates are read together. A unit is a set of plates that share row groups, and so are read in one pass.

use std::collections::HashSet;

use itertools::Itertools;

use crate::screen::Screen;

/// A unit takes in plates until this share of the rows that it reads are its own.
const OWN_ROWS_SHARE: f64 = 0.8;

/// The most plates in a unit, each of which has files open or buffers of its own.
const MAX_PLATES: usize = 256;

impl Screen {
    /// Groups `plates` into units, which are read together so that a row group which holds several plates is not read
    /// once for each.
    pub fn units(&self, plates: &[usize], max_cells: u64) -> Vec<Vec<usize>> {
        self.units_of(plates.iter().map(std::slice::from_ref).collect(), max_cells)
            .iter()
            .map(|unit| unit.concat())
            .collect()
    }

    /// Groups `sets` of plates into units, and keeps the plates of each set together.
    pub(crate) fn units_of<'a>(&self, sets: Vec<&'a [usize]>, max_cells: u64) -> Vec<Vec<&'a [usize]>> {
        let row_groups = |set: &'a [usize]| {
            let parts = set.iter().flat_map(|&plate| &self.plates[plate].parts);
            parts.flat_map(|part| part.row_groups.iter().map(|&row_group| (part.file, row_group)))
        };
        let mut units: Vec<Vec<&[usize]>> = Vec::new();
        let mut touched = HashSet::new();
        let mut read = 0;
        let mut own = 0;
        for set in sets.into_iter().sorted_by_key(|set| row_groups(set).next()) {
            let cells: u64 = set.iter().map(|&plate| self.cells_of(plate)).sum();
            let is_read = |row_group| touched.contains(&row_group);
            let is_worth_adding = row_groups(set).all(is_read) || (own as f64) < OWN_ROWS_SHARE * read as f64;
            let joins = is_worth_adding && own + cells <= max_cells && row_groups(set).any(is_read);
            match units.last_mut().filter(|unit| joins && unit.len() < MAX_PLATES) {
                Some(unit) => unit.push(set),
                None => {
                    units.push(vec![set]);
                    touched = HashSet::new();
                    read = 0;
                    own = 0;
                }
            }
            own += cells;
            let new = row_groups(set).filter(|&row_group| touched.insert(row_group));
            read += new.map(|(file, row_group)| self.rows_in(file, row_group)).sum::<usize>();
        }
        units
    }
}
