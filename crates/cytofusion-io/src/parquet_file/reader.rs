//! Reading a few columns of a wide Parquet file, many times over, from one decoding of its footer.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use bytes::Bytes;
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Error, Result, storage, without_panic};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use super::chunks::{ChunkIndex, ColumnChunk};
use super::page_source::PageSource;
use super::prefetch::{Prefetched, Remote};
use super::read_ahead::read_ahead;
use super::run_lengths::CodedChunk;
use crate::source::runs::CodedRows;

/// A slab is a set of small row groups that are decoded together. It has up to about this many rows.
const SLAB_ROWS: usize = 65_536;

/// A slab up to this size is fetched with one read for each chunk; a larger one, page by page.
const PREFETCH_BYTES: u64 = 8 << 20;

/// The most rows in a batch: few enough for one column of it to stay in the second-level cache.
pub(crate) const BATCH_ROWS: usize = 16_384;

/// The key under which `import` keeps its JSON in a footer. Files on users' disks have it, so it cannot change.
pub(super) const FOOTER_JSON_KEY: &str = "cytofusion";

/// A Parquet file on a disk or in a bucket, with what is kept of its footer.
#[derive(Debug)]
pub struct ParquetFile {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub row_group_rows: Vec<usize>,
    /// The JSON that `import` kept in the footer, if `import` wrote the file.
    pub(crate) footer_json: Option<String>,
    /// The columns whose least or greatest value in the first row group is not whole, if the footer is small.
    pub(crate) fractional_columns: Vec<usize>,
    pub(super) schema: Arc<FileSchema>,
    pub(super) chunks: ChunkIndex,
    /// The means of fetching from the file's bucket; `None` for a file on a disk.
    pub(super) remote: Option<Remote>,
}

#[derive(Debug)]
pub(crate) struct FileSchema {
    /// The columns, from the Parquet types alone, so that text is `Utf8` whichever library wrote it. Only durations,
    /// which Parquet keeps as plain integers, are known from the writer's Arrow schema.
    pub fields: Fields,
    pub(super) root: TypePtr,
    /// The leaf columns of each field.
    pub(super) leaves: Vec<Range<usize>>,
    pub(super) durations: Vec<(usize, DataType)>,
}

impl ParquetFile {
    pub fn fields(&self) -> &Fields {
        &self.schema.fields
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// Whether a column of numbers takes so little room in the first row group that it may have few values.
    pub(crate) fn is_compact(&self, column: usize) -> bool {
        /// Measurements take more than this share of their plain size, however they are compressed.
        const MAX_SHARE: f64 = 0.4;
        const PAGE_HEADER_BYTES: f64 = 200.0;
        /// Plain pages show nothing by their size, and are worth reading only in a file this narrow.
        const FEW_COLUMNS: usize = 64;
        let Some(row_group) = self.row_group_rows.iter().position(|&rows| rows > 0) else { return false };
        let plain_bytes = self.row_group_rows[row_group] as f64
            * self.fields()[column].data_type().primitive_width().map_or(8.0, |bytes| bytes.max(4) as f64);
        self.chunks_of(&[column], &[row_group]).iter().flatten().flatten().all(|chunk| {
            let is_plain = chunk.compression == Compression::UNCOMPRESSED && !chunk.has_dictionary;
            (chunk.bytes as f64) < MAX_SHARE * plain_bytes + PAGE_HEADER_BYTES
                || (is_plain && self.fields().len() <= FEW_COLUMNS)
        })
    }

    /// The ascending `columns` of one row group as one batch, with only the rows of `selection` if there is one.
    /// `None` if that leaves no rows. Text in the columns `as_codes` may come as a dictionary.
    pub fn read_row_group(
        self: &Arc<Self>,
        columns: &[usize],
        as_codes: &[usize],
        row_group: usize,
        selection: Option<RowSelection>,
    ) -> Result<Option<RecordBatch>> {
        let mut batches = self.batches(columns, as_codes, &[row_group])?;
        let rows = self.row_group_rows[row_group];
        batches.rows_left = rows;
        let batch_rows = selection.as_ref().map_or(rows, |rows| rows.row_count().max(1));
        let read = || Ok(batches.open_slab(0..1, batch_rows, selection)?.next().transpose()?);
        if rows == 0 { Ok(None) } else { decode(read).map_err(|error| damaged(&self.path, error)) }
    }

    /// The ascending `columns` of the file, in the given row groups.
    ///
    /// Batches end at the same rows whichever columns are read. Text in the columns `as_codes` may come as a
    /// dictionary.
    pub(crate) fn batches(
        self: &Arc<Self>,
        columns: &[usize],
        as_codes: &[usize],
        row_groups: &[usize],
    ) -> Result<ParquetBatches> {
        let open = || File::open(&self.path).map_err(|error| Error::cannot_open(&self.path, error));
        let file = self.remote.is_none().then(open).transpose()?;
        if file.is_some() && storage::stamp(&self.path)? != self.stamp {
            return Err(Error::changed(&self.path));
        }
        let fields = columns.iter().map(|&column| self.schema.root.get_fields()[column].clone()).collect();
        let root = Type::group_type_builder("cells").with_fields(fields).build();
        Ok(ParquetBatches {
            schema: Arc::new(SchemaDescriptor::new(Arc::new(root.map_err(|error| damaged(&self.path, error))?))),
            chunks: self.chunks_of(columns, row_groups)?,
            rows: row_groups.iter().map(|&row_group| self.row_group_rows[row_group]).collect(),
            fields: columns.iter().map(|&column| self.schema.fields[column].clone()).collect(),
            may_be_coded: columns.iter().map(|column| as_codes.contains(column)).collect(),
            parquet: self.clone(),
            file,
            next_row_group: 0,
            slab: None,
            rows_left: 0,
        })
    }

    /// For each of `row_groups`, the ascending `columns` as [`CodedRows`], if the file codes them so.
    pub(crate) fn coded(self: &Arc<Self>, columns: &[usize], row_groups: &[usize]) -> Result<Vec<Option<CodedRows>>> {
        let all = self.batches(columns, &[], row_groups)?;
        let is_flat = all.chunks.len() == columns.len();
        let of_row_group = |row_group: usize| {
            let rows = all.rows[row_group];
            let of_column = |(leaf, &column): (usize, &usize)| {
                let chunk = Some(all.chunks[leaf][row_group]).filter(|chunk| chunk.has_dictionary)?;
                let held = self
                    .remote
                    .as_ref()
                    .map(|remote| remote.fetch([&chunk].into_iter(), self.stamp))
                    .transpose()
                    .ok()?;
                let mut bytes = Vec::with_capacity(chunk.bytes as usize);
                all.fetch(chunk, held.as_ref(), &mut bytes).ok()?;
                CodedChunk::of(
                    bytes.into(),
                    &all.describe(leaf, chunk, 0).ok()?,
                    self.fields()[column].data_type(),
                    rows,
                )
            };
            let coded: Vec<CodedChunk> = columns.iter().enumerate().map(of_column).collect::<Option<_>>()?;
            CodedChunk::together(coded, rows.try_into().ok().filter(|&rows| rows > 0)?)
        };
        Ok((0..row_groups.len())
            .map(|row_group| without_panic(|| is_flat.then(|| of_row_group(row_group))?)?)
            .collect())
    }

    /// Fetches together what would otherwise take a request for each column and slab. Of a file that is not in a
    /// bucket, the system does so in the background.
    pub fn prefetch(&self, columns: &[usize], row_groups: &[usize]) -> Result<Prefetched> {
        let chunks = self.chunks_of(columns, row_groups)?;
        let Some(remote) = &self.remote else {
            read_ahead(&self.path, self.stamp.bytes, chunks.iter().flatten());
            return Ok(Prefetched::default());
        };
        remote.fetch(chunks.iter().flatten(), self.stamp)
    }

    /// The chunks to read, by leaf column and then by row group.
    fn chunks_of(&self, columns: &[usize], row_groups: &[usize]) -> Result<Vec<Vec<ColumnChunk>>> {
        let leaves = columns.iter().flat_map(|&column| self.schema.leaves[column].clone());
        leaves.map(|leaf| self.chunks.of_leaf(leaf, row_groups)).collect()
    }
}

pub(crate) struct ParquetBatches {
    parquet: Arc<ParquetFile>,
    /// The open file; `None` for a file in a bucket.
    file: Option<File>,
    schema: SchemaDescPtr,
    /// The chunks to read, by leaf column and then by row group.
    chunks: Vec<Vec<ColumnChunk>>,
    fields: Vec<Arc<Field>>,
    /// For each column, whether its text may come as a dictionary.
    may_be_coded: Vec<bool>,
    rows: Vec<usize>,
    next_row_group: usize,
    slab: Option<ParquetRecordBatchReader>,
    rows_left: usize,
}

impl ParquetBatches {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ParquetError> {
        while self.rows_left == 0 {
            let first = self.next_row_group;
            while self.next_row_group < self.rows.len() && self.rows_left < SLAB_ROWS {
                self.rows_left += self.rows[self.next_row_group];
                self.next_row_group += 1;
            }
            if first == self.rows.len() {
                return Ok(None);
            }
            self.slab = None;
            self.slab = Some(self.open_slab(first..self.next_row_group, BATCH_ROWS, None)?);
        }
        match self.slab.as_mut().and_then(Iterator::next).transpose()? {
            Some(batch) if batch.num_rows() == self.rows_left.min(BATCH_ROWS) => {
                self.rows_left -= batch.num_rows();
                Ok(Some(batch))
            }
            _ => Err(ParquetError::General("a column does not have the rows that the footer promises".into())),
        }
    }

    /// Gives durations their type, and leaves text as codes where the file has it so, which saves copying a string for
    /// every cell. A batch that spanned two dictionaries would have to be coded anew, so the slab must be one row
    /// group.
    fn with_types(
        &self,
        plain: ArrowReaderMetadata,
        row_groups: Range<usize>,
    ) -> Result<ArrowReaderMetadata, ParquetError> {
        let has_codes = row_groups.len() == 1 && self.may_be_coded.len() == self.chunks.len();
        let typed = |(column, field): (usize, &Arc<Field>)| {
            let is_coded =
                has_codes && self.may_be_coded[column] && self.chunks[column][row_groups.start].has_dictionary;
            match field.data_type() {
                DataType::Utf8 if is_coded => {
                    Arc::new(Field::new_dictionary(field.name(), DataType::Int32, DataType::Utf8, field.is_nullable()))
                }
                _ => field.clone(),
            }
        };
        let schema = Schema::new(self.fields.iter().enumerate().map(typed).collect::<Fields>());
        if schema.fields() == plain.schema().fields() {
            return Ok(plain);
        }
        ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new().with_schema(schema.into()))
    }

    /// Appends the bytes of `chunk`, from the disk or from what has been fetched from a bucket.
    fn fetch(
        &self,
        chunk: ColumnChunk,
        from_bucket: Option<&Prefetched>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), ParquetError> {
        let end = bytes.len() as u64 + chunk.bytes;
        if let Some(mut file) = self.file.as_ref() {
            file.seek(SeekFrom::Start(chunk.start))?;
            // Unlike `read_exact`, it needs no buffer of zeros first.
            file.take(chunk.bytes).read_to_end(bytes)?;
        } else if let Some(held) = from_bucket.and_then(|held| held.get(chunk.start, chunk.bytes)) {
            bytes.extend_from_slice(held);
        }
        (bytes.len() as u64 == end).then_some(()).ok_or_else(|| ParquetError::EOF("a column ends early".into()))
    }

    fn describe(&self, leaf: usize, chunk: ColumnChunk, start: u64) -> Result<ColumnChunkMetaData, ParquetError> {
        ColumnChunkMetaData::builder(self.schema.column(leaf))
            .set_compression(chunk.compression)
            .set_data_page_offset(start as i64)
            .set_total_compressed_size(chunk.bytes as i64)
            .build()
    }

    /// Describes just these chunks to the Parquet reader, whose set-up is then quick however wide the file is.
    fn open_slab(
        &mut self,
        row_groups: Range<usize>,
        batch_rows: usize,
        selection: Option<RowSelection>,
    ) -> Result<ParquetRecordBatchReader, ParquetError> {
        let chunks = self.chunks.iter().flat_map(|leaf| &leaf[row_groups.clone()]);
        let size: u64 = chunks.clone().map(|chunk| chunk.bytes).sum();
        let from_bucket = self.parquet.remote.as_ref().map(|remote| remote.fetch(chunks, self.parquet.stamp));
        let from_bucket = from_bucket.transpose().map_err(|error| ParquetError::External(error.into()))?;
        let is_sparse = selection.as_ref().is_some_and(|rows| rows.row_count() < self.rows_left / 8);
        let by_page =
            self.file.as_ref().filter(|_| size > if is_sparse { PREFETCH_BYTES / 16 } else { PREFETCH_BYTES });
        let mut fetched = Vec::with_capacity(if by_page.is_some() { 0 } else { size as usize });
        let mut described = Vec::with_capacity(row_groups.len());
        for row_group in row_groups.clone().filter(|&row_group| self.rows[row_group] > 0) {
            let mut columns = Vec::with_capacity(self.chunks.len());
            for (leaf, chunks) in self.chunks.iter().enumerate() {
                let mut start = chunks[row_group].start;
                if by_page.is_none() {
                    start = fetched.len() as u64;
                    self.fetch(chunks[row_group], from_bucket.as_ref(), &mut fetched)?;
                }
                columns.push(self.describe(leaf, chunks[row_group], start)?);
            }
            let builder = RowGroupMetaData::builder(self.schema.clone()).set_num_rows(self.rows[row_group] as i64);
            described.push(builder.set_column_metadata(columns).build()?);
        }

        let about_file = FileMetaData::new(1, self.rows_left as i64, None, None, self.schema.clone(), None);
        let metadata = Arc::new(ParquetMetaData::new(about_file, described));
        let metadata =
            self.with_types(ArrowReaderMetadata::try_new(metadata, ArrowReaderOptions::new())?, row_groups)?;
        match by_page {
            None => reader(Bytes::from(fetched), metadata, batch_rows, selection),
            Some(file) => {
                reader(PageSource::new(file.try_clone()?, self.parquet.stamp.bytes), metadata, batch_rows, selection)
            }
        }
    }
}

fn reader(
    chunks: impl ChunkReader + 'static,
    metadata: ArrowReaderMetadata,
    batch_rows: usize,
    selection: Option<RowSelection>,
) -> Result<ParquetRecordBatchReader, ParquetError> {
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks, metadata).with_batch_size(batch_rows);
    selection.into_iter().fold(builder, |builder, rows| builder.with_row_selection(rows)).build()
}

impl Iterator for ParquetBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        decode(|| self.next_batch()).map_err(|error| damaged(&self.parquet.path, error)).transpose()
    }
}

pub(super) fn decode<T>(work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, ParquetError> {
    without_panic(work).unwrap_or_else(|| Err(ParquetError::General("its data cannot be decoded".into())))
}

pub(super) fn damaged(path: &Path, cause: ParquetError) -> Error {
    if let ParquetError::External(cause) = &cause
        && let Some(own) = cause.downcast_ref::<Error>()
    {
        return own.clone();
    }
    Error::cannot_read(path, format!("it is cut short, damaged or not Parquet ({cause})"))
        .detail("if it is still being written, wait; otherwise copy or export it again")
        .with_source(cause)
}
