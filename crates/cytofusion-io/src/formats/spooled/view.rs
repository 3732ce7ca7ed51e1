//! Spooled tables side by side, as one table of cells.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt32Array, new_null_array};
use arrow::compute::{max, min, take};
use arrow::datatypes::{DataType, Field};
use cytofusion_core::Result;
use cytofusion_core::storage::Stamp;
use itertools::Itertools;

use super::table::Table;
use crate::formats::layout::{Layout, Origin};
use crate::formats::opener::Opener;
use crate::import_stats::ImportStats;
use crate::parquet_file::BATCH_ROWS;
use crate::source::{CellSource, FooterMetadata, RowBatches, Source, SourceInfo};

#[derive(Debug)]
pub(crate) struct View {
    pub rows: usize,
    pub layout: Arc<Layout>,
    members: Vec<Member>,
    constants: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub table: Arc<Table>,
    /// The table's row for each cell, NULL for a cell that has none. `None` if the table's rows are the cells.
    pub rows: Option<UInt32Array>,
}

impl View {
    /// The columns that have one value throughout come first.
    pub fn new(
        rows: usize,
        constants: Vec<(String, String)>,
        members: Vec<Member>,
        columns: Vec<(String, Origin)>,
        opener: &Opener,
    ) -> Self {
        let (names, constants): (Vec<String>, _) = constants.into_iter().unzip();
        let columns = names.into_iter().zip((0..).map(Origin::Constant)).chain(columns);
        let describe = |(name, origin): (String, Origin)| {
            let data_type = match origin {
                Origin::Constant(_) => DataType::Utf8,
                Origin::Column { member, column } => members[member].table.data_type(column),
            };
            (Field::new(name, data_type, true), origin)
        };
        let (fields, origins): (Vec<Field>, _) = columns.map(describe).unzip();
        Self { rows, layout: opener.layouts.intern(Layout { fields: fields.into(), origins }), members, constants }
    }

    /// The view as the source that `path` stands for.
    pub fn into_source(self, path: &Path, stats: ImportStats, footer: FooterMetadata) -> Source {
        // The tables of a database all have its stamp.
        let stamp = self.members.iter().map(|member| member.table.stamp).dedup().fold(Stamp::default(), Stamp::and);
        let info = SourceInfo { stamp, stats, is_remote: false, row_group_rows: batch_row_groups(self.rows), footer };
        Source::new(path, self.layout.fields.clone(), info, self)
    }
}

impl CellSource for View {
    fn read(self: Arc<Self>, columns: &[usize], _: &[usize], row_groups: &[usize]) -> Result<RowBatches> {
        let batches = row_groups.iter().map(|&row_group| batch_range(row_group, self.rows)).collect_vec();
        let mut columns = columns.iter().map(|&column| (self.layout.origins[column], None)).collect_vec();
        Ok(Box::new(batches.into_iter().map(move |rows| {
            let arrays = columns.iter_mut().map(|(origin, whole)| match *origin {
                Origin::Constant(index) => {
                    Ok(Arc::new(StringArray::new_repeated(&self.constants[index], rows.len())) as _)
                }
                Origin::Column { member, column } => self.members[member].read(column, rows.clone(), whole),
            });
            Ok((rows.len(), arrays.collect::<Result<_>>()?))
        })))
    }
}

impl Member {
    /// `whole` keeps the column for later batches if its table is in another order than the cells.
    fn read(&self, column: usize, cells: Range<usize>, whole: &mut Option<ArrayRef>) -> Result<ArrayRef> {
        let Some(rows) = &self.rows else { return self.table.column(column, cells) };
        let rows = rows.slice(cells.start, cells.len());
        let Some((first, last)) = min(&rows).zip(max(&rows)) else {
            return Ok(new_null_array(&self.table.data_type(column), rows.len()));
        };
        if whole.is_none() && (last - first) as usize > 8 * BATCH_ROWS {
            *whole = Some(self.table.whole_column(column)?);
        }
        Ok(match whole {
            Some(whole) => take(whole, &rows, None)?,
            None => {
                let values = self.table.column(column, first as usize..last as usize + 1)?;
                take(&values, &rows.unary::<_, arrow::datatypes::UInt32Type>(|row| row.saturating_sub(first)), None)?
            }
        })
    }
}

/// The sizes of a view's row groups. A view has none of its own, so every batch stands for one.
fn batch_row_groups(rows: usize) -> Vec<usize> {
    (0..rows).step_by(BATCH_ROWS).map(|start| BATCH_ROWS.min(rows - start)).collect()
}

/// The rows of one of the [`batch_row_groups`].
fn batch_range(row_group: usize, rows: usize) -> Range<usize> {
    row_group * BATCH_ROWS..rows.min((row_group + 1) * BATCH_ROWS)
}
