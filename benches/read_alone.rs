//! Decodes the measurements of some Parquet files, eight columns at a time, and does nothing with
//! them: the least that any analysis of those files costs.

use std::error::Error;
use std::fs::File;

use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let mut values = 0;
    for path in std::env::args_os().skip(1) {
        let footer = ArrowReaderMetadata::load(&File::open(&path)?, ArrowReaderOptions::new())?;
        let columns = footer.schema().fields().iter().positions(|field| field.data_type().is_floating()).collect_vec();
        let read = |columns: &[usize]| -> Result<usize> {
            let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(&path)?, footer.clone())
                .with_projection(ProjectionMask::roots(footer.parquet_schema(), columns.iter().copied()))
                .with_batch_size(16_384)
                .build()?;
            batches.map(|batch| Ok(batch?.num_rows() * columns.len())).sum()
        };
        values += columns.par_chunks(8).map(read).sum::<Result<usize>>()?;
    }
    println!("{values}");
    Ok(())
}
