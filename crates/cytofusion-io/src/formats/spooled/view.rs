//! Spooled tables side by side, as one table of cells.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt32Array, new_null_array};
use arrow::compute::{max, min, take};
use arrow::datatypes::{DataType, Field};
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Result, Spool};
use itertools::Itertools;
use rayon::prelude::*;

use super::chunks::ParsePlan;
use super::table::ParsedTable;
use crate::formats::context::FormatContext;
use crate::formats::layout::{JoinLayout, JoinedColumn};
use crate::parquet_file::BATCH_ROWS;
use crate::source::stats::ImportStats;
use crate::source::{CellSource, FooterMetadata, Held, RowBatches, Source, SourceInfo};

/// A table whose rows for one batch lie further apart than this is in another order than the cells.
const MAX_SPAN: usize = 8 * BATCH_ROWS;

#[derive(Debug)]
pub(crate) struct View {
    pub rows: usize,
    pub layout: Arc<JoinLayout>,
    members: Vec<JoinedTable>,
    constants: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct JoinedTable {
    pub table: Arc<ParsedTable>,
    /// The table's row for each cell, NULL for a cell that has none. `None` if the table's rows are the cells.
    pub rows: Option<UInt32Array>,
}

impl View {
    /// Sets the `members` side by side. The `constants`, which have one value throughout, become the first columns.
    pub fn new(
        rows: usize,
        constants: Vec<(String, String)>,
        members: Vec<JoinedTable>,
        columns: Vec<(String, JoinedColumn)>,
        context: &FormatContext,
    ) -> Self {
        let (names, constants): (Vec<String>, _) = constants.into_iter().unzip();
        let columns = names.into_iter().zip((0..).map(JoinedColumn::Constant)).chain(columns);
        let describe = |(name, origin): (String, JoinedColumn)| {
            let data_type = match origin {
                JoinedColumn::Constant(_) => DataType::Utf8,
                JoinedColumn::Column { member, column } => members[member].table.data_type(column),
            };
            (Field::new(name, data_type, true), origin)
        };
        let (fields, origins): (Vec<Field>, _) = columns.map(describe).unzip();
        Self { rows, layout: context.layouts.intern(JoinLayout { fields: fields.into(), origins }), members, constants }
    }

    /// The view as the source that `path` stands for.
    pub fn into_source(self, path: &Path, stats: ImportStats, footer: FooterMetadata) -> Source {
        // The tables of a database all have its stamp.
        let stamp = self.members.iter().map(|member| member.table.stamp).dedup().fold(Stamp::default(), Stamp::and);
        let is_whole = |origin: &JoinedColumn| matches!(*origin, JoinedColumn::Column { member, column } if self.members[member].table.has_only_whole_doubles(column));
        let whole_columns = Some(self.layout.origins.iter().positions(is_whole).collect());
        let info = SourceInfo {
            stamp,
            stats,
            row_group_rows: batch_row_groups(self.rows),
            footer,
            whole_columns,
            ..SourceInfo::default()
        };
        Source::new(path, self.layout.fields.clone(), info, self)
    }

    /// The blocks that lack some of `columns` for the cells of `row_groups`: each one's table, place and missing
    /// columns.
    fn unparsed(&self, columns: &[usize], row_groups: &[usize]) -> Vec<(&ParsedTable, usize, ParsePlan)> {
        let mut blocks = Vec::new();
        for (index, member) in self.members.iter().enumerate() {
            let own = columns.iter().filter_map(|&column| match self.layout.origins[column] {
                JoinedColumn::Column { member, column } if member == index => Some(column),
                _ => None,
            });
            let Some(plan) = member.table.unparsed(&own.sorted().dedup().collect_vec()) else { continue };
            let of_row_group =
                |&row_group: &usize| member.table.blocks_of(&member.span(batch_range(row_group, self.rows)));
            let places: BTreeSet<usize> = row_groups.iter().flat_map(of_row_group).collect();
            blocks.extend(places.into_iter().map(|block| (&*member.table, block, plan.clone())));
        }
        blocks
    }
}

impl CellSource for View {
    fn may_repeat(&self, column: usize) -> bool {
        match self.layout.origins[column] {
            JoinedColumn::Constant(_) => true,
            JoinedColumn::Column { member, column } => self.members[member].table.may_repeat(column),
        }
    }

    fn hold(&self, columns: &[usize], row_groups: &[usize], spool: &Arc<Spool>) -> Result<Held> {
        let blocks = self.unparsed(columns, row_groups).into_par_iter().with_max_len(1);
        let chunks = blocks.map(|(table, block, plan)| table.measurements(block, &plan, || spool.clone()));
        chunks.collect::<Result<Vec<_>>>().map(Held::from)
    }

    fn read(self: Arc<Self>, columns: &[usize], _: &[usize], row_groups: &[usize]) -> Result<RowBatches> {
        let wanted = columns.to_vec();
        let mut held = Vec::new();
        let mut columns = columns.iter().map(|&column| (self.layout.origins[column], None)).collect_vec();
        Ok(Box::new(Vec::from(row_groups).into_iter().map(move |row_group| {
            // The last batch's blocks are held until this one's are, since some are in both.
            let rows = batch_range(row_group, self.rows);
            let spool = OnceCell::new();
            let parse = |(table, block, plan): (&ParsedTable, usize, ParsePlan)| {
                table.measurements(block, &plan, || spool.get_or_init(|| table.new_spool()).clone())
            };
            let blocks: Vec<_> = self.unparsed(&wanted, &[row_group]).into_iter().map(parse).try_collect()?;
            drop(std::mem::replace(&mut held, blocks));
            let arrays = columns.iter_mut().map(|(origin, whole)| match *origin {
                JoinedColumn::Constant(index) => {
                    Ok(Arc::new(StringArray::new_repeated(&self.constants[index], rows.len())) as _)
                }
                JoinedColumn::Column { member, column } => self.members[member].read(column, rows.clone(), whole),
            });
            Ok((rows.len(), arrays.collect::<Result<_>>()?))
        })))
    }
}

impl JoinedTable {
    /// The rows of the table among which are those of `cells`.
    fn span(&self, cells: Range<usize>) -> Range<usize> {
        let Some(rows) = &self.rows else { return cells };
        let rows = rows.slice(cells.start, cells.len());
        match min(&rows).zip(max(&rows)) {
            None => 0..0,
            Some((first, last)) if (last - first) as usize > MAX_SPAN => 0..self.table.rows,
            Some((first, last)) => first as usize..last as usize + 1,
        }
    }

    /// Reads one column for some `cells`. `whole` keeps the column for later batches if its table is in another order
    /// than the cells.
    fn read(&self, column: usize, cells: Range<usize>, whole: &mut Option<ArrayRef>) -> Result<ArrayRef> {
        let Some(rows) = &self.rows else { return self.table.column(column, cells) };
        let rows = rows.slice(cells.start, cells.len());
        let Some((first, last)) = min(&rows).zip(max(&rows)) else {
            return Ok(new_null_array(&self.table.data_type(column), rows.len()));
        };
        if whole.is_none() && (last - first) as usize > MAX_SPAN {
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
