//! Arrow and Feather files. Their batches can only be read whole, so each batch's columns are put one by one into the
//! spool, a temporary file.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow::compute::cast;
use arrow::datatypes::Fields;
use arrow::error::ArrowError;
use arrow::ipc::reader::{FileReader, StreamReader};
use arrow::ipc::writer::StreamWriter;
use cytofusion_core::{Error, Result, Spool, storage, without_panic};
use itertools::Itertools;

use super::census::ObjectPolicy;
use super::context::FormatContext;
use super::format::{Export, Format, FoundExports, FoundFile};
use super::memory::plain_fields;
use super::unread::refuse_unread_format;
use crate::parquet_file::BATCH_ROWS;
use crate::source::stats::ImportStats;
use crate::source::{CellSource, RowBatches, Source, SourceInfo};

/// The first bytes of an Arrow file. An Arrow stream lacks them.
const MAGIC: &[u8] = b"ARROW1";

pub(crate) const ARROW: Format = Format {
    name: "Arrow",
    extensions: &["feather", "arrow", "arrows", "ipc"],
    recognises: |_, start| start.starts_with(MAGIC),
    find,
};

/// Beside Parquet or SQLite in a folder, a Feather file is likely to be made from them.
fn find(files: Vec<FoundFile>, _: &FormatContext, found: &mut FoundExports) -> Result<()> {
    let (taken, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.is_named || !found.recognised.contains(&file.argument));
    found.pass_over(&others.into_iter().map(|file| file.path).collect_vec());
    taken.into_iter().for_each(|file| found.add(file.argument, file.path, Ok(Box::new(ArrowExport))));
    Ok(())
}

struct ArrowExport;

impl Export for ArrowExport {
    fn open(&self, path: &Path, _: &ObjectPolicy, context: &FormatContext) -> Result<Source> {
        open_arrow(path, context.spool.clone())
    }
}

#[derive(Debug)]
struct SpooledBatches {
    spool: Arc<Spool>,
    /// For each row group, its rows, and where each of its columns lies in the spool as an Arrow stream.
    row_groups: Vec<(usize, Vec<Range<u64>>)>,
}

pub(crate) fn open_arrow(path: &Path, spool: Arc<Spool>) -> Result<Source> {
    refuse_unread_format(path)?;
    let stamp = storage::stamp(path)?;
    let file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
    let damaged = |cause: String| {
        Error::cannot_read(path, format!("it is damaged, or not an Arrow file ({cause})"))
            .detail("if it is still being written, wait; otherwise copy or export it again")
    };
    let mut cells = SpooledBatches { spool, row_groups: Vec::new() };
    let read = || {
        let batches = batches(file).map_err(|error| damaged(error.to_string()))?;
        let fields = plain_fields(batches.schema().fields());
        for batch in batches {
            cells.append(&batch.map_err(|error| damaged(error.to_string()))?, &fields)?;
        }
        Ok(fields)
    };
    let fields = without_panic(read).unwrap_or_else(|| Err(damaged("it cannot be decoded".into())))?;
    let row_group_rows = cells.row_groups.iter().map(|(rows, _)| *rows).collect_vec();
    let stats = ImportStats::new(ARROW.name, row_group_rows.iter().sum::<usize>() as u64);
    Ok(Source::new(path, fields, SourceInfo { stamp, stats, row_group_rows, ..SourceInfo::default() }, cells))
}

fn batches(mut file: File) -> Result<Box<dyn RecordBatchReader>, ArrowError> {
    let mut start = [0; MAGIC.len()];
    file.read_exact(&mut start)?;
    file.rewind()?;
    Ok(match start.as_slice() {
        MAGIC => Box::new(FileReader::try_new(BufReader::new(file), None)?),
        _ => Box::new(StreamReader::try_new(BufReader::new(file), None)?),
    })
}

impl SpooledBatches {
    fn append(&mut self, batch: &RecordBatch, fields: &Fields) -> Result<()> {
        for first in (0..batch.num_rows()).step_by(BATCH_ROWS) {
            let piece = batch.slice(first, BATCH_ROWS.min(batch.num_rows() - first));
            let mut places = Vec::new();
            for (column, field) in piece.columns().iter().zip(fields) {
                let alone = RecordBatch::try_from_iter([("", cast(column, field.data_type())?)])?;
                let mut writer = StreamWriter::try_new(Vec::new(), alone.schema_ref())?;
                writer.write(&alone)?;
                let bytes = writer.into_inner()?;
                let start = self.spool.append(&bytes)?;
                places.push(start..start + bytes.len() as u64);
            }
            self.row_groups.push((piece.num_rows(), places));
        }
        Ok(())
    }

    fn column(&self, place: &Range<u64>) -> Result<ArrayRef> {
        let mut bytes = vec![0_u8; (place.end - place.start) as usize];
        self.spool.read(place.start, &mut bytes)?;
        let batch = StreamReader::try_new(bytes.as_slice(), None)?.next();
        Ok(batch.ok_or_else(|| Error::internal("a spooled column is empty"))??.column(0).clone())
    }
}

impl CellSource for SpooledBatches {
    fn read(self: Arc<Self>, columns: &[usize], _: &[usize], row_groups: &[usize]) -> Result<RowBatches> {
        let columns = columns.to_vec();
        let row_groups = row_groups.to_vec();
        Ok(Box::new(row_groups.into_iter().map(move |row_group| {
            let (rows, places) = &self.row_groups[row_group];
            Ok((*rows, columns.iter().map(|&column| self.column(&places[column])).try_collect()?))
        })))
    }
}
