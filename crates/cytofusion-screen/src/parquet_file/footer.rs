use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::Fields;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use super::chunks::{Chunk, ChunkIndex};
use super::{ANNEX_KEY, ParquetFile, damaged, decode};
use crate::source::Stamp;
use crate::spool::Spool;
use crate::{Error, Result};

/// Opens the files of one screen. Files with the same columns share one description of them.
pub(crate) struct Footers {
    schemas: Mutex<Vec<Arc<FileSchema>>>,
    spool: Arc<Spool>,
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
    pub fn new(spool: Arc<Spool>) -> Self {
        Self { schemas: Mutex::default(), spool }
    }

    pub fn open(&self, path: &Path) -> Result<ParquetFile> {
        let file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
        let stamp = Stamp::of(path)?;
        let (schema, row_group_rows, chunks, annex) = decode(|| {
            let options = ParquetMetaDataOptions::new()
                .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
                .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
                .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
            let footer = ParquetMetaDataReader::new().with_metadata_options(Some(options)).parse_and_finish(&file)?;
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

fn chunks(footer: &ParquetMetaData, file_bytes: u64) -> Result<Vec<Chunk>, ParquetError> {
    let leaves = 0..footer.file_metadata().schema_descr().num_columns();
    let columns = leaves.flat_map(|leaf| footer.row_groups().iter().map(move |row_group| row_group.column(leaf)));
    columns
        .map(|column| match column.byte_range() {
            (start, bytes) if start + bytes <= file_bytes => {
                Ok(Chunk { start, bytes, compression: column.compression() })
            }
            _ => Err(ParquetError::General("its footer describes data past its end".into())),
        })
        .collect()
}
