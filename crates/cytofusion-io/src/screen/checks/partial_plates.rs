//! Telling that a plate is there only in part, when no earlier run shows what it should have.

use std::collections::HashSet;
use std::path::Path;

use cytofusion_core::{Error, Well, counted};
use itertools::Itertools;

use crate::columns::as_text;
use crate::keys::plate_in_path::mentions;
use crate::screen::{Faults, Part, Screen, UnreadableFile};

/// Fewer empty wells than this at a plate's end may well have lost their cells to a treatment.
const MIN_MISSING_AT_END: usize = 3;

/// If more than one in this many of the wells before the end are empty too, only chosen wells were imaged.
const WELLS_FOR_A_GAP: usize = 10;

/// Plates that are there only in part, and why each is taken to be.
#[derive(Default)]
pub struct PartialPlates {
    /// The plates whose files may lack cells that were measured.
    pub cut_short: Faults,
    /// The plates whose files are whole, and which were imaged only in part.
    pub part_imaged: Faults,
}

impl Screen {
    /// Finds the `plates` whose wells stop part of the way through the plate map, or that may have cells in one of the
    /// `unplaced` files. Only wells that are `expected` to have cells count.
    pub fn partial_plates(
        &self,
        plates: &[usize],
        unplaced: &[&UnreadableFile],
        expected: impl Fn(usize) -> bool,
    ) -> PartialPlates {
        let imaged: HashSet<Option<Well>> = (0..self.wells.len())
            .filter(|&well| self.wells[well].is_imaged())
            .map(|well| self.wells[well].well)
            .collect();
        // What none of several plates has was not meant to be imaged.
        let is_due = |&well: &usize| {
            self.wells[well].is_listed
                && expected(well)
                && (self.plates.len() == 1 || imaged.contains(&self.wells[well].well))
        };
        let mut found = PartialPlates::default();
        for &plate in plates {
            let due = self.plates[plate].wells.clone().filter(is_due).collect_vec();
            let has_gaps = !due.iter().all(|&well| self.wells[well].is_imaged());
            if let Some(file) = unplaced.iter().find(|file| self.may_have_cells_in(plate, &file.path, has_gaps)) {
                found.cut_short.insert(plate, file.fault_of(&self.plates[plate].id));
            } else if let Some(fault) = has_gaps.then(|| self.stops_early(plate, &due)).flatten() {
                let kind = if self.may_be_cut_short(plate) { &mut found.cut_short } else { &mut found.part_imaged };
                kind.insert(plate, fault);
            }
        }
        found
    }

    /// Whether the plate's files could lack their end and still be read. Half of a text file, of a database or of a
    /// plate's files reads as well as the whole; half a Parquet file does not. A table of wells cannot end within a
    /// well, so what it has is right.
    fn may_be_cut_short(&self, plate: usize) -> bool {
        let parts = &self.plates[plate].parts;
        let has_cells = self.wells.iter().any(|well| well.rows > 1);
        has_cells && (parts.len() > 1 || parts.iter().any(|part| self.file(part.file).info.whole_columns.is_some()))
    }

    /// A fault if the `due` wells have cells up to some point, along the rows or down the columns, and none after it.
    fn stops_early(&self, plate: usize, due: &[usize]) -> Option<Error> {
        let by_column =
            due.iter().copied().sorted_by_key(|&well| self.wells[well].well.map(Well::column)).collect_vec();
        let ending = |order: &[usize]| {
            let last = order.iter().rposition(|&well| self.wells[well].is_imaged())?;
            let (before, after) = order.split_at(last + 1);
            let gaps = before.iter().filter(|&&well| !self.wells[well].is_imaged()).count();
            let is_cut = after.len() >= MIN_MISSING_AT_END && WELLS_FOR_A_GAP * gaps <= before.len();
            (is_cut && !self.are_of_a_kind(after, before)).then(|| (after.len(), order[last]))
        };
        let (missing, last) = ending(due).max(ending(&by_column))?;
        let headline = format!("plate {} stops at well {}", self.plates[plate].id, self.wells[last].well?);
        let path = self.file(self.plates[plate].parts.last()?.file).path.display();
        let error = Error::failed(headline)
            .detail(format!("the plate map has {} after it, and {path} has no cells there", counted(missing, "well")))
            .detail("if the export was cut short, copy it again; if that is all that was imaged, add --accept-partial");
        Some(error)
    }

    /// Whether the plate map gives some `wells` one value that none of the `others` with cells has, such as `empty`.
    fn are_of_a_kind(&self, wells: &[usize], others: &[usize]) -> bool {
        let mut columns = self.well_columns.iter().filter(|column| column.is_from_platemap);
        columns.any(|column| {
            let text = |&well: &usize| as_text(&column.values.slice(well, 1)).ok()?.iter().next()?.map(String::from);
            let mut of_others = others.iter().filter(|&&well| self.wells[well].is_imaged()).map(text);
            wells.iter().map(text).all_equal_value().is_ok_and(|kind| !of_others.contains(&kind))
        })
    }

    /// Whether a file that cannot be read lies where the plate's own do, and is named no differently.
    fn may_have_cells_in(&self, plate: usize, unreadable: &Path, has_gaps: bool) -> bool {
        let own = &self.plates[plate];
        let is_in =
            |parts: &[Part], folder: &Path| parts.iter().any(|part| self.file(part.file).path.starts_with(folder));
        let Some(folder) = unreadable.ancestors().find(|folder| is_in(&own.parts, folder)) else { return false };
        let paths = || own.parts.iter().map(|part| &*self.file(part.file).path);
        let is_named_in = |path: &Path| {
            path.ancestors().take_while(|below| *below != folder).any(|below| mentions(below, &own.barcode))
        };
        if paths().all(is_named_in) && !is_named_in(unreadable) {
            return false;
        }
        let others = || self.plates.iter().filter(|other| other.id != own.id);
        if !others().any(|other| is_in(&other.parts, folder)) {
            return true;
        }
        // Among the files of many plates, one that has a whole file to itself is taken to need no other.
        let shares_a_file = others().flat_map(|other| &other.parts).any(|part| part.file == own.parts[0].file);
        let has_own_folder =
            paths().filter_map(|path| path.strip_prefix(folder).ok()?.parent()?.iter().next()).all_equal_value();
        has_own_folder.is_err() && (has_gaps || shares_a_file || own.parts.len() > 1)
    }
}
