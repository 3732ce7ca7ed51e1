//! Putting encoded row groups together as a Parquet file.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use cytofusion_core::{Error, Result};
use parquet::file::writer::SerializedFileWriter;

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
        if chunks.is_empty() { Ok(()) } else { self.append_in_pieces(|append| append(chunks)) }
    }

    /// Appends a row group that is too wide to hold: `fill` hands over its chunks in order, a few at a time.
    pub(crate) fn append_in_pieces(
        &mut self,
        fill: impl FnOnce(&mut (dyn FnMut(Vec<EncodedChunk>) -> Result<()> + Send)) -> Result<()>,
    ) -> Result<()> {
        let cannot_write = |error| Error::cannot_write(&self.path, error);
        let mut row_group = self.file.next_row_group().map_err(cannot_write)?;
        let mut append = |chunk| match chunk {
            EncodedChunk::Arrow(chunk) => chunk.append_to_row_group(&mut row_group),
            EncodedChunk::Coded(bytes, closed) => row_group.append_column(&bytes, closed),
        };
        fill(&mut |chunks| chunks.into_iter().try_for_each(&mut append).map_err(cannot_write))?;
        row_group.close().map(drop).map_err(cannot_write)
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
            self.append_in_pieces(|append| columns.into_iter().try_for_each(|column| append(column.finish()?)))?;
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
