//! Tables that are in memory already.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayData, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields};
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Error, Result, fingerprint};
use itertools::Itertools;
use twox_hash::XxHash64;

use super::census::ObjectPolicy;
use super::context::FormatContext;
use super::format::{Export, Stamps};
use crate::parquet_file::BATCH_ROWS;
use crate::source::stats::ImportStats;
use crate::source::{CellSource, FooterMetadata, RowBatches, Source, SourceInfo};

/// A field that has this key in its metadata describes its row, and is never taken for a feature.
const ANNOTATION_KEY: &str = "cytofusion:annotation";

/// Arrow batches, cut without a copy into pieces that each stand for a row group.
#[derive(Clone, Debug)]
pub(crate) struct MemoryTable {
    /// The columns, with text as `Utf8` as the readers of files give it.
    fields: Fields,
    row_groups: Vec<RecordBatch>,
    annotations: Vec<String>,
    version: u64,
}

impl MemoryTable {
    pub fn new(name: &str, batches: &[RecordBatch]) -> Result<Self> {
        let Ok(fields) = batches.iter().map(|batch| batch.schema_ref().fields()).all_equal_value() else {
            return Err(Error::usage(format!("the table {name} has no batches, or batches with different columns"))
                .detail("give it one or more batches with the same schema"));
        };
        let pieces = |batch: &RecordBatch| {
            let starts = (0..batch.num_rows()).step_by(BATCH_ROWS);
            starts.map(|start| batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start))).collect_vec()
        };
        let mut hasher = XxHash64::with_seed(fingerprint((name, fields)));
        batches.iter().flat_map(RecordBatch::columns).for_each(|column| hash(&column.to_data(), &mut hasher));
        let annotations = fields.iter().filter(|field| field.metadata().contains_key(ANNOTATION_KEY));
        Ok(Self {
            fields: plain_fields(fields),
            annotations: annotations.map(|field| field.name().clone()).collect(),
            row_groups: batches.iter().flat_map(pieces).collect(),
            version: hasher.finish(),
        })
    }

    pub fn into_source(self, path: &Path) -> Source {
        let row_group_rows = self.row_groups.iter().map(RecordBatch::num_rows).collect_vec();
        let stats = ImportStats::new("Arrow", row_group_rows.iter().sum::<usize>() as u64);
        // `import` removes an earlier file whose sources have the same names and stamps, so other rows need
        // another stamp.
        let stamp = Stamp { tag: Some(self.version), ..Stamp::default() };
        let footer = FooterMetadata { folder_columns: self.annotations.clone(), ..FooterMetadata::default() };
        let info = SourceInfo { stamp, stats, row_group_rows, footer, ..SourceInfo::default() };
        Source::new(path, self.fields.clone(), info, self)
    }
}

impl Export for MemoryTable {
    fn open(&self, path: &Path, _: &ObjectPolicy, _: &FormatContext) -> Result<Source> {
        Ok(self.clone().into_source(path))
    }

    fn stamps(&self, _: &Path) -> Result<Stamps> {
        Ok(Vec::new())
    }

    fn content_version(&self) -> u64 {
        self.version
    }

    fn is_parsed(&self) -> bool {
        false
    }
}

impl CellSource for MemoryTable {
    fn read(self: Arc<Self>, columns: &[usize], _: &[usize], row_groups: &[usize]) -> Result<RowBatches> {
        let columns = columns.to_vec();
        let row_groups = row_groups.to_vec();
        Ok(Box::new(row_groups.into_iter().map(move |row_group| {
            let rows = &self.row_groups[row_group];
            let plain = |&column: &usize| cast(rows.column(column), self.fields[column].data_type());
            Ok((rows.num_rows(), columns.iter().map(plain).try_collect()?))
        })))
    }
}

/// The fields with the types that the readers of other formats give.
pub(super) fn plain_fields(fields: &Fields) -> Fields {
    fields.iter().map(|field| Field::new(field.name(), plain_type(field.data_type()), true)).collect()
}

fn plain_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        other => other.clone(),
    }
}

/// Hashes an array as it lies in memory. Equal values may hash differently, which only costs a second reading.
fn hash(array: &ArrayData, hasher: &mut XxHash64) {
    (array.offset(), array.len(), array.nulls().map(|nulls| (nulls.offset(), nulls.validity()))).hash(hasher);
    array.buffers().iter().for_each(|buffer| buffer.as_slice().hash(hasher));
    array.child_data().iter().for_each(|child| hash(child, hasher));
}
