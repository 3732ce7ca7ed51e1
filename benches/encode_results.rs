//! Writes the keys and counts of a simulated plate with our encoder, and with the `parquet` crate's beside it.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray, UInt16Array};
use cytofusion_io::parquet_file::{Contents, Encoder, ParquetWriter};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WELLS: usize = 384;
const BINS: usize = 5;

/// A plate of 1,000 features, as 40 row groups of 25.
const FEATURES: usize = 25;
const ROW_GROUPS: usize = 40;

/// The columns of the table `bins` that are not floating point.
fn row_group() -> Result<RecordBatch, Box<dyn Error>> {
    let rows = 0..FEATURES * WELLS * BINS;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let keys = |prefix: &str, count: usize, run: usize| -> ArrayRef {
        let codes = UInt16Array::from_iter_values(rows.clone().map(|row| (row / run % count) as u16));
        let names = StringArray::from_iter_values((0..count).map(|number| format!("{prefix}{number:03}")));
        Arc::new(DictionaryArray::new(codes, Arc::new(names)))
    };
    Ok(RecordBatch::try_from_iter([
        ("plate", keys("P", 1, 1)),
        ("well", keys("", WELLS, BINS)),
        ("feature", keys("Nuclei_Texture_Contrast_DNA_", FEATURES, WELLS * BINS)),
        ("bin", Arc::new(Int32Array::from_iter_values(rows.clone().map(|row| (row % BINS) as i32 + 1)))),
        ("count", Arc::new(Int64Array::from_iter_values(rows.clone().map(|_| random.random_range(200..600))))),
    ])?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let rows = row_group()?;
    let encoder = Encoder::new(rows.schema(), Contents::Results)?;
    for (name, is_ours) in [("cytofusion", true), ("parquet", false)] {
        let mut least = Duration::MAX;
        let mut bytes = 0;
        for _ in 0..9 {
            let started = Instant::now();
            let mut writer = ParquetWriter::new(Vec::new(), name.as_ref(), &encoder)?;
            for _ in 0..ROW_GROUPS {
                match is_ours {
                    true => writer.append(encoder.encode(&rows)?)?,
                    // This hands every column to the crate's own column writers, with the same settings.
                    false => writer.write_all(&encoder, [Ok(rows.clone())].into_iter())?,
                }
            }
            writer.finish()?;
            (least, bytes) = (least.min(started.elapsed()), writer.out().len());
        }
        println!("{name}: {least:.1?}, {bytes} bytes");
    }
    Ok(())
}
