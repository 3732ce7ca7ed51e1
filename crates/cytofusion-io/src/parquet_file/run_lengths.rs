//! Reading dictionary-coded columns as the codes and runs that their pages hold.
//!
//! The Parquet reader gives a code for every row. A plate's keys are a few hundred runs, and decoding them row by row
//! took longer than most queries.

use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray, UInt32Array};
use arrow::compute::{TakeOptions, take};
use arrow::datatypes::DataType;
use bytes::{Buf, Bytes};
use itertools::Itertools;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::source::runs::{CodedRows, MIN_MEAN_LENGTH, Run};

/// A dictionary, and its codes.
pub(super) struct CodedChunk {
    values: ArrayRef,
    codes: RunsThenCodes,
}

/// A column's codes. They are kept as runs until the runs prove short, and then as a code for each row.
struct RunsThenCodes {
    runs: Vec<Run>,
    each: Option<Vec<u32>>,
    max_runs: usize,
}

impl RunsThenCodes {
    fn new(rows: usize) -> Self {
        Self { runs: Vec::new(), each: None, max_runs: rows / MIN_MEAN_LENGTH + 1 }
    }

    fn repeat(&mut self, run: Run) {
        match &mut self.each {
            Some(each) => each.resize(each.len() + run.length as usize, run.value),
            None => run.add_to(&mut self.runs),
        }
    }

    fn extend(&mut self, codes: &[u32]) {
        // A writer packs only a few codes between two long runs.
        if self.each.is_none() && (codes.len() > 256 || self.runs.len() > self.max_runs) {
            self.each = Some(Run::values(&std::mem::take(&mut self.runs)));
        }
        match &mut self.each {
            Some(each) => each.extend(codes),
            None => codes.iter().for_each(|&value| Run { value, length: 1 }.add_to(&mut self.runs)),
        }
    }
}

impl CodedChunk {
    /// Reads the dictionary and the codes of a column chunk; `None` unless every row has a code. Damage is left for the
    /// ordinary reader to report.
    pub fn of(chunk: Bytes, column: &ColumnChunkMetaData, data_type: &DataType, rows: usize) -> Option<Self> {
        let is_optional = column.column_descr().max_def_level() > 0;
        let mut values = None;
        let mut codes = RunsThenCodes::new(rows);
        let mut rows_left = rows;
        for page in SerializedPageReader::new(Arc::new(chunk), column, rows, None).ok()? {
            let page = page.ok()?;
            let mut bytes = &page.buffer()[..];
            let count = page.num_values() as usize;
            match &page {
                Page::DictionaryPage { .. } => {
                    values = Some(dictionary(bytes, count, data_type)?);
                    continue;
                }
                Page::DataPage { .. } if !is_optional => {}
                Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                    let length = bytes.try_get_u32_le().ok()?;
                    let mut levels = RunsThenCodes::new(count);
                    decode_hybrid(bytes.split_off(..length as usize)?, 1, count, &mut levels)?;
                    (levels.each.is_none() && levels.runs.iter().all(|level| level.value == 1)).then_some(())?;
                }
                Page::DataPageV2 { num_nulls: 0, rep_levels_byte_len: 0, def_levels_byte_len, .. } => {
                    bytes.split_off(..*def_levels_byte_len as usize)?;
                }
                _ => return None,
            }
            matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY).then_some(())?;
            let width = bytes.try_get_u8().ok().filter(|&width| width <= 32)?;
            rows_left = rows_left.checked_sub(count)?;
            decode_hybrid(bytes, width.into(), count, &mut codes)?;
        }
        Some(Self { values: values.filter(|_| rows_left == 0)?, codes })
    }

    /// The `rows` of some columns: once for each stretch in which none changes, if all have long runs.
    pub fn together(columns: Vec<Self>, rows: u32) -> Option<CodedRows> {
        if columns.iter().any(|column| column.codes.each.is_some()) {
            let columns = columns.into_iter().map(Self::into_dictionary).collect::<Option<_>>()?;
            return Some(CodedRows { rows: rows as usize, lengths: None, columns });
        }
        let ends = columns.iter().map(Self::ends).kmerge().chain([rows]).dedup().collect_vec();
        let values = |column: &Self| {
            let mut own = column.ends().zip(&column.codes.runs).peekable();
            let codes = ends.iter().filter_map(|&end| {
                own.next_if(|&(own_end, _)| own_end < end);
                own.peek().map(|(_, run)| run.value)
            });
            take(&column.values, &UInt32Array::from(codes.collect_vec()), Some(TakeOptions { check_bounds: true })).ok()
        };
        let lengths = [&0].into_iter().chain(&ends).zip(&ends).map(|(start, end)| end - start).collect();
        Some(CodedRows {
            rows: ends.len(),
            lengths: Some(lengths),
            columns: columns.iter().map(values).collect::<Option<_>>()?,
        })
    }

    fn into_dictionary(self) -> Option<ArrayRef> {
        let codes = self.codes.each.unwrap_or_else(|| Run::values(&self.codes.runs));
        let codes = Int32Array::from(codes.into_iter().map(|code| code as i32).collect_vec());
        Some(Arc::new(DictionaryArray::try_new(codes, self.values).ok()?))
    }

    fn ends(&self) -> impl Iterator<Item = u32> {
        self.codes.runs.iter().scan(0, |end, run| {
            *end += run.length;
            Some(*end)
        })
    }
}

/// A dictionary page, which is in Parquet's plain encoding.
fn dictionary(mut bytes: &[u8], count: usize, data_type: &DataType) -> Option<ArrayRef> {
    fn numbers<T, const N: usize>(bytes: &[u8], count: usize, of: fn([u8; N]) -> T) -> Option<Vec<T>> {
        Some(bytes.as_chunks().0.get(..count)?.iter().copied().map(of).collect())
    }
    Some(match data_type {
        DataType::Int32 => Arc::new(Int32Array::from(numbers(bytes, count, i32::from_le_bytes)?)),
        DataType::Int64 => Arc::new(Int64Array::from(numbers(bytes, count, i64::from_le_bytes)?)),
        DataType::Float64 => Arc::new(Float64Array::from(numbers(bytes, count, f64::from_le_bytes)?)),
        DataType::Utf8 => {
            let text = |_| {
                let length = bytes.try_get_u32_le().ok()?;
                str::from_utf8(bytes.split_off(..length as usize)?).ok()
            };
            Arc::new(StringArray::from((0..count).map(text).collect::<Option<Vec<_>>>()?))
        }
        _ => return None,
    })
}

/// Adds `count` values of `width` bits, in Parquet's hybrid of repeated and bit-packed runs.
fn decode_hybrid(mut bytes: &[u8], width: usize, mut count: usize, codes: &mut RunsThenCodes) -> Option<()> {
    while count > 0 {
        let header = bytes.split_off(..=bytes.iter().take(5).position(|&byte| byte < 0x80)?)?;
        let header = header.iter().rev().fold(0, |bits, &byte| bits << 7 | usize::from(byte & 0x7F));
        let is_packed = header & 1 == 1;
        let length = count.min(if is_packed { header / 2 * 8 } else { header / 2 });
        let data = bytes.split_off(..if is_packed { (length * width).div_ceil(8) } else { width.div_ceil(8) })?;
        if !is_packed || width == 0 {
            let value = data.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
            codes.repeat(Run { value, length: length as u32 });
        } else {
            codes.extend(&unpacked(data, width)[..length]);
        }
        count -= length;
    }
    Some(())
}

/// The values of `width` bits in `packed`, filled up to a multiple of eight. Eight of them take `width` bytes.
fn unpacked(packed: &[u8], width: usize) -> Vec<u32> {
    const WORD: usize = size_of::<u64>();
    const WINDOW: usize = 32 + WORD;
    let width = width.min(32);
    let padded = [packed, &[0; WINDOW]].concat();
    let mut values = vec![[0; 8]; packed.len().div_ceil(width)];
    for (eight, bytes) in values.iter_mut().zip(padded.array_windows::<WINDOW>().step_by(width)) {
        *eight = std::array::from_fn(|place| {
            let word = bytes[place * width / 8..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
            (word >> (place * width % 8) & ((1 << width) - 1)) as u32
        });
    }
    values.into_flattened()
}
