//! Whether the cells of one file share their numbers, at the cost of a bit for each.

use std::collections::{BTreeSet, HashMap};

use arrow::array::ArrayRef;
use arrow::error::ArrowError;
use foldhash::fast::RandomState;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use crate::columns::{Kind, as_numbers, plain_name};
use crate::screen::reading::fields::FieldKey;
use crate::source::cell_file::CellFile;

/// A file with more fields than this is a whole plate, and does not list them.
const MAX_LISTED_FIELDS: usize = 256;

/// When so many sets of 64 numbers have been seen, they are forgotten, so that memory does not follow the file.
const MAX_SETS: usize = 1 << 19;

/// A text that more rows of a field share, on average, is not one cell's.
const MAX_ROWS_OF_A_TEXT: usize = 4;

/// What the numbers of a file's cells show.
#[derive(Serialize, Deserialize)]
pub(crate) struct CellNumbering {
    /// The wells, by their number in the file, in which two cells have the same site and number.
    pub wells_with_repeats: BTreeSet<u32>,
    /// By each well's number in the file, the highest number that a cell has there. Empty if the numbers are text.
    pub highest: Vec<u64>,
    /// Each field's well and key, if there are few.
    fields: Option<BTreeSet<(u32, u64)>>,
}

impl CellNumbering {
    pub fn fields_of(&self, well: u32) -> Option<impl Iterator<Item = u64>> {
        Some(self.fields.as_ref()?.range((well, 0)..=(well, u64::MAX)).map(|(_, key)| *key))
    }
}

pub(crate) struct NumberCheck {
    /// The column of the cells' numbers, then those that tell a well's sites apart.
    columns: Vec<usize>,
    /// By well, field and number divided by 64: a bit for each number that has been seen.
    seen: HashMap<(u32, FieldKey, u64), u64, RandomState>,
    found: CellNumbering,
    /// How many rows have had a text for a number, and how many of those were new.
    texts: usize,
    new_texts: usize,
}

impl NumberCheck {
    /// Starts the check of one file; `None` if the file does not number its cells.
    pub fn of(file: &CellFile) -> Option<Self> {
        let numbers = of_kinds(file, &[Kind::ObjectNumber]);
        let number = numbers.iter().find_or_first(|&&column| plain_name(file.name(column)) == "objectnumber")?;
        let found =
            CellNumbering { wells_with_repeats: BTreeSet::new(), highest: Vec::new(), fields: Some(BTreeSet::new()) };
        let columns = [vec![*number], site_columns(file)].concat();
        Some(Self { columns, seen: HashMap::default(), found, texts: 0, new_texts: 0 })
    }

    pub fn columns(&self) -> Vec<usize> {
        self.columns.clone()
    }

    /// Notes the numbers of some rows, which are in `wells`. `arrays` has their values of [`Self::columns`].
    pub fn observe(&mut self, wells: &[u32], arrays: &[ArrayRef]) -> Result<(), ArrowError> {
        let fields = FieldKey::of_rows(&arrays[1..], wells.len())?;
        let numbers = match arrays[0].data_type().is_numeric() {
            true => as_numbers(&arrays[0])?.into_iter().map(|number| number as i64 as u64).collect_vec(),
            false => FieldKey::of_rows(&arrays[..1], wells.len())?.into_iter().map(|key| key.0).collect(),
        };
        for (&well, &number) in wells.iter().zip(&numbers).filter(|_| arrays[0].data_type().is_numeric()) {
            let highest = &mut self.found.highest;
            let well = well as usize;
            highest.resize(highest.len().max(well + 1), 0);
            highest[well] = highest[well].max(number);
        }
        if self.seen.len() > MAX_SETS {
            self.seen.clear();
        }
        let sets = izip!(wells, fields, &numbers).map(|(&well, field, number)| (well, field, number / 64));
        let mut numbers = numbers.as_slice();
        for (length, set @ (well, field, _)) in sets.dedup_with_count() {
            let bits = numbers
                .split_off(..length)
                .unwrap_or_default()
                .iter()
                .fold(0_u64, |bits, number| bits | 1 << (number % 64));
            let seen = self.seen.entry(set).or_default();
            if *seen & bits != 0 || (bits.count_ones() as usize) < length {
                self.found.wells_with_repeats.insert(well);
            }
            if let Some(fields) = self.found.fields.as_mut().filter(|_| *seen == 0) {
                fields.insert((well, field.0));
                self.found.fields.take_if(|fields| fields.len() > MAX_LISTED_FIELDS);
            }
            if !arrays[0].data_type().is_numeric() {
                self.texts += length;
                self.new_texts += (bits & !*seen).count_ones() as usize;
            }
            *seen |= bits;
        }
        Ok(())
    }

    /// What the numbers showed; `None` if the column turned out to name images or classes, as ImageJ's `Label` does.
    pub fn finish(self) -> Option<CellNumbering> {
        (self.texts <= MAX_ROWS_OF_A_TEXT * self.new_texts).then_some(self.found)
    }
}

/// The columns that tell a well's sites apart. Images are numbered anew when a site is imaged again, so their
/// numbers count only where there is no column of sites.
pub(super) fn site_columns(file: &CellFile) -> Vec<usize> {
    let has_sites = !of_kinds(file, &[Kind::Site]).is_empty();
    of_kinds(file, &[Kind::Plane, if has_sites { Kind::Site } else { Kind::ImageNumber }])
}

/// The file's columns of some kinds, but for its keys and those that hold nothing or lists.
pub(super) fn of_kinds(file: &CellFile, kinds: &[Kind]) -> Vec<usize> {
    let keys = file.keys.columns();
    let is_usable = |column: &usize| {
        !keys.contains(column) && !file.data_type(*column).is_null() && !file.data_type(*column).is_nested()
    };
    file.kinds().iter().positions(|kind| kinds.contains(kind)).filter(is_usable).collect()
}
