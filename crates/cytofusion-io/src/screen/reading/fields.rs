//! The fields of view of some plates: which images their cells came from.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::error::ArrowError;
use cytofusion_core::Result;
use itertools::Itertools;
use twox_hash::XxHash64;

use crate::columns::{as_numbers, as_text};
use crate::screen::{Part, Screen};

/// No well is imaged in more fields. A column with more values in one well numbers something else.
const MAX_FIELDS_IN_WELL: u32 = 2500;

/// Stands for no field, in a row that is not wanted.
pub(crate) const NO_FIELD: u32 = u32::MAX;

/// Tells a field from the others of its well.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldKey(pub(crate) u64);

impl FieldKey {
    /// The key of each of `rows` rows, from their values of [`Catalog::field_columns`](crate::Catalog::field_columns).
    pub fn of_rows(columns: &[ArrayRef], rows: usize) -> Result<Vec<Self>, ArrowError> {
        let mut keys = vec![Self::default(); rows];
        for column in columns {
            let mix = |Self(key): &mut Self, value: u64| {
                *key = (*key ^ *key >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ value
            };
            if column.data_type().is_numeric() {
                keys.iter_mut().zip(as_numbers(column)?).for_each(|(key, number)| mix(key, number.to_bits()));
                continue;
            }
            // The cells of a field mostly follow each other, so its name is hashed once.
            let texts = as_text(column)?;
            let mut keys = keys.iter_mut();
            for (rows, text) in texts.iter().dedup_with_count() {
                let hash = XxHash64::oneshot(0, text.unwrap_or("").as_bytes());
                keys.by_ref().take(rows).for_each(|key| mix(key, hash));
            }
        }
        Ok(keys)
    }

    /// The key as a number whose bits are all about equally random.
    pub(crate) fn mixed(self) -> u64 {
        XxHash64::oneshot(0, &self.0.to_le_bytes())
    }
}

/// A field that holds cells, though the screen's filter may drop them all.
#[derive(Clone, Debug)]
pub struct Field {
    /// An index into [`Screen::wells`].
    pub well: usize,
    pub key: FieldKey,
    /// The field's site, or else its image's number.
    pub name: Option<String>,
    /// The places of its kept cells in a [`WellOrder`](crate::WellOrder).
    pub cells: Range<usize>,
    /// The number of the field's cells, counting those that the filter drops.
    pub imaged_cells: u64,
}

/// The fields in the order in which they turn up, and each row's number among them.
pub(crate) struct FieldScan {
    pub fields: Vec<Field>,
    /// The field number of each row, by part and then by batch.
    pub rows: Vec<Vec<Vec<u32>>>,
}

impl FieldScan {
    /// Reads the fields of the wanted plates. Each field's `cells` starts at 0 until a `WellOrder` places it.
    pub fn of(screen: &Screen, parts: &[Part], is_wanted: &[bool], columns: &[usize]) -> Result<Self> {
        let mut scan = Self { fields: Vec::new(), rows: Vec::new() };
        let mut numbers = HashMap::new();
        let mut fields_in_well = vec![0; screen.wells.len()];
        for part in parts {
            let mut batches = Vec::new();
            for batch in screen.scan(part, columns)? {
                let batch = batch?;
                let keys = FieldKey::of_rows(&batch.columns, batch.wells.len())?;
                let mut rows = Vec::with_capacity(keys.len());
                let wells = batch.wells.iter().map(|&well| well as usize);
                for (length, (well, key)) in wells.zip(keys).dedup_with_count() {
                    let run = rows.len()..rows.len() + length;
                    if !is_wanted[screen.wells[well].plate] {
                        rows.resize(run.end, NO_FIELD);
                        continue;
                    }
                    let number = *numbers.entry((well, key)).or_insert(scan.fields.len());
                    if number == scan.fields.len() {
                        fields_in_well[well] += 1;
                        if fields_in_well[well] > MAX_FIELDS_IN_WELL {
                            return Self::of(screen, parts, is_wanted, &[]);
                        }
                        let name = first_value(&batch.columns, run.start)?;
                        scan.fields.push(Field { well, key, name, cells: 0..0, imaged_cells: 0 });
                    }
                    let field = &mut scan.fields[number];
                    field.imaged_cells += length as u64;
                    match &batch.kept {
                        None => rows.resize(run.end, number as u32),
                        Some(kept) => {
                            rows.extend(run.clone().map(|row| if kept.value(row) { number as u32 } else { NO_FIELD }))
                        }
                    }
                    field.cells.end += rows[run].iter().filter(|&&row| row != NO_FIELD).count();
                }
                batches.push(rows);
            }
            scan.rows.push(batches);
        }
        Ok(scan)
    }
}

fn first_value(columns: &[ArrayRef], row: usize) -> Result<Option<String>, ArrowError> {
    let column = columns.iter().find(|column| column.is_valid(row));
    column.map(|column| Ok(as_text(&column.slice(row, 1))?.value(0).to_owned())).transpose()
}
