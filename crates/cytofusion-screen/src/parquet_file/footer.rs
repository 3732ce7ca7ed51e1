use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use arrow::datatypes::Fields;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use super::chunks::{Chunk, ChunkIndex};
use super::{ANNEX_KEY, ParquetFile, Remote, damaged, decode};
use crate::bucket::Object;
use crate::source::Stamp;
use crate::spool::Spool;
use crate::{Error, Result};

/// Some 7,000 columns in 500 row groups.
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
    /// The memory of those being decoded, and the signal that it has gone down.
    decoding: (Mutex<u64>, Condvar),
}

#[derive(Debug)]
pub(crate) struct FileSchema {
    /// From the Parquet types alone, so that text is `Utf8` whichever library wrote it.
    pub fields: Fields,
    pub(super) root: TypePtr,
    /// The leaf columns of each field.
    pub(super) leaves: Vec<Range<usize>>,
}

impl Footers {
    pub fn new(spool: Arc<Spool>, memory_limit: Option<u64>) -> Self {
        let memory_limit = memory_limit.unwrap_or(u64::MAX);
        Self { schemas: Mutex::default(), spool, memory_limit, decoding: Default::default() }
    }

    pub fn open(&self, path: &Path) -> Result<ParquetFile> {
        let (object, stamp) = (Object::at(path)?, Stamp::of(path)?);
        let tail = read_before(FOOTER_SIZE as u64, 0, path, object.as_ref(), stamp)?;
        let bytes = FooterTail::try_from(&tail[..]).map_err(|error| damaged(path, error))?.metadata_length() as u64;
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

        let ((taken, freed), room) = (&self.decoding, SHARED_BYTES.min(self.memory_limit / 2));
        let lock = || taken.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = |taken: &mut u64| *taken > 0 && *taken + memory > room;
        *freed.wait_while(lock(), is_full).unwrap_or_else(PoisonError::into_inner) += memory;
        let footer = read_before(bytes, FOOTER_SIZE as u64, path, object.as_ref(), stamp);
        let file = footer.and_then(|footer| self.describe(footer, path, object, stamp));
        *lock() -= memory;
        freed.notify_all();
        file
    }

    fn describe(&self, bytes: Vec<u8>, path: &Path, object: Option<Object>, stamp: Stamp) -> Result<ParquetFile> {
        let (schema, row_group_rows, chunks, annex) = decode(|| {
            let options = ParquetMetaDataOptions::new()
                .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
                .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
                .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
            let footer = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))?;
            drop(bytes);
            let rows = footer.row_groups().iter().map(|row_group| usize::try_from(row_group.num_rows()));
            let rows: Vec<usize> = rows.collect::<Result<_, _>>()?;
            let mut notes = footer.file_metadata().key_value_metadata().into_iter().flatten();
            let annex = notes.find(|note| note.key == ANNEX_KEY).and_then(|note| note.value.as_deref());
            let annex =
                serde_json::from_str(annex.unwrap_or("{}")).map_err(|error| ParquetError::External(error.into()))?;
            Ok((self.share(footer.file_metadata().schema_descr())?, rows, chunks(&footer, stamp.bytes)?, annex))
        })
        .map_err(|error| damaged(path, error))?;
        Ok(ParquetFile {
            path: path.into(),
            stamp,
            schema,
            annex,
            chunks: ChunkIndex::new(self.spool.clone(), &chunks, row_group_rows.len())?,
            row_group_rows,
            remote: object.map(Remote::new),
        })
    }

    fn share(&self, schema: &SchemaDescriptor) -> Result<Arc<FileSchema>, ParquetError> {
        let root = schema.root_schema_ptr();
        let mut known = self.schemas.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(same) = known.iter().rev().find(|known| known.root == root) {
            return Ok(same.clone());
        }
        let fields = parquet_to_arrow_schema(schema, None)?.fields;
        if fields.len() != root.get_fields().len() {
            return Err(ParquetError::General("a group of columns is empty".into()));
        }
        let owners: Vec<usize> = (0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)).collect();
        let first_leaf = |field: usize| owners.partition_point(|&owner| owner < field);
        let leaves = (0..fields.len()).map(|field| first_leaf(field)..first_leaf(field + 1)).collect();
        let shared = Arc::new(FileSchema { fields, root, leaves });
        known.push(shared.clone());
        Ok(shared)
    }
}

/// The `bytes` of a file that come before its `last` ones.
fn read_before(bytes: u64, last: u64, path: &Path, object: Option<&Object>, stamp: Stamp) -> Result<Vec<u8>> {
    let too_short = || damaged(path, ParquetError::EOF("it is shorter than its footer".into()));
    let start = stamp.bytes.checked_sub(bytes + last).filter(|_| bytes > 0).ok_or_else(too_short)?;
    if let Some(object) = object {
        return Ok(object.read_ranges(std::iter::once(start..start + bytes).collect(), stamp)?.concat());
    }
    let mut file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
    let mut read = vec![0; bytes as usize];
    file.seek(SeekFrom::Start(start))
        .and_then(|_| file.read_exact(&mut read))
        .map_err(|error| damaged(path, error.into()))?;
    Ok(read)
}

fn chunks(footer: &ParquetMetaData, file_bytes: u64) -> Result<Vec<Chunk>, ParquetError> {
    let leaves = 0..footer.file_metadata().schema_descr().num_columns();
    let columns = leaves.flat_map(|leaf| footer.row_groups().iter().map(move |row_group| row_group.column(leaf)));
    columns
        .map(|column| match column.byte_range() {
            (start, bytes) if start + bytes <= file_bytes => Ok(Chunk {
                start,
                bytes,
                compression: column.compression(),
                has_dictionary: column.dictionary_page_offset().is_some(),
            }),
            _ => Err(ParquetError::General("its footer describes data past its end".into())),
        })
        .collect()
}
