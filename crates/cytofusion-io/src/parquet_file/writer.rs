//! Putting encoded row groups together as a Parquet file.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use arrow::array::RecordBatch;
use cytofusion_core::{Error, Result};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use rayon::prelude::*;

use super::encoder::{ColumnEncoder, EncodedChunk, Encoder, RowGroup};

/// [`ParquetWriter::write_all`] ends a row group at this size, or at this many rows.
const ROW_GROUP_BYTES: usize = 128 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;

/// One file, to which row groups are appended in order.
pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    /// What messages call the file.
    path: PathBuf,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, path: &Path, encoder: &Encoder) -> Result<Self> {
        let file = SerializedFileWriter::new(out, encoder.descriptor.root_schema_ptr(), encoder.properties.clone());
        Ok(Self { file: file.map_err(|error| Error::cannot_write(path, error))?, path: path.into() })
    }

    pub fn append(&mut self, RowGroup(chunks): RowGroup) -> Result<()> {
        if chunks.is_empty() {
            return Ok(());
        }
        let mut row_group = self.start_row_group()?;
        row_group.append(chunks).and_then(|()| row_group.finish())
    }

    /// Starts a row group that is too wide to hold, and so is handed over a few chunks at a time.
    pub(crate) fn start_row_group(&mut self) -> Result<RowGroupWriter<'_, W>> {
        let row_group = self.file.next_row_group().map_err(|error| Error::cannot_write(&self.path, error))?;
        Ok(RowGroupWriter { row_group, path: &self.path })
    }

    /// Appends a row group whose columns `make` gives one by one, by their places. A few are in memory at a time, on
    /// the threads of the current pool.
    pub fn append_columns(&mut self, encoder: &Encoder, make: impl Fn(usize) -> Result<ArrayRef> + Sync) -> Result<()> {
        let encode = |&place: &usize| {
            let mut column = encoder.column(place)?;
            column.push(&make(place)?).and_then(|()| column.finish())
        };
        let places = Vec::from_iter(0..encoder.descriptor.root_schema().get_fields().len());
        let mut row_group = self.start_row_group()?;
        for some in places.chunks(4 * rayon::current_num_threads()) {
            let encoded: Vec<_> = some.par_iter().map(encode).collect::<Result<_>>()?;
            encoded.into_iter().try_for_each(|chunks| row_group.append(chunks))?;
        }
        row_group.finish()
    }

    /// Encodes and appends a stream of batches of any size.
    pub fn write_all(&mut self, encoder: &Encoder, batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        let mut batches = batches.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)).peekable();
        while batches.peek().is_some() {
            let (mut columns, mut rows) = (encoder.columns()?, 0);
            while rows < ROW_GROUP_ROWS
                && columns.iter().map(ColumnEncoder::bytes).sum::<usize>() < ROW_GROUP_BYTES
                && let Some(batch) = batches.next().transpose()?
            {
                columns.iter_mut().zip(batch.columns()).try_for_each(|(column, values)| column.push(values))?;
                rows += batch.num_rows();
            }
            let mut row_group = self.start_row_group()?;
            columns.into_iter().try_for_each(|column| row_group.append(column.finish()?))?;
            row_group.finish()?;
        }
        Ok(())
    }

    /// Writes the footer, and flushes.
    pub fn finish(&mut self) -> Result<()> {
        self.file.finish().map(drop).map_err(|error| Error::cannot_write(&self.path, error))
    }

    /// The destination of the file's bytes. A caller may take bytes out of a buffer, but must add none.
    pub fn out(&mut self) -> &mut W {
        self.file.inner_mut()
    }
}

/// A row group that is being written.
pub(crate) struct RowGroupWriter<'a, W: Write + Send> {
    row_group: SerializedRowGroupWriter<'a, W>,
    path: &'a Path,
}

impl<W: Write + Send> RowGroupWriter<'_, W> {
    /// Takes the next chunks, in the order of the columns.
    pub fn append(&mut self, chunks: Vec<EncodedChunk>) -> Result<()> {
        let append = |chunk| match chunk {
            EncodedChunk::Arrow(chunk) => chunk.append_to_row_group(&mut self.row_group),
            EncodedChunk::Coded(bytes, closed) => self.row_group.append_column(&bytes, closed),
        };
        chunks.into_iter().try_for_each(append).map_err(|error| Error::cannot_write(self.path, error))
    }

    pub fn finish(self) -> Result<()> {
        self.row_group.close().map(drop).map_err(|error| Error::cannot_write(self.path, error))
    }
}
