//! A Parquet column chunk made straight from dictionary codes.
//!
//! The Parquet writer hashes every value to find its code. The keys and counts of the long tables
//! have their codes already, and hashing them took longer than counting the cells.

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::datatypes::{DataType, Int32Type, Int64Type, UInt16Type};
use bytes::Bytes;
use itertools::Itertools;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

pub(super) struct CodedColumn {
    codes: Vec<u16>,
    entries: usize,
    /// The dictionary's entries, in Parquet's plain encoding.
    dictionary: Vec<u8>,
    statistics: Option<Statistics>,
    rows: usize,
    /// The repetition and definition levels of a column of lists, encoded.
    levels: Vec<u8>,
}

impl CodedColumn {
    /// Takes a dictionary of text, or integers small enough to be their own codes, or lists of such.
    /// `values` has no NULL.
    pub fn of(values: &ArrayRef) -> Option<Self> {
        match values.data_type() {
            DataType::Int32 => Self::of_integers(values.as_primitive::<Int32Type>().values(), i32::to_le_bytes),
            DataType::Int64 => Self::of_integers(values.as_primitive::<Int64Type>().values(), i64::to_le_bytes),
            DataType::List(item) if !item.is_nullable() => Self::of_lists(values.as_list()),
            _ => Self::of_texts(values),
        }
    }

    fn of_integers<T: Copy + Into<i64> + From<u16>, const N: usize>(
        values: &[T],
        plain: fn(T) -> [u8; N],
    ) -> Option<Self> {
        // An OR and a 16-bit maximum vectorise on any processor; a maximum of wide integers does not.
        u16::try_from(values.iter().fold(0, |bits, &value| bits | value.into())).ok()?;
        let codes: Vec<u16> = values.iter().map(|&value| value.into() as u16).collect();
        let largest = codes.iter().copied().reduce(u16::max)?;
        (usize::from(largest) < values.len()).then(|| Self {
            codes,
            entries: usize::from(largest) + 1,
            dictionary: (0..=largest).flat_map(|value| plain(value.into())).collect(),
            statistics: None,
            rows: values.len(),
            levels: Vec::new(),
        })
    }

    fn of_lists(lists: &ListArray) -> Option<Self> {
        if lists.offsets().lengths().any(|length| length == 0) {
            return None;
        }
        let first = lists.offsets()[0] as usize;
        let mut column = Self::of(&lists.values().slice(first, lists.offsets()[lists.len()] as usize - first))?;
        let is_defined = vec![1; column.codes.len()];
        let mut continues_list = is_defined.clone();
        lists.offsets()[..lists.len()].iter().for_each(|&start| continues_list[start as usize - first] = 0);
        for run in [continues_list, is_defined].map(|levels| bit_packed(&levels, 1)) {
            column.levels.extend((run.len() as u32).to_le_bytes());
            column.levels.extend(run);
        }
        Some(Self { rows: lists.len(), ..column })
    }

    fn of_texts(values: &ArrayRef) -> Option<Self> {
        let values = values.as_dictionary_opt::<UInt16Type>()?;
        let codes = values.keys().values();
        let texts = values.values().as_string_opt::<i32>()?;
        let mut is_used = vec![false; texts.len()];
        codes.iter().for_each(|&code| is_used[usize::from(code)] = true);
        // The least and greatest text let a reader pass over the row groups of other plates and features.
        let used = texts.iter().flatten().zip(is_used).filter(|(_, used)| *used).map(|(text, _)| text);
        let (least, greatest) = used.minmax().into_option()?;
        Some(Self {
            codes: codes.to_vec(),
            entries: texts.len(),
            dictionary: texts
                .iter()
                .flatten()
                .flat_map(|text| (text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()))
                .collect(),
            statistics: Some(Statistics::byte_array(Some(least.into()), Some(greatest.into()), None, Some(0), false)),
            rows: codes.len(),
            levels: Vec::new(),
        })
    }

    /// A dictionary page and a data page, for a column that is required.
    pub fn encode(self, column: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
        let width = self.entries.next_power_of_two().ilog2().max(1) as usize;
        let indices = [self.levels, vec![width as u8], bit_packed(&self.codes, width)].concat();
        let compress = |page: &[u8]| snap::raw::Encoder::new().compress_vec(page).map(Bytes::from);
        let dictionary = Page::DictionaryPage {
            buf: compress(&self.dictionary)?,
            num_values: self.entries as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let data = Page::DataPage {
            buf: compress(&indices)?,
            num_values: self.codes.len() as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };

        let mut chunk = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut chunk);
        let dictionary = pages.write_page(CompressedPage::new(dictionary, self.dictionary.len()))?;
        let data = pages.write_page(CompressedPage::new(data, indices.len()))?;
        let chunk = Bytes::from(chunk.into_inner()?);
        let mut metadata = ColumnChunkMetaData::builder(column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(self.codes.len() as i64)
            .set_dictionary_page_offset(Some(dictionary.offset as i64))
            .set_data_page_offset(data.offset as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size((dictionary.uncompressed_size + data.uncompressed_size) as i64);
        if let Some(statistics) = self.statistics {
            metadata = metadata.set_statistics(statistics);
        }
        let closed = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: self.rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((chunk, closed))
    }
}

/// One run of Parquet's hybrid encoding: its length in groups of eight codes as a varint, then the
/// codes in `width` bits each.
fn bit_packed(codes: &[u16], width: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(32 + codes.len() * width / 8);
    let mut header = codes.len().div_ceil(8) << 1 | 1;
    while header >= 0x80 {
        bytes.push(header as u8 | 0x80);
        header >>= 7;
    }
    bytes.push(header as u8);

    let (whole, rest) = codes.as_chunks::<8>();
    let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
    let half =
        |codes: &[u16]| u128::from(codes.iter().rev().fold(0, |bits: u64, &code| bits << width | u64::from(code)));
    for group in whole.iter().chain(Some(&last).filter(|_| !rest.is_empty())) {
        // Writing all sixteen bytes and dropping the spare ones is quicker than a copy of varying length.
        let end = bytes.len() + width;
        bytes.extend((half(&group[..4]) | half(&group[4..]) << (4 * width)).to_le_bytes());
        bytes.truncate(end);
    }
    bytes
}
