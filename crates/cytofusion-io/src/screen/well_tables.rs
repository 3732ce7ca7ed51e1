//! Tables with a row for each well, whose rows must not pass for cells.

use std::collections::HashSet;

use arrow::array::Int64Array;
use cytofusion_core::{Error, Result};
use itertools::Itertools;

use super::{Part, Screen};
use crate::columns::{Kind, Role, as_numbers, counts_cells};

/// A plate with fewer wells could really have one cell in each.
const MIN_WELLS: usize = 12;

impl Screen {
    /// Whether a plate has exactly one row in each of its wells that has any, in enough wells to be sure.
    fn has_a_row_for_each_well(&self, plate: usize) -> bool {
        let mut wells = self.wells_with_cells(plate);
        let numbers_cells = |part: &Part| self.files[part.file].kinds().contains(&Kind::ObjectNumber);
        let needed = if self.plates[plate].parts.iter().any(numbers_cells) { 2 * MIN_WELLS } else { MIN_WELLS };
        // A filter may leave one cell in each well of any plate.
        let has_no_more =
            self.filter.is_none() || self.rows_of(&self.parts_of(0..self.plates.len())) <= self.wells.len();
        wells.clone().count() >= needed && wells.all(|well| self.wells[well].cells == 1) && has_no_more
    }

    /// In a table of wells whose keys start with `Metadata_`, makes a feature of every numeric column that does not, as
    /// pycytominer and copairs take it. The columns that are `named` in settings or in the plate map describe wells.
    pub(super) fn follow_metadata_prefix(&mut self, named: &[String]) {
        let is_marked = |name: &str| name.to_lowercase().starts_with("metadata_");
        let keys = self.catalog.columns.iter().filter(|column| column.role == Role::Key);
        if self.wells.iter().any(|well| well.cells > 1)
            || !keys.map(|key| is_marked(&key.name)).all_equal_value().is_ok_and(|is| is)
        {
            return;
        }
        let in_map = self.well_columns.iter().filter(|column| column.is_from_platemap).map(|column| &column.name);
        let described: HashSet<usize> = in_map.chain(named).filter_map(|name| self.catalog.find(name)).collect();
        let mut features = HashSet::new();
        for (index, column) in self.catalog.columns.iter_mut().enumerate() {
            if column.data_type.is_numeric() && !is_marked(&column.name) && !described.contains(&index) {
                column.role = Role::Feature;
                features.insert(column.name.as_str());
            }
        }
        self.well_columns.retain(|column| column.is_from_platemap || !features.contains(column.name.as_str()));
    }

    /// Refuses a screen in which some plate is a table of wells.
    pub fn require_cells(&self) -> Result<()> {
        let Some(plate) = (0..self.plates.len()).find(|&plate| self.has_a_row_for_each_well(plate)) else {
            return Ok(());
        };
        Err(Error::usage(format!(
            "{} has a row for each well, and not for each cell",
            self.file(self.plates[plate].parts[0].file).path.display()
        ))
        .detail("bins and hits need the cells: export the objects' own measurements")
        .detail("the commands profiles, activity, similar, evaluate and curves take tables of wells"))
    }

    /// Each well's cells. For a table of wells they are those that its own column gives, or else NULL.
    pub fn cell_counts(&self) -> Result<Int64Array> {
        let mut counts = self.wells.iter().map(|well| Some(well.cells as i64)).collect_vec();
        let plates = (0..self.plates.len()).filter(|&plate| self.has_a_row_for_each_well(plate)).collect_vec();
        let wells: HashSet<usize> = plates.iter().flat_map(|&plate| self.wells_with_cells(plate)).collect();
        wells.iter().for_each(|&well| counts[well] = None);
        let Some(column) = self.count_column().filter(|_| !plates.is_empty()) else { return Ok(counts.into()) };
        for part in self.parts_of(plates) {
            for batch in self.scan(&part, &[column])? {
                let batch = batch?;
                for (&well, count) in batch.wells.iter().zip(as_numbers(&batch.columns[0])?) {
                    if wells.contains(&(well as usize)) && count >= 0.0 && count.fract() == 0.0 {
                        counts[well as usize] = Some(count as i64);
                    }
                }
            }
        }
        Ok(counts.into())
    }

    /// Of several, one that counts cells or nuclei is preferred, and then metadata to a feature that may be scaled.
    fn count_column(&self) -> Option<usize> {
        let columns = self
            .catalog
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.data_type.is_numeric() && counts_cells(&column.name));
        let ranked = columns.map(|(index, column)| {
            let name = column.name.to_lowercase();
            (!name.contains("cell"), !name.contains("nucle"), column.role == Role::Feature, index)
        });
        ranked.min().map(|(.., index)| index)
    }
}
