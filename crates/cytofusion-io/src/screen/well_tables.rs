//! Tables with a row for each well, whose rows must not pass for cells.

use std::collections::HashSet;

use arrow::array::Int64Array;
use cytofusion_core::{Error, Result};
use itertools::Itertools;

use super::Screen;
use crate::catalog::feature_choice::readable_as_numbers;
use crate::columns::{Kind, Role, as_numbers, counts_cells};

/// A plate with fewer wells could really have one cell in each.
pub(super) const MIN_WELLS: usize = 12;

/// Rows that are not numbered as cells are wells, some of them repeated, if this share of the wells have only one.
const NEARLY_ALL: f64 = 0.9;

impl Screen {
    fn numbers_cells(&self, plate: usize) -> bool {
        self.plates[plate].parts.iter().any(|part| self.files[part.file].kinds().contains(&Kind::ObjectNumber))
    }

    /// Whether a plate has exactly one row in each of its wells that has any, in enough wells to be sure.
    fn has_a_row_for_each_well(&self, plate: usize) -> bool {
        let mut wells = self.wells_with_cells(plate);
        let needed = if self.numbers_cells(plate) { 2 * MIN_WELLS } else { MIN_WELLS };
        // A filter may leave one cell in each well of any plate.
        let has_no_more = self.filter.is_none()
            || self.named_count.is_some()
            || self.rows_of(&self.parts_of(0..self.plates.len())) <= self.wells.len();
        // Small plates show it between them.
        let is_sure = self.named_count.is_some()
            || self.expects_wells
            || wells.clone().count() >= needed
            || self.wells.iter().all(|well| well.cells <= 1)
                && self.wells.iter().filter(|well| well.cells == 1).count() >= 2 * needed;
        is_sure && wells.clone().next().is_some() && wells.all(|well| self.wells[well].cells == 1) && has_no_more
    }

    /// In a table of wells whose keys start with `Metadata_`, makes a feature of every numeric column that does not, as
    /// pycytominer and copairs take it. The columns that are `named` in settings or in the plate map describe wells.
    ///
    /// Returns whether it is such a table.
    pub(super) fn follow_metadata_prefix(&mut self, named: &[String]) -> bool {
        let is_marked = |name: &str| name.to_lowercase().starts_with("metadata_");
        let keys = self.catalog.columns.iter().filter(|column| column.role == Role::Key);
        if self.wells.iter().any(|well| well.cells > 1)
            || !keys.map(|key| is_marked(&key.name)).all_equal_value().is_ok_and(|is| is)
        {
            return false;
        }
        let in_map = self.well_columns.iter().filter(|column| column.is_from_platemap).map(|column| &column.name);
        let marked = self.files.iter().flat_map(|file| &file.source.info.footer.folder_columns);
        let described: HashSet<usize> =
            in_map.chain(named).chain(marked).filter_map(|name| self.catalog.find(name)).collect();
        let mut features = HashSet::new();
        for (index, column) in self.catalog.columns.iter_mut().enumerate() {
            if column.data_type.is_numeric() && !is_marked(&column.name) && !described.contains(&index) {
                column.role = Role::Feature;
                features.insert(column.name.as_str());
            }
        }
        self.well_columns.retain(|column| column.is_from_platemap || !features.contains(column.name.as_str()));
        true
    }

    /// Whether the screen has a row for each well. It is refused if only some of its plates have, or nearly all of its
    /// wells.
    pub fn is_table_of_wells(&self) -> Result<bool> {
        let table = (0..self.plates.len()).find(|&plate| self.has_a_row_for_each_well(plate));
        let Some(crowded) = self.wells.iter().position(|well| well.cells > 1) else { return Ok(table.is_some()) };
        let path = |plate: usize| self.file(self.plates[plate].parts[0].file).path.display();
        let plate = self.wells[crowded].plate;
        let rows = self.wells[crowded].cells;
        let error = Error::usage(format!("{} has {rows} rows for {}", path(plate), self.well_name(crowded)));
        if let Some(table) = table {
            return Err(error
                .detail(format!("but plate {} in {} has one row for each well", self.plates[table].id, path(table)))
                .detail("remove the rows that repeat a well, or analyse the cells and the table of wells apart"));
        }
        let single = self.wells.iter().filter(|well| well.cells == 1).count();
        let filled = self.wells.iter().filter(|well| well.cells > 0).count();
        let is_nearly_a_table = single >= 2 * MIN_WELLS && single as f64 >= NEARLY_ALL * filled as f64;
        if is_nearly_a_table && self.filter.is_none() && !self.numbers_cells(plate) {
            return Err(error
                .detail(format!("but {single} of the {filled} wells have one row each, as in a table of wells"))
                .detail("remove the rows that repeat a well; or, if the rows are cells, number them in a column ObjectNumber"));
        }
        Ok(false)
    }

    /// Refuses a screen in which some plate is a table of wells. `need` names what takes cells.
    pub fn require_cells(&self, need: &str) -> Result<()> {
        let Some(plate) = (0..self.plates.len()).find(|&plate| self.has_a_row_for_each_well(plate)) else {
            return Ok(());
        };
        let path = self.file(self.plates[plate].parts[0].file).path.display();
        Err(Error::usage(format!("{path} has a row for each well, and not for each cell"))
            .detail(format!("{need} needs the cells: export the objects' own measurements")))
    }

    /// Finds the column that `--cell-count` names.
    pub(super) fn find_count_column(&mut self, name: Option<&str>) -> Result<()> {
        let Some(name) = name else { return Ok(()) };
        let unknown = || Error::unknown_column("--cell-count", name, "the table of wells", self.catalog.names());
        let column = readable_as_numbers(&self.catalog, self.catalog.find(name).ok_or_else(unknown)?)?;
        if let Some(well) = self.wells.iter().position(|well| well.cells > 1) {
            let path = self.file(self.plates[self.wells[well].plate].parts[0].file).path.display();
            let rows = format!("{} rows for {}", self.wells[well].cells, self.well_name(well));
            return Err(Error::usage(format!("--cell-count is for a table of wells, and {path} has {rows}"))
                .detail("leave it out if the rows are cells, or else remove the rows that repeat a well"));
        }
        self.named_count = Some(column);
        Ok(())
    }

    /// The numbers of cells that a plate's `values` in the count column stand for. A column that was only guessed to be
    /// one gives none if it has been scaled.
    pub fn as_counts(&self, plate: usize, values: &[f64]) -> Result<Vec<Option<u64>>> {
        let is_named = self.named_count.is_some();
        match values.iter().find(|&&value| value < 0.0 || !is_named && value.fract() > 0.0) {
            Some(value) if is_named => {
                let path = self.file(self.plates[plate].parts[0].file).path.display();
                Err(Error::failed(format!("{path} has a cell count of {value} on plate {}", self.plates[plate].id))
                    .detail("give --cell-count a column of counts as they were measured, and leave unknown ones blank"))
            }
            Some(_) => Ok(vec![None; values.len()]),
            None => Ok(values.iter().map(|value| value.is_finite().then(|| value.round() as u64)).collect()),
        }
    }

    /// Each well's cells. For a table of wells they are those that its own column gives, or else NULL.
    pub fn cell_counts(&self) -> Result<Int64Array> {
        let mut counts = self.wells.iter().map(|well| Some(well.cells as i64)).collect_vec();
        let plates = (0..self.plates.len()).filter(|&plate| self.has_a_row_for_each_well(plate)).collect_vec();
        let wells: HashSet<usize> = plates.iter().flat_map(|&plate| self.wells_with_cells(plate)).collect();
        wells.iter().for_each(|&well| counts[well] = None);
        let Some(column) = self.count_column().filter(|_| !plates.is_empty()) else { return Ok(counts.into()) };
        let mut values = vec![f64::NAN; counts.len()];
        for part in self.parts_of(plates.iter().copied()) {
            for batch in self.scan(&part, &[column])? {
                let batch = batch?;
                for (well, value) in batch.kept_wells().zip(as_numbers(&batch.columns[0])?) {
                    well.into_iter().for_each(|well| values[well] = value);
                }
            }
        }
        for plate in plates {
            let own = self.plates[plate].wells.clone();
            for (well, count) in own.clone().zip(self.as_counts(plate, &values[own])?) {
                counts[well] = counts[well].or(count.map(|count| count as i64));
            }
        }
        Ok(counts.into())
    }

    /// The column of cell counts in a table of wells. Of several, one that counts cells or nuclei is preferred, and
    /// then metadata to a feature that may be scaled.
    pub fn count_column(&self) -> Option<usize> {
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
        self.named_count.or(ranked.min().map(|(.., index)| index))
    }
}
