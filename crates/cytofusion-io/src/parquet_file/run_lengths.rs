//! Reading dictionary-coded columns as the runs that their pages hold.
//!
//! The Parquet reader gives a code for every row. A plate's keys are a few hundred runs, and decoding them row by row
//! took longer than most queries.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int32Array, Int64Array, StringArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use bytes::{Buf, Bytes};
use itertools::Itertools;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::runs::{MIN_MEAN_LENGTH, Run};

/// A dictionary, and the runs of its codes.
pub(super) struct CodedRuns {
    values: ArrayRef,
    runs: Vec<Run>,
}

impl CodedRuns {
    /// `None` unless every row has a code, and the runs are long. Damage is left for the ordinary reader to report.
    pub fn of(chunk: Bytes, column: &ColumnChunkMetaData, data_type: &DataType, rows: usize) -> Option<Self> {
        let is_optional = column.column_descr().max_def_level() > 0;
        let (mut values, mut runs) = (None, Vec::new());
        for page in SerializedPageReader::new(Arc::new(chunk), column, rows, None).ok()? {
            let page = page.ok()?;
            let (mut bytes, count) = (&page.buffer()[..], page.num_values() as usize);
            match &page {
                Page::DictionaryPage { .. } => {
                    values = Some(dictionary(bytes, count, data_type)?);
                    continue;
                }
                Page::DataPage { .. } if !is_optional => {}
                Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                    let (length, mut levels) = (bytes.try_get_u32_le().ok()?, Vec::new());
                    decode_hybrid(bytes.split_off(..length as usize)?, 1, count, &mut levels)?;
                    levels.iter().all(|level| level.value == 1).then_some(())?;
                }
                Page::DataPageV2 { num_nulls: 0, rep_levels_byte_len: 0, def_levels_byte_len, .. } => {
                    bytes.split_off(..*def_levels_byte_len as usize)?;
                }
                _ => return None,
            }
            matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY).then_some(())?;
            let width = bytes.try_get_u8().ok().filter(|&width| width <= 32)?;
            decode_hybrid(bytes, width.into(), count, &mut runs)?;
            (runs.len() <= rows / MIN_MEAN_LENGTH + 1).then_some(())?;
        }
        let is_sound =
            |values: &ArrayRef| Run::rows(&runs) == rows && runs.iter().all(|run| (run.value as usize) < values.len());
        Some(Self { values: values.filter(is_sound)?, runs })
    }

    /// The lengths of the stretches in which none of `columns` changes, and each column's value in each stretch.
    pub fn together(columns: &[Self], rows: u32) -> Option<(Vec<u32>, Vec<ArrayRef>)> {
        let ends = columns.iter().map(Self::ends).kmerge().chain([rows]).dedup().collect_vec();
        let values = |column: &Self| {
            let mut own = column.ends().zip(&column.runs).peekable();
            let codes = ends.iter().filter_map(|&end| {
                own.next_if(|&(own_end, _)| own_end < end);
                own.peek().map(|(_, run)| run.value)
            });
            take(&column.values, &UInt32Array::from(codes.collect_vec()), None).ok()
        };
        let lengths = [&0].into_iter().chain(&ends).zip(&ends).map(|(start, end)| end - start).collect();
        Some((lengths, columns.iter().map(values).collect::<Option<_>>()?))
    }

    fn ends(&self) -> impl Iterator<Item = u32> {
        self.runs.iter().scan(0, |end, run| {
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
fn decode_hybrid(mut bytes: &[u8], width: usize, mut count: usize, runs: &mut Vec<Run>) -> Option<()> {
    let little_endian = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    while count > 0 {
        let header = bytes.split_off(..=bytes.iter().take(5).position(|&byte| byte < 0x80)?)?;
        let header = header.iter().rev().fold(0, |bits, &byte| bits << 7 | usize::from(byte & 0x7F));
        let is_packed = header & 1 == 1;
        let length = count.min(if is_packed { header / 2 * 8 } else { header / 2 });
        let data = bytes.split_off(..if is_packed { (length * width).div_ceil(8) } else { width.div_ceil(8) })?;
        if !is_packed || width == 0 {
            Run { value: little_endian(data) as u32, length: length as u32 }.add_to(runs);
        } else {
            for bit in (0..length * width).step_by(width) {
                let value = little_endian(&data[bit / 8..(bit + width).div_ceil(8)]) >> (bit % 8) & ((1 << width) - 1);
                Run { value: value as u32, length: 1 }.add_to(runs);
            }
        }
        count -= length;
    }
    Some(())
}
