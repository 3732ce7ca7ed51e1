//! The `parquet` crate's reader gets back whatever [`Encoder`] wrote.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray, UInt16Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use cytofusion_io::parquet_file::{Contents, Encoder, ParquetWriter};
use itertools::Itertools;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The kinds of column that results have. Codes take every width, and some integers are too large to be codes.
fn random_rows(random: &mut ChaCha8Rng) -> RecordBatch {
    let count = *[1, 2, 7, 8, 9, 63, 513, 4000, 70_000].choose(random).unwrap();
    let limit = (1_i64 << random.random_range(0..=17)) + random.random_range(0..=1);
    let least = if random.random_bool(0.1) { -3 } else { 0 };
    let lengths = (0..count).map(|_| random.random_range(usize::from(least == 0)..6)).collect_vec();
    let mut integers = |count: usize| (0..count).map(|_| random.random_range(least..limit)).collect_vec();

    let entries = limit.min(65_536);
    let codes = UInt16Array::from_iter_values(integers(count).into_iter().map(|code| code.rem_euclid(entries) as u16));
    let texts =
        StringArray::from_iter_values((0..entries).map(|entry| "µ".repeat(entry as usize % 3) + &entry.to_string()));
    let items = Int32Array::from_iter_values(integers(lengths.iter().sum()).into_iter().map(|item| item as i32));
    let item = Arc::new(Field::new_list_field(DataType::Int32, false));
    let columns: [(&str, ArrayRef, bool); _] = [
        ("text", Arc::new(DictionaryArray::new(codes, Arc::new(texts))), false),
        ("wide", Arc::new(Int64Array::from(integers(count))), false),
        ("list", Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(lengths), Arc::new(items), None)), false),
        (
            "narrow",
            Arc::new(Int32Array::from_iter_values(integers(count).into_iter().map(|value| value as i32))),
            false,
        ),
        (
            "number",
            Arc::new(
                integers(count)
                    .into_iter()
                    .map(|value| (value % 5 > 0).then_some(value as f64))
                    .collect::<Float64Array>(),
            ),
            true,
        ),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

#[test]
fn random_tables_read_back_the_same() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for case in 0..120 {
        let rows = random_rows(&mut random);
        let encoder = Encoder::new(rows.schema(), Contents::Results).unwrap();
        let mut writer = ParquetWriter::new(Vec::new(), "rows".as_ref(), &encoder).unwrap();
        let cut = if case % 2 == 0 { 0 } else { random.random_range(0..=rows.num_rows()) };
        for row_group in [rows.slice(0, cut), rows.slice(cut, rows.num_rows() - cut)] {
            writer.append(encoder.encode(&row_group).unwrap()).unwrap();
        }
        writer.finish().unwrap();

        let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(std::mem::take(writer.out()))).unwrap();
        let schema = reader.schema().clone();
        let found = concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect_vec()).unwrap();
        for (field, (written, found)) in schema.fields().iter().zip(rows.columns().iter().zip(found.columns())) {
            assert!(cast(written, found.data_type()).unwrap() == found.clone(), "case {case}, {}", field.name());
        }
    }
}
