//! Finding cells of one plate that are in two files.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use cytofusion_core::{Error, ErrorKind, Result};
use itertools::Itertools;
use rayon::prelude::*;

use crate::columns::{Role, as_text};
use crate::screen::{Part, Screen};

/// Where cells have no numbers, this many features stand for a cell.
const FINGERPRINT_FEATURES: usize = 8;

/// The well and a hash of each cell of one plate in one file.
type Fingerprints = Vec<(u32, u64)>;

/// A well, and two files that hold the same cells of it.
type Repeat = (u32, usize, usize);

impl Screen {
    /// An error for each plate of which two files hold the same cells.
    pub fn cells_in_two_files(&self) -> impl Iterator<Item = Error> {
        self.overlapping_plates.iter().filter(|&&plate| !self.is_arriving(plate)).filter_map(|&plate| {
            let columns = self.identifying_columns().into_iter().map(|column| &self.catalog.columns[column].name);
            let question = ("repeats", self.version_of(plate), columns.collect_vec());
            // A file that cannot be read fails its own plate later, and not the whole screen here.
            self.cache.recall(question, || Ok(self.find_repeat(plate)?.is_some())).ok()?.then_some(())?;
            let (well, first, second) = self.find_repeat(plate).ok()??;
            let well = self.wells[well as usize].well.map_or(String::new(), |well| format!(" (well {well}, for one)"));
            let error = Error::usage(format!("two files hold the same cells of plate {}{well}", self.plates[plate].id))
                .detail(self.file(first).path.display())
                .detail(self.file(second).path.display())
                .detail("leave one out, or join them into one table; or use --plate-from path if they are different plates or days,")
                .detail("or --allow-repeated-ids if they are different cells that are numbered alike");
            Some(error)
        })
    }

    /// Whether each cell of `file` is in another file too, with the same measurements.
    pub(crate) fn is_redundant(&self, file: usize) -> Result<bool> {
        for plate in 0..self.plates.len() {
            let (own, others): (Vec<_>, Vec<_>) = self
                .fingerprints(plate, &self.identifying_columns())?
                .into_iter()
                .partition(|(other, _)| *other == file);
            let others: HashSet<(u32, u64)> = others.into_iter().flat_map(|(_, cells)| cells).collect();
            if !own.iter().flat_map(|(_, cells)| cells).all(|cell| others.contains(cell)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn is_arriving(&self, plate: usize) -> bool {
        self.plates[plate].fault.as_ref().is_some_and(|fault| fault.kind == ErrorKind::Waiting)
    }

    pub fn some_features(&self) -> impl Iterator<Item = usize> {
        self.catalog.columns.iter().positions(|column| column.role == Role::Feature).take(FINGERPRINT_FEATURES)
    }

    fn identifying_columns(&self) -> Vec<usize> {
        self.catalog.identifying_columns().into_iter().chain(self.some_features()).collect()
    }

    fn find_repeat(&self, plate: usize) -> Result<Option<Repeat>> {
        if self.catalog.has_object_numbers() {
            let files = self.fingerprints(plate, &self.catalog.identifying_columns())?;
            // Numbers that repeat within a file, for want of a site column, prove nothing.
            if files.iter().all(|(_, cells)| cells.iter().all_unique()) {
                return Ok(first_shared(files.into_iter().map(|(file, cells)| (file, cells.into_iter()))));
            }
        }
        // Two cells may measure the same by chance, but not all the cells of a well.
        let files = self.fingerprints(plate, &self.some_features().collect_vec())?;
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
