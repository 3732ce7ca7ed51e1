//! Parquet files whose row groups are encoded on any thread and appended in order.

use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use cytofusion_screen::{Error, Result};
use itertools::izip;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Type as PhysicalType};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use tempfile::TempPath;

use super::coded_column::CodedColumn;

pub(crate) struct Encoder {
    schema: SchemaRef,
    descriptor: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    columns: ArrowRowGroupWriterFactory,
}

/// Empty when there are no rows.
pub(crate) struct RowGroup(Vec<Chunk>);

enum Chunk {
    Arrow(ArrowColumnChunk),
    Coded(Bytes, ColumnCloseResult),
}

/// Holds its file open only while appending, since a unit may write hundreds at once.
pub(crate) struct PartWriter {
    path: TempPath,
    pending: SerializedFileWriter<Vec<u8>>,
}

impl Encoder {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        let descriptor =
            ArrowSchemaConverter::new().with_coerce_types(true).convert(&schema).map_err(Error::internal)?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_write_batch_size(1 << 16)
            .set_data_page_row_count_limit(1 << 17);
        for column in descriptor.columns().iter().filter(|column| column.physical_type() == PhysicalType::DOUBLE) {
            // Measurements neither repeat nor compress.
            properties = properties
                .set_column_dictionary_enabled(column.path().clone(), false)
                .set_column_compression(column.path().clone(), Compression::UNCOMPRESSED);
        }
        let (root, properties) = (descriptor.root_schema_ptr(), Arc::new(properties.build()));
        let any_file = SerializedFileWriter::new(Vec::new(), root, properties.clone()).map_err(Error::internal)?;
        Ok(Self { columns: ArrowRowGroupWriterFactory::new(&any_file, schema.clone()), schema, descriptor, properties })
    }

    /// Every column is flat, or a list of flat values.
    pub fn encode(&self, rows: &RecordBatch) -> Result<RowGroup> {
        if rows.num_rows() == 0 {
            return Ok(RowGroup(Vec::new()));
        }
        let writers = self.columns.create_column_writers(0).map_err(Error::internal)?;
        let columns = izip!(self.schema.fields(), rows.columns(), self.descriptor.columns(), writers);
        let chunks = columns.map(|(field, values, column, mut writer)| {
            if let Some(coded) = (!field.is_nullable()).then(|| CodedColumn::of(values)).flatten() {
                return coded.encode(column.clone()).map(|(bytes, closed)| Chunk::Coded(bytes, closed));
            }
            compute_leaves(field, values)?.iter().try_for_each(|leaf| writer.write(leaf))?;
            writer.close().map(Chunk::Arrow)
        });
        chunks.collect::<Result<_, ParquetError>>().map(RowGroup).map_err(Error::internal)
    }

    pub(super) fn create(&self, path: TempPath) -> Result<PartWriter> {
        Ok(PartWriter { path, pending: self.start()? })
    }

    pub(super) fn whole_file(rows: &RecordBatch) -> Result<Vec<u8>> {
        let encoder = Self::new(rows.schema())?;
        let mut file = encoder.start()?;
        encoder.encode(rows)?.append_to(&mut file)?;
        file.into_inner().map_err(Error::internal)
    }

    fn start(&self) -> Result<SerializedFileWriter<Vec<u8>>> {
        SerializedFileWriter::new(Vec::new(), self.descriptor.root_schema_ptr(), self.properties.clone())
            .map_err(Error::internal)
    }
}

impl RowGroup {
    fn append_to(self, file: &mut SerializedFileWriter<Vec<u8>>) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut row_group = file.next_row_group().map_err(Error::internal)?;
        let append = |chunk| match chunk {
            Chunk::Arrow(chunk) => chunk.append_to_row_group(&mut row_group),
            Chunk::Coded(bytes, closed) => row_group.append_column(&bytes, closed),
        };
        self.0.into_iter().try_for_each(append).map_err(Error::internal)?;
        row_group.close().map(drop).map_err(Error::internal)
    }
}

impl PartWriter {
    pub fn append(&mut self, row_group: RowGroup) -> Result<()> {
        row_group.append_to(&mut self.pending)?;
        self.drain()
    }

    pub(super) fn finish(mut self) -> Result<TempPath> {
        self.pending.finish().map_err(Error::internal)?;
        self.drain().map(|()| self.path)
    }

    fn drain(&mut self) -> Result<()> {
        let bytes = std::mem::take(self.pending.inner_mut());
        let file = OpenOptions::new().append(true).open(&self.path);
        file.and_then(|mut file| file.write_all(&bytes)).map_err(|error| Error::cannot_write(&self.path, error))
    }
}
