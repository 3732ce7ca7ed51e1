//! Encoding the columns of a Parquet file, on any thread.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use cytofusion_core::{Error, Result};
use itertools::Itertools;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, Type as PhysicalType};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};

use super::coded_column::CodedColumn;
use super::reader::FOOTER_JSON_KEY;

/// What a file holds, which decides how it is encoded.
pub enum Contents {
    /// A table of a results folder. Every column is flat, or a list of flat values.
    Results,
    /// Imported cells, with the names of the columns that are measured, and the JSON to keep in the footer.
    Cells { measurements: Vec<String>, footer_json: String },
    /// Any rows, for programs that we know nothing of.
    Other,
}

/// The schema and the settings of some files.
pub struct Encoder {
    schema: SchemaRef,
    pub(super) descriptor: SchemaDescriptor,
    pub(super) properties: Arc<WriterProperties>,
    factory: ArrowRowGroupWriterFactory,
    /// Whether keys and counts may go the quick way of [`CodedColumn`].
    uses_codes: bool,
}

/// Encoded rows, which are ready to be appended to a file. No rows make no chunks.
pub struct RowGroup(pub(super) Vec<EncodedChunk>);

/// One leaf column of a row group.
pub(crate) enum EncodedChunk {
    Arrow(ArrowColumnChunk),
    Coded(Bytes, ColumnCloseResult),
}

/// Takes the values of one column of one row group, batch by batch.
pub(crate) struct ColumnEncoder {
    field: FieldRef,
    leaves: Vec<ArrowColumnWriter>,
}

impl Encoder {
    pub fn new(schema: SchemaRef, contents: Contents) -> Result<Self> {
        let is_results = matches!(contents, Contents::Results);
        let descriptor =
            ArrowSchemaConverter::new().with_coerce_types(is_results).convert(&schema).map_err(unsupported)?;
        let mut properties = properties(&descriptor, contents);
        // Results hold dictionaries only to be written quickly, and readers should see plain text.
        if !is_results {
            add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
        }
        let properties = Arc::new(properties);
        let any_file = SerializedFileWriter::new(Vec::new(), descriptor.root_schema_ptr(), properties.clone());
        let factory = ArrowRowGroupWriterFactory::new(&any_file.map_err(unsupported)?, schema.clone());
        Ok(Self { schema, descriptor, properties, factory, uses_codes: is_results })
    }

    /// All the rows as one row group.
    pub fn encode(&self, rows: &RecordBatch) -> Result<RowGroup> {
        if rows.num_rows() == 0 {
            return Ok(RowGroup(Vec::new()));
        }
        let mut chunks = Vec::new();
        for (mut column, values) in self.columns()?.into_iter().zip(rows.columns()) {
            let may_be_coded = self.uses_codes && !column.field.is_nullable();
            if let Some(coded) = may_be_coded.then(|| CodedColumn::of(values)).flatten() {
                let (bytes, closed) = coded.encode(self.descriptor.column(chunks.len())).map_err(unsupported)?;
                chunks.push(EncodedChunk::Coded(bytes, closed));
            } else {
                column.push(values)?;
                chunks.extend(column.finish()?);
            }
        }
        Ok(RowGroup(chunks))
    }

    /// An encoder for one column of a new row group. It costs no more however wide the file is.
    pub(crate) fn column(&self, column: usize) -> Result<ColumnEncoder> {
        let field = self.schema.fields()[column].clone();
        let root = Type::group_type_builder("column")
            .with_fields(vec![self.descriptor.root_schema().get_fields()[column].clone()]);
        let alone = SerializedFileWriter::new(
            Vec::new(),
            Arc::new(root.build().map_err(unsupported)?),
            self.properties.clone(),
        );
        let factory =
            ArrowRowGroupWriterFactory::new(&alone.map_err(unsupported)?, Arc::new(Schema::new([field.clone()])));
        Ok(ColumnEncoder { field, leaves: factory.create_column_writers(0).map_err(unsupported)? })
    }

    /// An encoder for each column of a new row group.
    pub(super) fn columns(&self) -> Result<Vec<ColumnEncoder>> {
        let new = |field: &FieldRef| ColumnEncoder { field: field.clone(), leaves: Vec::new() };
        let mut columns = self.schema.fields().iter().map(new).collect_vec();
        for (leaf, writer) in self.factory.create_column_writers(0).map_err(unsupported)?.into_iter().enumerate() {
            columns[self.descriptor.get_column_root_idx(leaf)].leaves.push(writer);
        }
        Ok(columns)
    }
}

impl ColumnEncoder {
    pub fn push(&mut self, values: &ArrayRef) -> Result<()> {
        let leaves = compute_leaves(&self.field, values).map_err(unsupported)?;
        self.leaves.iter_mut().zip(leaves).try_for_each(|(writer, leaf)| writer.write(&leaf)).map_err(unsupported)
    }

    /// About how much memory the column holds.
    pub fn bytes(&self) -> usize {
        self.leaves.iter().map(ArrowColumnWriter::memory_size).sum()
    }

    pub fn finish(self) -> Result<Vec<EncodedChunk>> {
        self.leaves.into_iter().map(|writer| writer.close().map(EncodedChunk::Arrow).map_err(unsupported)).collect()
    }
}

fn properties(descriptor: &SchemaDescriptor, contents: Contents) -> WriterProperties {
    let usual = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let lean = usual.clone().set_statistics_enabled(EnabledStatistics::None).set_offset_index_disabled(true);
    // Measurements do not repeat, so a dictionary of them only costs time. The doubles of results do not compress.
    let builder = match contents {
        Contents::Other => {
            let is_float =
                |column: &&ColumnDescPtr| matches!(column.physical_type(), PhysicalType::FLOAT | PhysicalType::DOUBLE);
            let floats = descriptor.columns().iter().filter(is_float);
            floats.fold(usual, |builder, column| builder.set_column_dictionary_enabled(column.path().clone(), false))
        }
        Contents::Results => {
            let doubles = descriptor.columns().iter().filter(|column| column.physical_type() == PhysicalType::DOUBLE);
            doubles.fold(
                lean.set_write_batch_size(1 << 16).set_data_page_row_count_limit(1 << 17),
                |builder, column| {
                    builder
                        .set_column_dictionary_enabled(column.path().clone(), false)
                        .set_column_compression(column.path().clone(), Compression::UNCOMPRESSED)
                },
            )
        }
        Contents::Cells { measurements, footer_json } => {
            let with_json = lean.set_key_value_metadata(Some(vec![KeyValue::new(FOOTER_JSON_KEY.into(), footer_json)]));
            let without_dictionary = |builder: WriterPropertiesBuilder, name: String| {
                builder.set_column_dictionary_enabled(name.into(), false)
            };
            measurements.into_iter().fold(with_json.set_write_batch_size(1 << 14), without_dictionary)
        }
    };
    builder.build()
}

fn unsupported(error: ParquetError) -> Error {
    Error::failed("these rows cannot be written as Parquet")
        .caused_by(error)
        .detail("cast the column to a simpler type")
}
