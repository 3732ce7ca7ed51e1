//! Which columns say where a cell is, and reading them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Int32Type;
use arrow::error::ArrowError;
use cytofusion_core::{Error, Result, Well, WellError};
use serde::{Deserialize, Serialize};

use crate::columns::{as_text, find_name, plain_name};

// The usual names of the key columns, as `plain_name` gives them, the likeliest first.
pub(crate) const PLATE_NAMES: &[&str] =
    &["plate", "platename", "platebarcode", "assayplatebarcode", "plateid", "barcode", "platenumber"];
pub(crate) const WELL_NAMES: &[&str] = &["well", "wellname", "wellposition", "welllabel", "wellid"];
const ROW_NAMES: &[&str] = &["wellrow", "row"];
const COLUMN_NAMES: &[&str] = &["wellcolumn", "wellcol", "column", "col"];
const TIME_POINT_NAMES: &[&str] = &["timepoint", "timepointid", "timeindex", "t"];

/// More wells than any screen has. Past this, the plate column holds something else.
pub(crate) const MAX_WELLS: usize = 5_000_000;

/// The user's word on which columns are the keys; `None` leaves one to be recognised by its name.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct KeyChoice {
    pub plate: Option<String>,
    pub well: Option<String>,
    /// `none` pools the time points.
    pub time_point: Option<String>,
}

/// The column with the likeliest of the `usual` plain names; of two, the one with the shorter name.
pub(crate) fn find_usual<'a>(names: impl Iterator<Item = &'a str>, usual: &[&str]) -> Option<usize> {
    let ranked = names.enumerate().filter_map(|(index, name)| {
        let plain = plain_name(name);
        Some((usual.iter().position(|usual| *usual == plain)?, name.len(), index))
    });
    ranked.min().map(|(.., index)| index)
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum WellColumns {
    Name(usize),
    RowAndColumn(usize, usize),
}

impl WellColumns {
    pub fn find<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let usual = |usual| find_usual(names.clone(), usual);
        usual(WELL_NAMES).map(Self::Name).or_else(|| Some(Self::RowAndColumn(usual(ROW_NAMES)?, usual(COLUMN_NAMES)?)))
    }

    pub fn columns(self) -> Vec<usize> {
        match self {
            Self::Name(name) => vec![name],
            Self::RowAndColumn(row, column) => vec![row, column],
        }
    }

    pub fn parse<'a>(self, value: impl Fn(usize) -> &'a str) -> Result<Well, WellError> {
        match self {
            Self::Name(name) => value(name).parse(),
            Self::RowAndColumn(row, column) => Well::from_row_and_column(value(row), value(column)),
        }
    }
}

/// Where one file keeps its keys.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct KeyColumns {
    pub plate: Option<usize>,
    /// The plate of every row, in place of a column.
    pub plate_from_path: Option<Arc<str>>,
    pub time_point: Option<usize>,
    pub well: Option<WellColumns>,
}

impl KeyColumns {
    /// Finds the keys among `names`: the file's columns, with an empty name for a column that holds nothing.
    pub fn find(names: &[&str], choice: &KeyChoice, file: &str) -> Result<Self> {
        let names = || names.iter().copied();
        let named = |flag: &str, name: &Option<String>| {
            let find = |name: &String| {
                find_name(names(), name).ok_or_else(|| Error::unknown_column(flag, name, file, names()))
            };
            name.as_ref().map(find).transpose()
        };
        let time_point = match &choice.time_point {
            Some(name) if name.eq_ignore_ascii_case("none") => None,
            name => named("--time-point", name)?.or_else(|| usual_time_point(names())),
        };
        Ok(Self {
            plate: named("--plate", &choice.plate)?.or_else(|| find_usual(names(), PLATE_NAMES)),
            plate_from_path: None,
            time_point,
            well: named("--well", &choice.well)?.map(WellColumns::Name).or_else(|| WellColumns::find(names())),
        })
    }

    pub fn columns(&self) -> Vec<usize> {
        let plate = self.plate.filter(|_| self.plate_from_path.is_none());
        plate.into_iter().chain(self.time_point).chain(self.well.into_iter().flat_map(WellColumns::columns)).collect()
    }
}

fn usual_time_point<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    // A bare `Time` is a clock reading; as CellProfiler metadata it is a step of the experiment.
    find_usual(names.clone(), TIME_POINT_NAMES)
        .or_else(|| names.position(|name| name.to_lowercase().ends_with("metadata_time")))
}

/// A well of a plate at a time point.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WellKey {
    pub barcode: Arc<str>,
    pub time_point: Option<Arc<str>>,
    /// `None` in a table that has no wells.
    pub well: Option<Well>,
}

/// Numbers the wells of one file in the order that they turn up.
pub(crate) struct KeyReader {
    columns: KeyColumns,
    pub keys: Vec<WellKey>,
    numbers: HashMap<WellKey, u32>,
    /// The wells' numbers by the key columns' values as they stand, so that each spelling is parsed once.
    spellings: HashMap<Vec<u8>, u32>,
}

impl KeyReader {
    pub fn new(columns: KeyColumns) -> Self {
        Self { columns, keys: Vec::new(), numbers: HashMap::new(), spellings: HashMap::new() }
    }

    /// The number of each row's well. `arrays` are those of [`KeyColumns::columns`].
    pub fn read(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<Vec<u32>, String> {
        let texts: Vec<KeyTexts> =
            arrays.iter().map(KeyTexts::of).collect::<Result<_, _>>().map_err(|error| error.to_string())?;
        let mut numbers: Vec<u32> = Vec::with_capacity(rows);
        let mut spelling = Vec::new();
        while numbers.len() < rows {
            let row = numbers.len();
            spelling.clear();
            for text in &texts {
                spelling.extend_from_slice(text.value(row).as_bytes());
                // A byte that UTF-8 never holds.
                spelling.push(0xFF);
            }
            let number = match self.spellings.get(&spelling) {
                Some(&number) => number,
                None => self.add(&spelling, &texts, row)?,
            };
            // The well changes soonest, and then the plate need not be compared further.
            let end = texts.iter().rev().fold(rows, |end, text| text.end_of_run(row, end));
            numbers.resize(end, number);
        }
        Ok(numbers)
    }

    fn add(&mut self, spelling: &[u8], texts: &[KeyTexts], row: usize) -> Result<u32, String> {
        let columns = self.columns.columns();
        let text =
            |column: usize| columns.iter().position(|&key| key == column).map_or("", |at| texts[at].value(row).trim());
        let barcode =
            self.columns.plate_from_path.clone().or_else(|| self.columns.plate.map(|column| text(column).into()));
        let key = WellKey {
            barcode: barcode
                .filter(|barcode| !barcode.is_empty())
                .ok_or("some of its cells have no plate\nfill the plate in, or name another column with --plate")?,
            time_point: self.columns.time_point.map(text).filter(|time| !time.is_empty()).map(Arc::from),
            well: (self.columns.well.map(|well| well.parse(text)).transpose())
                .map_err(|error| format!("{error}\ncorrect it, or name another column with --well"))?,
        };
        if self.spellings.len() >= MAX_WELLS {
            return Err(format!("it has over {MAX_WELLS} wells\ncheck --plate and --time-point"));
        }
        let number = *self.numbers.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() as u32 - 1
        });
        self.spellings.insert(spelling.to_vec(), number);
        Ok(number)
    }
}

/// A key column's values: a text for each row, or a code for each row and a text for each code.
struct KeyTexts {
    texts: StringArray,
    codes: Option<ScalarBuffer<i32>>,
}

impl KeyTexts {
    fn of(array: &ArrayRef) -> Result<Self, ArrowError> {
        Ok(match array.as_dictionary_opt::<Int32Type>().filter(|coded| coded.null_count() == 0) {
            Some(coded) => Self { texts: as_text(coded.values())?, codes: Some(coded.keys().values().clone()) },
            None => Self { texts: as_text(array)?, codes: None },
        })
    }

    fn value(&self, row: usize) -> &str {
        value(&self.texts, self.codes.as_ref().map_or(row, |codes| codes[row] as usize))
    }

    fn end_of_run(&self, row: usize, limit: usize) -> usize {
        let Some(codes) = &self.codes else { return end_of_run(&self.texts, row, limit) };
        codes[row..limit].iter().position(|&code| code != codes[row]).map_or(limit, |length| row + length)
    }
}

/// The first row after `row` that has another value, or else `limit`.
#[inline]
fn end_of_run(text: &StringArray, row: usize, limit: usize) -> usize {
    const STRIDE: usize = 32;
    let (first, offsets, bytes) = (value(text, row), text.value_offsets(), text.value_data());
    // Byte by byte, since a key is too short to be worth a call to `memcmp`.
    let is_same =
        |other: usize| value(text, other).len() == first.len() && value(text, other).bytes().eq(first.bytes());
    // Values of one length are all the same if their bytes repeat with that period.
    let all_same_from = |start: usize| {
        let (span, length) = (&bytes[offsets[start] as usize..offsets[start + STRIDE] as usize], first.len());
        offsets[start..=start + STRIDE]
            .windows(2)
            .fold(true, |all, ends| all & ((ends[1] - ends[0]) as usize == length))
            && span[length..] == span[..span.len() - length]
    };
    let mut end = row + 1;
    while end < limit && is_same(end) {
        end += if end + STRIDE <= limit && text.null_count() == 0 && all_same_from(end) { STRIDE } else { 1 };
    }
    end
}

#[inline]
fn value(text: &StringArray, row: usize) -> &str {
    if text.is_null(row) { "" } else { text.value(row) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_the_first_other_value() {
        for (length, other) in itertools::iproduct!(1..100, [&["A2"][..], &["A", "1A1"], &["A11"]]) {
            let values = std::iter::repeat_n("A1", length).chain(other.iter().copied()).chain(["A1"; 40]);
            let text = StringArray::from_iter_values(values);
            assert_eq!((end_of_run(&text, 0, text.len()), end_of_run(&text, 0, 50)), (length, length.min(50)));
        }
    }
}
