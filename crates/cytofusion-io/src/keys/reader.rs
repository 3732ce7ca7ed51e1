//! Reading the plate, the time point and the well of each row.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Int32Type;
use arrow::error::ArrowError;
use cytofusion_core::{Well, WellError};
use cytofusion_stats::codes::Lookup;
use foldhash::fast::RandomState;
use serde::{Deserialize, Serialize};

use super::KeyColumns;
use super::well_in_name::wells_in;
use crate::columns::as_text;

/// More wells than any screen has. Past this, the plate column holds something else.
pub(crate) const MAX_WELLS: usize = 5_000_000;

/// What is wrong with some keys, and the remedy.
pub(crate) struct KeyFault {
    pub cause: String,
    /// The columns at fault, and the row, counted from 1 among those that were read.
    pub place: Option<(Vec<usize>, usize)>,
}

/// A well of a plate at a time point.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WellKey {
    pub barcode: Arc<str>,
    pub time_point: Option<Arc<str>>,
    /// `None` in a table that has no wells.
    pub well: Option<Well>,
}

pub(crate) type WellNumbers = HashMap<WellKey, u32, RandomState>;

/// Numbers the wells of one file in the order that they turn up.
pub(crate) struct KeyReader {
    columns: KeyColumns,
    pub keys: Vec<WellKey>,
    numbers: WellNumbers,
    /// The wells' numbers by the key columns' values as they stand, so that each spelling is parsed once.
    spellings: HashMap<Vec<u8>, u32, RandomState>,
    /// The rows before those that are read next, for messages.
    pub rows_read: usize,
}

impl KeyReader {
    pub fn new(columns: KeyColumns) -> Self {
        Self { columns, keys: Vec::new(), numbers: HashMap::default(), spellings: HashMap::default(), rows_read: 0 }
    }

    /// The number of each row's well. `arrays` are those of [`KeyColumns::columns`].
    pub fn read(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<Vec<u32>, KeyFault> {
        let texts: Vec<KeyTexts> = arrays
            .iter()
            .map(KeyTexts::of)
            .collect::<Result<_, _>>()
            .map_err(|error| KeyFault { cause: error.to_string(), place: None })?;
        let mut numbers: Vec<u32> = Vec::new();
        let mut spelling = Vec::new();
        if let Some(combined) = combined_codes(&texts, rows) {
            let number = |row: u32| self.number(&mut spelling, &texts, row as usize);
            numbers = Lookup::default().map(&combined, |examples| examples.into_iter().map(number).collect())?;
        }
        numbers.reserve(rows - numbers.len());
        while numbers.len() < rows {
            let row = numbers.len();
            let number = self.number(&mut spelling, &texts, row)?;
            // The well changes soonest, and then the plate need not be compared further.
            let end = texts.iter().rev().fold(rows, |end, text| text.end_of_run(row, end));
            numbers.resize(end, number);
        }
        self.rows_read += rows;
        Ok(numbers)
    }

    #[inline]
    fn number(&mut self, spelling: &mut Vec<u8>, texts: &[KeyTexts], row: usize) -> Result<u32, KeyFault> {
        spelling.clear();
        for text in texts {
            spelling.extend_from_slice(text.value(row).as_bytes());
            // A byte that UTF-8 never holds.
            spelling.push(0xFF);
        }
        match self.spellings.get(spelling) {
            Some(&number) => Ok(number),
            None => self.add(spelling, texts, row),
        }
    }

    fn add(&mut self, spelling: &[u8], texts: &[KeyTexts], row: usize) -> Result<u32, KeyFault> {
        let columns = self.columns.columns();
        let text =
            |column: usize| columns.iter().position(|&key| key == column).map_or("", |at| texts[at].value(row).trim());
        let fault =
            |columns: Vec<usize>, cause: String| KeyFault { cause, place: Some((columns, self.rows_read + row + 1)) };
        let no_plate = || {
            fault(
                self.columns.plate.clone(),
                "some of its cells have no plate\nfill the plate in, or name another column with --plate".into(),
            )
        };
        let well = self.columns.well.map(|well| {
            well.parse(text).map_err(|error| {
                let has_a_well_in_it = wells_in(&[text(well.columns()[0])])[0].is_ok();
                let remedy = match error {
                    WellError::Spelling(_) if has_a_well_in_it => {
                        "to take the well from within it, name that column with --well-from"
                    }
                    _ => "correct it, or name another column with --well",
                };
                fault(well.columns(), format!("{error}\n{remedy}"))
            })
        });
        // The wells of a plate share its name.
        let barcode = self.columns.barcode(text).ok_or_else(no_plate)?;
        let barcode =
            self.keys.last().filter(|last| last.barcode == barcode).map_or(barcode, |last| last.barcode.clone());
        let key = WellKey {
            barcode,
            time_point: self.columns.time_point.map(text).filter(|time| !time.is_empty()).map(Arc::from),
            well: well.transpose()?,
        };
        if self.spellings.len() >= MAX_WELLS {
            return Err(KeyFault {
                cause: format!("it has over {MAX_WELLS} wells\ncheck --plate and --time-point"),
                place: None,
            });
        }
        let number = *self.numbers.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() as u32 - 1
        });
        self.spellings.insert(spelling.to_vec(), number);
        Ok(number)
    }
}

/// One code for all the keys of each row. `None` unless they are coded, and few.
fn combined_codes(texts: &[KeyTexts], rows: usize) -> Option<Vec<u32>> {
    let mut combined = vec![0_u32; rows];
    let mut kinds = 1_usize;
    for text in texts.iter().filter(|text| rows > 0 && text.texts.len() > 1) {
        match &text.codes {
            Some(codes) => {
                kinds = kinds.checked_mul(text.texts.len()).filter(|&kinds| kinds <= 4 * rows)?;
                combined
                    .iter_mut()
                    .zip(codes)
                    .for_each(|(all, &own)| *all = all.wrapping_mul(text.texts.len() as u32).wrapping_add(own as u32));
            }
            None => (text.end_of_run(0, rows) == rows).then_some(())?,
        }
    }
    Some(combined)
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
    let first = value(text, row);
    let offsets = text.value_offsets();
    let bytes = text.value_data();
    // Byte by byte, since a key is too short to be worth a call to `memcmp`.
    let is_same =
        |other: usize| value(text, other).len() == first.len() && value(text, other).bytes().eq(first.bytes());
    // Values of one length are all the same if their bytes repeat with that period.
    let all_same_from = |start: usize| {
        let span = &bytes[offsets[start] as usize..offsets[start + STRIDE] as usize];
        let length = first.len();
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
