//! Spooled tables side by side, as one table of cells.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt32Array, new_null_array};
use arrow::compute::{max, min, take};
use arrow::datatypes::{DataType, Field, Fields};
use itertools::Itertools;

use super::header::SavedTable;
use super::table::Table;
use super::{Account, Annex, BATCH_ROWS, Opener, Rows, Source, Stamp};
use crate::Result;

#[derive(Debug)]
pub(super) struct View {
    pub rows: usize,
    pub layout: Arc<Layout>,
    members: Vec<Member>,
    constants: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Member {
    pub table: Arc<Table>,
    /// The table's row for each cell, NULL for a cell that has none. `None` if they are the same rows.
    pub rows: Option<UInt32Array>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub fields: Fields,
    origins: Vec<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Constant(usize),
    Column { member: usize, column: usize },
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
        Self { rows, layout: opener.layouts.share(Layout { fields: fields.into(), origins }), members, constants }
    }

    pub fn stamp(&self) -> Stamp {
        // The tables of a database have its stamp.
        self.members.iter().map(|member| member.table.stamp).dedup().fold(Stamp::default(), Stamp::and)
    }

    /// A batch for each of `batches`.
    pub fn read(
        self: &Arc<Self>,
        columns: &[usize],
        batches: Vec<Range<usize>>,
    ) -> impl Iterator<Item = Result<Rows>> + Send + use<> {
        let view = self.clone();
        let mut columns = columns.iter().map(|&column| (view.layout.origins[column], None)).collect_vec();
        batches.into_iter().map(move |rows| {
            let arrays = columns.iter_mut().map(|(origin, whole)| match *origin {
                Origin::Constant(index) => {
                    Ok(Arc::new(StringArray::new_repeated(&view.constants[index], rows.len())) as _)
                }
                Origin::Column { member, column } => view.members[member].read(column, rows.clone(), whole),
            });
            Ok((rows.len(), arrays.collect::<Result<_>>()?))
        })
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

impl Opener {
    /// A table that needs no join.
    pub(super) fn plain_source(&self, path: &Path, saved: &SavedTable) -> Result<Source> {
        let table = Arc::new(Table::read(saved, self)?);
        let mut account = Account::new(saved.instrument().unwrap_or("plain table"), table.rows as u64);
        account.cell_objects.extend(super::find::population(saved));
        let facts = saved.facts().iter().filter(|(name, _)| saved.header.find(name).is_none()).cloned().collect();
        let origins = (0..).map(|column| Origin::Column { member: 0, column });
        let columns = saved.header.names.iter().cloned().zip(origins).collect();
        let view = View::new(table.rows, facts, vec![Member { table, rows: None }], columns, self);
        Ok(Source::of_view(path.into(), view, account, Annex::default()))
    }
}
