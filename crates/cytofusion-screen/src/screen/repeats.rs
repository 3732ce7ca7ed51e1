//! Refusing two files that hold the same cells.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use rayon::prelude::*;

use super::survey::Survey;
use super::{Part, Screen};
use crate::columns::{identifies_cell, is_object_number};
use crate::{Error, Result, Role, as_text};

/// Where cells have no numbers, this many features stand for a cell.
const FINGERPRINT_FEATURES: usize = 8;

/// The well and a hash of each cell of one plate in one file.
type Fingerprints = Vec<(u32, u64)>;

/// A well, and two files that hold the same cells of it.
type Repeat = (u32, usize, usize);

impl Screen {
    /// Only plates with a well in more than one file are read for this.
    pub(super) fn refuse_repeated_cells(&self, surveys: &[(usize, Survey)]) -> Result<()> {
        let wells = surveys.iter().flat_map(|(_, survey)| &survey.keys).map(|key| self.well_numbers[key]);
        let plates: BTreeSet<usize> = wells.duplicates().map(|well| self.wells[well as usize].plate).collect();
        for plate in plates {
            // A file that cannot be read fails its own plate later, and not the whole screen here.
            let Ok(Some((well, first, second))) = self.find_repeat(plate) else { continue };
            let well = self.wells[well as usize].well.map_or(String::new(), |well| format!(" (well {well}, for one)"));
            return Err(Error::usage(format!(
                "two files hold the same cells of plate {}{well}",
                self.plates[plate].id
            ))
            .detail(self.file(first).path.display())
            .detail(self.file(second).path.display())
            .detail("leave one out; or use --plate-from path if they are different plates or days,")
            .detail("or --allow-repeated-ids if they are different cells that are numbered alike"));
        }
        Ok(())
    }

    fn find_repeat(&self, plate: usize) -> Result<Option<Repeat>> {
        if self.catalog.names().any(is_object_number) {
            let files = self.fingerprints(plate, &self.catalog.names().positions(identifies_cell).collect_vec())?;
            // Numbers that repeat within a file, for want of a site column, prove nothing.
            if files.iter().all(|(_, cells)| cells.iter().all_unique()) {
                return Ok(first_shared(files.into_iter().map(|(file, cells)| (file, cells.into_iter()))));
            }
        }
        // Two cells may measure the same by chance, but not all the cells of a well.
        let features = self.catalog.columns.iter().positions(|column| column.role == Role::Feature);
        let files = self.fingerprints(plate, &features.take(FINGERPRINT_FEATURES).collect_vec())?;
        let whole_wells = |cells: Fingerprints| {
            let wells = cells
                .into_iter()
                .into_grouping_map()
                .fold((0, 0), |(count, sum), _, hash| (count + 1, hash.wrapping_add(sum)));
            wells.into_iter().filter(|(_, (count, _))| *count > 1).map(|(well, (_, sum))| (well, sum)).sorted()
        };
        Ok(first_shared(files.into_iter().map(|(file, cells)| (file, whole_wells(cells)))))
    }

    fn fingerprints(&self, plate: usize, columns: &[usize]) -> Result<Vec<(usize, Fingerprints)>> {
        let of_part = |part: &Part| {
            let mut cells = Fingerprints::new();
            for batch in self.scan(part, columns)? {
                let batch = batch?;
                let texts: Vec<_> = (batch.columns.iter().map(|column| as_text(column)).try_collect())
                    .map_err(|error| Error::cannot_read(&self.file(part.file).path, error))?;
                let mut values = texts.iter().map(|text| text.iter()).collect_vec();
                for &well in &batch.wells {
                    let mut hasher = DefaultHasher::new();
                    values.iter_mut().for_each(|column| column.next().hash(&mut hasher));
                    if self.wells[well as usize].plate == plate {
                        cells.push((well, hasher.finish()));
                    }
                }
            }
            Ok((part.file, cells))
        };
        self.plates[plate].parts.par_iter().map(of_part).collect()
    }
}

fn first_shared(files: impl Iterator<Item = (usize, impl Iterator<Item = (u32, u64)>)>) -> Option<Repeat> {
    let mut seen = HashMap::new();
    let mut all = files.flat_map(|(file, fingerprints)| fingerprints.map(move |fingerprint| (file, fingerprint)));
    all.find_map(|(file, fingerprint)| Some((fingerprint.0, seen.insert(fingerprint, file)?, file)))
}
