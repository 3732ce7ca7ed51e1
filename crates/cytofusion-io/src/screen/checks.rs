//! Noticing cells that are not what they seem, before they become replicates and hits.

mod behaviour;
mod copies;
mod gene_dates;
pub(crate) mod numbering;
pub(crate) mod partial_plates;
mod repeated_files;
pub(crate) mod repeated_rows;
mod text_measurements;
mod thinned_wells;

use std::collections::BTreeMap;

use cytofusion_core::{Error, Result, Severity, Warning, counted, first_few};
use itertools::Itertools;

use super::Screen;
use super::opening::file_index::FileIndex;
use super::well_tables::MIN_WELLS;
use crate::columns::{Kind, Role};
use crate::inputs::{CellChecks, Inputs};
use crate::keys::usual_time_point;

/// The most copied plates and files that are listed. Finding each takes a reading of its plate, and after this many the
/// fault is plain.
const MAX_PROBLEMS: usize = 10;

/// Up to this many rows in a well may be whole wells of several screens, and not cells.
const FEW_ROWS: u64 = 9;

impl Screen {
    /// Refuses, fails or lists what is amiss, as `inputs` ask.
    pub(super) fn check_cells(&mut self, file_indexes: &[(usize, FileIndex)], inputs: &Inputs) -> Result<()> {
        if inputs.config.allow_repeated_ids {
            return Ok(());
        } else if inputs.checks == CellChecks::Skipped {
            return self.cells_in_two_files().next().map_or(Ok(()), Err);
        }
        let mut problems = self.divided_wells(file_indexes, inputs);
        problems.extend(self.cells_in_two_files().chain(self.find_copies(file_indexes)).take(MAX_PROBLEMS));
        problems.extend(self.wells_in_two_tables().filter(|_| problems.is_empty()));
        match problems.first() {
            Some(first) if inputs.checks == CellChecks::Enforced => return Err(first.clone()),
            _ => self.problems = problems,
        }

        for (plate, fault) in self.plates_with_repeated_rows(file_indexes) {
            self.plates[plate].fault.get_or_insert(fault);
        }
        let unexplained =
            file_indexes.iter().filter(|(_, index)| index.repeats.are_unexplained && !inputs.keys.pools_time_points());
        let files = first_few(unexplained.map(|(file, _)| self.file(*file).path.display()));
        if !files.is_empty() {
            let warning = Warning::new(format!("different cells of one well have the same number in {files}"))
                .detail("they are taken for sites that no column names; if they are other plates or times, add a column that says so");
            self.warnings.push(warning.with_severity(Severity::Low));
        }
        Ok(())
    }

    /// Whether the rows of a well may really be whole wells of several screens: nothing numbers them as cells or
    /// fields, and they are few or come from several files.
    fn may_pool_screens(&self) -> bool {
        let are_few = self.wells.iter().all(|well| well.cells <= FEW_ROWS);
        let are_numbered = self.catalog.has_object_numbers() || !self.catalog.field_columns().is_empty();
        self.wells.len() >= MIN_WELLS && !are_numbered && (are_few || !self.overlapping_plates.is_empty())
    }

    /// An error if two tables of wells have plates of the same name.
    fn wells_in_two_tables(&self) -> Option<Error> {
        let has_a_row_from_each_file = |&&plate: &&usize| {
            let files = self.plates[plate].parts.len() as u64;
            !self.is_arriving(plate) && self.wells_with_cells(plate).all(|well| self.wells[well].cells <= files)
        };
        let plate = &self.plates[*self.overlapping_plates.iter().find(has_a_row_from_each_file)?];
        let error = Error::usage(format!("several tables have a row for the same wells of plate {}", plate.id))
            .detail(first_few(plate.parts.iter().map(|part| self.file(part.file).path.display())))
            .detail("if they are different plates or screens, add --plate-from path; if the rows belong together, --allow-repeated-ids");
        self.may_pool_screens().then_some(error)
    }

    /// An error for each column that says which experiment a cell is of, and differs within wells.
    fn divided_wells(&self, file_indexes: &[(usize, FileIndex)], inputs: &Inputs) -> Vec<Error> {
        if inputs.may_be_wells && !self.has_wells() {
            return Vec::new();
        }
        let may_pool_screens = inputs.may_be_wells && self.may_pool_screens();
        let is_of_design = |&column: &usize| {
            let column = &self.catalog.columns[column];
            matches!(column.kind, Kind::Design | Kind::TimeStep) || may_pool_screens && column.role == Role::Metadata
        };
        let file_with = |column: usize| (0..self.files.len()).find(|&file| self.catalog.place(file, column).is_some());
        let by_name = self
            .dividing_columns
            .iter()
            .copied()
            .filter(is_of_design)
            .filter_map(|column| Some((column, file_with(column)?)));
        let by_numbers = file_indexes.iter().filter_map(|(file, index)| {
            let place = index.repeats.divider?;
            Some((
                (0..self.catalog.columns.len()).find(|&column| self.catalog.place(*file, column) == Some(place))?,
                *file,
            ))
        });
        let is_pooled = |&(column, file): &(usize, usize)| {
            let column = &self.catalog.columns[column];
            let chosen = inputs.keys.time_point.as_ref().or(self.file(file).info.footer.time_point.as_ref());
            let is_time =
                column.kind == Kind::TimeStep || usual_time_point([column.name.as_str()].into_iter()).is_some();
            is_time && chosen.is_some_and(|name| name.eq_ignore_ascii_case("none"))
        };
        let dividers =
            by_name.chain(by_numbers).filter(|found| !is_pooled(found) && self.file(found.1).awaited.is_none());
        // A column that the settings name, such as the dose, differs because another does.
        let is_named = |column: usize| inputs.well_columns.iter().any(|name| self.catalog.find(name) == Some(column));
        dividers
            .sorted_by_key(|&(column, _)| is_named(column))
            .unique_by(|(column, _)| *column)
            .map(|(column, file)| self.divided_by(column, file))
            .collect()
    }

    fn divided_by(&self, column: usize, file: usize) -> Error {
        let name = &self.catalog.columns[column].name;
        let file = &self.files[file];
        let plate = file.keys.plate.iter().map(|&column| file.name(column)).chain([name.as_str()]).join(",");
        let typed = |name: &str| if name.contains(' ') { format!("'{name}'") } else { name.into() };
        Error::usage(format!("the column {name} divides the wells of {}", file.path().display()))
            .detail("cells of one well differ in it, and would be pooled")
            .detail(format!(
                "if it tells plates apart, add --plate {}; if time points, --time-point {};",
                typed(&plate),
                typed(name)
            ))
            .detail("if the cells belong together, --allow-repeated-ids")
    }

    fn plates_with_repeated_rows(&self, file_indexes: &[(usize, FileIndex)]) -> BTreeMap<usize, Error> {
        let mut faults = BTreeMap::new();
        for (file, index) in file_indexes {
            let wells = index
                .repeats
                .rows
                .iter()
                .map(|(&own, &rows)| (self.well_numbers[&index.keys[own as usize]] as usize, rows));
            for (plate, wells) in wells.sorted().into_group_map_by(|(well, _)| self.wells[*well].plate) {
                let (well, (first, second)) = wells[0];
                let headline = format!(
                    "{} repeats rows of plate {}, in {}",
                    self.file(*file).path.display(),
                    self.plates[plate].id,
                    counted(wells.len(), "well")
                );
                let fault = Error::failed(headline)
                    .detail(format!("rows {first} and {second} are the same cell of {}, for one", self.well_name(well)))
                    .detail("they would be counted twice; remove the repeated rows, or add --allow-repeated-ids if they are meant");
                faults.insert(plate, fault);
            }
        }
        faults
    }
}
