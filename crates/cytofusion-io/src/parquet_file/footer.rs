//! Opening Parquet files: decoding their footers, within the memory limit.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use cytofusion_core::storage::{self, Stamp};
use cytofusion_core::{Error, Result, Spool};
use itertools::Itertools;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::chunks::{ChunkIndex, ColumnChunk};
use super::prefetch::Remote;
use super::reader::{FOOTER_JSON_KEY, FileSchema, ParquetFile, damaged, decode};

/// The end of a file is read first, and holds the whole footer of a narrow one.
const FIRST_READ_BYTES: u64 = 64 << 10;

/// The footer of some 7,000 columns in 500 row groups.
const MAX_FOOTER_BYTES: u64 = 400_000_000;

/// While it is decoded, a footer takes about this many times its size in the file.
const GROWTH: u64 = 5;

/// Footers are decoded at the same time while they take less than this together.
const SHARED_BYTES: u64 = 256 << 20;

/// Opens the files of one screen. Files with the same columns share one description of them.
pub(crate) struct Footers {
    schemas: Mutex<Vec<Arc<FileSchema>>>,
    spool: Arc<Spool>,
    memory_limit: u64,
    /// The memory of the footers that are being decoded, and the signal that it has gone down.
    decoding: (Mutex<u64>, Condvar),
}

/// Opens one file, apart from any screen.
pub fn open_alone(path: &Path) -> Result<ParquetFile> {
    Footers::new(Arc::new(Spool::new(std::env::temp_dir())), u64::MAX).open(path)
}

impl Footers {
    pub fn new(spool: Arc<Spool>, memory_limit: u64) -> Self {
        Self { schemas: Mutex::default(), spool, memory_limit, decoding: Default::default() }
    }

    pub fn open(&self, path: &Path) -> Result<ParquetFile> {
        let storage = storage::of(path)?;
        let stamp = storage.stamp(path)?;
        let read_end = |bytes: u64| {
            let too_short = || damaged(path, ParquetError::EOF("it is shorter than its footer".into()));
            let range = stamp.bytes.checked_sub(bytes).ok_or_else(too_short)?..stamp.bytes;
            Ok(storage.read_ranges(path, vec![range], stamp)?.remove(0))
        };
        let end = read_end(stamp.bytes.clamp(FOOTER_SIZE as u64, FIRST_READ_BYTES))?;
        let bytes = FooterTail::try_from(&end[end.len() - FOOTER_SIZE..])
            .map_err(|error| damaged(path, error))?
            .metadata_length() as u64;
        let remedy = "write it again with fewer and larger row groups, or as several files";
        if bytes > MAX_FOOTER_BYTES && bytes < stamp.bytes {
            let cause = format!("its footer is over {} MB, the limit", MAX_FOOTER_BYTES / 1_000_000);
            return Err(Error::cannot_read(path, cause).detail(remedy));
        }
        let memory = GROWTH * if bytes < stamp.bytes { bytes } else { 0 };
        if memory > self.memory_limit {
            return Err(
                Error::needs_memory(format!("the footer of {}", path.display()), memory).detail(format!("or {remedy}"))
            );
        }

        let (taken, freed) = &self.decoding;
        let room = SHARED_BYTES.min(self.memory_limit / 2);
        let lock = || taken.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = |taken: &mut u64| *taken > 0 && *taken + memory > room;
        *freed.wait_while(lock(), is_full).unwrap_or_else(PoisonError::into_inner) += memory;
        let length = bytes as usize + FOOTER_SIZE;
        let end = if length <= end.len() { Ok(end.slice(end.len() - length..)) } else { read_end(length as u64) };
        let remote = storage.is_remote().then(|| Remote::new(storage.clone(), path));
        let file = end.and_then(|mut footer: Bytes| {
            footer.truncate(bytes as usize);
            self.describe(footer, path, remote, stamp)
        });
        *lock() -= memory;
        freed.notify_all();
        file
    }

    fn describe(&self, bytes: Bytes, path: &Path, remote: Option<Remote>, stamp: Stamp) -> Result<ParquetFile> {
        let is_small = (bytes.len() as u64) < FIRST_READ_BYTES;
        let statistics = if is_small { ParquetStatisticsPolicy::KeepAll } else { ParquetStatisticsPolicy::SkipAll };
        let (schema, row_group_rows, chunks, footer_json, fractional_columns) = decode(|| {
            let options = ParquetMetaDataOptions::new()
                .with_column_stats_policy(statistics)
                .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
                .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
            let footer = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))?;
            drop(bytes);
            let rows = footer.row_groups().iter().map(|row_group| usize::try_from(row_group.num_rows()));
            let rows: Vec<usize> = rows.collect::<Result<_, _>>()?;
            if rows.iter().try_fold(0, |total: usize, &rows| total.checked_add(rows)).is_none() {
                return Err(ParquetError::General("its footer counts too many rows".into()));
            }
            let mut entries = footer.file_metadata().key_value_metadata().into_iter().flatten();
            let footer_json = entries.find(|entry| entry.key == FOOTER_JSON_KEY).and_then(|entry| entry.value.clone());
            let schema = self.share(footer.file_metadata())?;
            Ok((schema, rows, chunks(&footer, stamp.bytes)?, footer_json, fractional_columns(&footer)))
        })
        .map_err(|error| damaged(path, error))?;
        Ok(ParquetFile {
            path: path.into(),
            stamp,
            schema,
            footer_json,
            fractional_columns,
            chunks: ChunkIndex::new(self.spool.clone(), &chunks, row_group_rows.len())?,
            row_group_rows,
            remote,
        })
    }

    fn share(&self, file: &FileMetaData) -> Result<Arc<FileSchema>, ParquetError> {
        let schema = file.schema_descr();
        let durations = durations(file);
        let root = schema.root_schema_ptr();
        let mut known = self.schemas.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(same) = known.iter().rev().find(|known| known.root == root && known.durations == durations) {
            return Ok(same.clone());
        }
        let mut fields = parquet_to_arrow_schema(schema, None)?.fields.to_vec();
        if fields.len() != root.get_fields().len() {
            return Err(ParquetError::General("a group of columns is empty".into()));
        }
        for (column, duration) in &durations {
            fields[*column] = Arc::new(Field::clone(&fields[*column]).with_data_type(duration.clone()));
        }
        let owners: Vec<usize> = (0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)).collect();
        let first_leaf = |field: usize| owners.partition_point(|&owner| owner < field);
        let leaves = (0..fields.len()).map(|field| first_leaf(field)..first_leaf(field + 1)).collect();
        let shared = Arc::new(FileSchema { fields: fields.into(), root, leaves, durations });
        known.push(shared.clone());
        Ok(shared)
    }
}

/// The columns that the writer's Arrow schema calls durations, with their types.
fn durations(file: &FileMetaData) -> Vec<(usize, DataType)> {
    let may_be_one = |column: &ColumnDescPtr| {
        column.physical_type() == PhysicalType::INT64 && column.converted_type() == ConvertedType::NONE
    };
    if !file.schema_descr().columns().iter().any(may_be_one) {
        return Vec::new();
    }
    // A schema that no longer fits its file is no reason to refuse the file.
    let Ok(written) = parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()) else {
        return Vec::new();
    };
    let types = written.fields.iter().map(|field| field.data_type().clone()).enumerate();
    types.filter(|(_, data_type)| matches!(data_type, DataType::Duration(_))).collect()
}

fn fractional_columns(footer: &ParquetMetaData) -> Vec<usize> {
    let has_fraction = |chunk: &ColumnChunkMetaData| {
        let ends = match chunk.statistics() {
            Some(Statistics::Float(own)) => [own.min_opt(), own.max_opt()].map(|end| end.copied().map(f64::from)),
            Some(Statistics::Double(own)) => [own.min_opt().copied(), own.max_opt().copied()],
            _ => return false,
        };
        ends.iter().flatten().any(|end| end.fract().abs() > 0.0)
    };
    let chunks = footer.row_groups().first().map_or(&[][..], |row_group| row_group.columns());
    let column_of = |leaf| footer.file_metadata().schema_descr().get_column_root_idx(leaf);
    chunks.iter().positions(has_fraction).map(column_of).collect()
}

fn chunks(footer: &ParquetMetaData, file_bytes: u64) -> Result<Vec<ColumnChunk>, ParquetError> {
    let leaves = 0..footer.file_metadata().schema_descr().num_columns();
    let columns = leaves.flat_map(|leaf| footer.row_groups().iter().map(move |row_group| row_group.column(leaf)));
    let chunk = |column: &ColumnChunkMetaData| {
        // Some versions of parquet-mr write an offset of 0 for a dictionary that is not there, or that starts the data.
        let dictionary = column.dictionary_page_offset().filter(|&offset| offset > 0);
        let start = u64::try_from(dictionary.unwrap_or(column.data_page_offset()))?;
        let bytes = u64::try_from(column.compressed_size())?;
        if start.saturating_add(bytes) > file_bytes {
            return Err(ParquetError::General("its footer describes data past its end".into()));
        }
        Ok(ColumnChunk { start, bytes, compression: column.compression(), has_dictionary: dictionary.is_some() })
    };
    columns.map(chunk).collect()
}
