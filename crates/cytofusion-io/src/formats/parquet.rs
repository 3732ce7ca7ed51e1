//! Parquet files, which are read where they lie.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cytofusion_core::{Error, Result, storage};
use itertools::Itertools;
use parquet::arrow::arrow_reader::RowSelection;

use super::census::ObjectPolicy;
use super::context::FormatContext;
use super::format::{Export, Format};
use crate::parquet_file::{ParquetFile, Prefetched, open_alone};
use crate::source::runs::CodedRows;
use crate::source::stats::ImportStats;
use crate::source::{CellSource, RowBatches, Source, SourceInfo, SourceRows};

pub(crate) const PARQUET: Format = Format {
    name: "Parquet",
    extensions: &["parquet", "parq", "pq"],
    // Nothing else is read from a bucket.
    recognises: |path, start| start.starts_with(b"PAR1") || storage::is_url(path),
    find: |files, _, found| {
        files.into_iter().for_each(|file| found.add(file.argument, file.path, Ok(Box::new(ParquetExport))));
        Ok(())
    },
};

struct ParquetExport;

impl Export for ParquetExport {
    fn open(&self, path: &Path, _: &ObjectPolicy, context: &FormatContext) -> Result<Source> {
        source(context.footers.open(path)?)
    }

    fn is_parsed(&self) -> bool {
        false
    }
}

/// Opens one file as a source, apart from any screen.
pub(crate) fn open_parquet(path: &Path) -> Result<Source> {
    source(open_alone(path)?)
}

fn source(file: ParquetFile) -> Result<Source> {
    let footer = serde_json::from_str(file.footer_json.as_deref().unwrap_or("{}"));
    let info = SourceInfo {
        stamp: file.stamp,
        stats: ImportStats::new(PARQUET.name, file.row_group_rows.iter().sum::<usize>() as u64),
        is_remote: file.is_remote(),
        can_prefetch: true,
        row_group_rows: file.row_group_rows.clone(),
        footer: footer.map_err(|error| Error::cannot_read(&file.path, "its footer is damaged").caused_by(error))?,
        ..SourceInfo::default()
    };
    Ok(Source::new(&file.path.clone(), file.fields().clone(), info, file))
}

impl CellSource for ParquetFile {
    fn read(self: Arc<Self>, columns: &[usize], as_codes: &[usize], row_groups: &[usize]) -> Result<RowBatches> {
        let batches = self.batches(columns, as_codes, row_groups)?;
        Ok(Box::new(batches.map_ok(|batch| (batch.num_rows(), batch.into_parts().1))))
    }

    fn coded(self: Arc<Self>, columns: &[usize], row_groups: &[usize]) -> Result<Vec<Option<CodedRows>>> {
        ParquetFile::coded(&self, columns, row_groups)
    }

    fn read_rows(
        self: Arc<Self>,
        columns: &[usize],
        row_group: usize,
        rows: &[Range<usize>],
    ) -> Result<Option<SourceRows>> {
        let selection = RowSelection::from_consecutive_ranges(rows.iter().cloned(), self.row_group_rows[row_group]);
        let batch = self.read_row_group(columns, &[], row_group, Some(selection))?;
        Ok(batch.map(|batch| (batch.num_rows(), batch.into_parts().1)))
    }

    fn has_fractions(&self, column: usize) -> bool {
        self.fractional_columns.contains(&column)
    }

    fn may_repeat(&self, column: usize) -> bool {
        self.is_compact(column)
    }

    fn prefetch(&self, columns: &[usize], row_groups: &[usize]) -> Result<Prefetched> {
        ParquetFile::prefetch(self, columns, row_groups)
    }
}
