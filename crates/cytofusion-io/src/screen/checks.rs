//! Noticing cells that are not what they seem, before they become replicates and hits.

use std::collections::BTreeMap;

use cytofusion_core::{Error, Result, Severity, Warning, counted, first_few};
use itertools::Itertools;

use super::Screen;
use super::file_index::FileIndex;
use crate::columns::Kind;
use crate::inputs::{CellChecks, Inputs};
use crate::keys::usual_time_point;

/// Each takes a reading of its plate, and after so many the fault is plain.
const MAX_PROBLEMS: usize = 10;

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

    /// An error for each column that says which experiment a cell is of, and differs within wells.
    fn divided_wells(&self, file_indexes: &[(usize, FileIndex)], inputs: &Inputs) -> Vec<Error> {
        let is_of_design = |&column: &usize| matches!(self.catalog.columns[column].kind, Kind::Design | Kind::TimeStep);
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
        dividers.unique_by(|(column, _)| *column).map(|(column, file)| self.divided_by(column, file)).collect()
    }

    fn divided_by(&self, column: usize, file: usize) -> Error {
        let (name, file) = (&self.catalog.columns[column].name, &self.files[file]);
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
