//! Tables in SQLite, read by ranges of rows on all threads.

mod connection;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cytofusion_core::{Error, Result, first_few, read_text, without_panic};
use itertools::Itertools;
use rayon::prelude::*;
use rusqlite::Row;
use rusqlite::types::ValueRef;

use self::connection::{connect, log_of};
use super::cellprofiler::object_set::group_tables;
use super::context::FormatContext;
use super::format::{Export, Format, FoundExports, FoundFile};
use super::header::Header;
use super::spooled::chunks::{ChunkBuilder, ParsePlan, SLOT_BYTES, SpooledRows};
use super::spooled::saved::{HEAD_ROWS, RowReader, SavedTable};
use crate::files::paths::has_extension;

const CHUNK_BYTES: usize = 8 << 20;

pub(crate) const SQLITE: Format = Format {
    name: "SQLite",
    extensions: &["sqlite", "sqlite3", "db"],
    recognises: |path, start| start.starts_with(b"SQLi") || has_extension(path, &["properties"]),
    find,
};

fn find(files: Vec<FoundFile>, context: &FormatContext, found: &mut FoundExports) -> Result<()> {
    for FoundFile { mut path, argument, .. } in files {
        if has_extension(&path, &["properties"]) {
            path = database_of(&path)?;
        }
        let export = export_in(&path, context);
        found.add(argument, path, export);
    }
    Ok(())
}

/// The table of cells in a database, or its set of CellProfiler tables.
fn export_in(path: &Path, context: &FormatContext) -> Result<Box<dyn Export>> {
    let tables = tables(path, context)?;
    let names = first_few(tables.iter().map(|table| table.name.clone()));
    let is_asked = |table: &SavedTable| {
        context.inputs.config.object.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&table.name))
    };
    let (mut sets, mut others) = group_tables(tables);
    if sets.iter().any(|set| set.tables().any(is_asked)) {
        sets.retain(|set| set.tables().any(is_asked));
    } else if others.iter().any(is_asked) {
        sets.clear();
        others.retain(is_asked);
    }
    match (sets.len(), others.len()) {
        (1, _) => Ok(sets.remove(0).into_export()),
        (0, 1) => Ok(Box::new(others.remove(0))),
        (0, 0) => Err(Error::cannot_read(path, "it has no tables").detail("export it again")),
        _ => Err(Error::cannot_read(path, "it is not plain which of its tables holds the cells")
            .detail(format!("name one with --object: {names}"))),
    }
}

#[derive(Clone, Debug)]
struct SqliteTable {
    has_row_ids: bool,
    /// The columns as a query names them.
    quoted_names: Vec<String>,
}

fn damaged(path: &Path, cause: &rusqlite::Error) -> Error {
    Error::cannot_read(path, format!("it is cut short, damaged, in use or not SQLite ({cause})"))
        .detail("if it is still being written, wait; otherwise copy or export it again")
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn tables(path: &Path, context: &FormatContext) -> Result<Vec<SavedTable>> {
    let list = || {
        let database = connect(path)?;
        let mut tables = database.prepare(
            "SELECT name, wr FROM pragma_table_list WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name",
        )?;
        let describe = |row: &Row| {
            let name: String = row.get(0)?;
            let select = database.prepare(&format!("SELECT * FROM {}", quoted(&name)))?;
            let header = Header::new(select.column_names().map(|name| name.trim().into()).collect());
            let has_row_ids = !row.get::<_, bool>(1)? && header.find("_rowid_").is_none();
            Ok(SavedTable {
                path: path.into(),
                label: format!("table {name} of {}", path.display()),
                name,
                header: context.headers.intern(header),
                facts: Vec::new(),
                combines_objects: false,
                rows: Some(Arc::new(SqliteTable {
                    has_row_ids,
                    quoted_names: select.column_names().map(quoted).collect(),
                })),
            })
        };
        tables.query_map([], describe)?.collect::<rusqlite::Result<_>>()
    };
    // rusqlite panics on a name that is not UTF-8.
    without_panic(list).unwrap_or(Err(rusqlite::Error::InvalidQuery)).map_err(|error| damaged(path, &error))
}

/// The database that a CellProfiler Analyst properties file names, or the one of that name beside it.
fn database_of(properties: &Path) -> Result<PathBuf> {
    let text = read_text(properties)?;
    let setting = text.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "db_sqlite_file");
    let recorded = setting.map_or("", |(_, value)| value.split(" #").next().unwrap_or(value).trim());
    let places = [recorded, recorded.rsplit(['/', '\\']).next().unwrap_or(recorded)];
    places.map(|place| properties.with_file_name(place)).into_iter().find(|path| path.is_file()).ok_or_else(|| {
        Error::cannot_read(properties, format!("its db_sqlite_file, {recorded:?}, is not there or beside it"))
            .detail("name the SQLite file itself")
    })
}

impl RowReader for SqliteTable {
    fn format_name(&self) -> &'static str {
        SQLITE.name
    }

    fn log(&self, saved: &SavedTable) -> Option<PathBuf> {
        log_of(&saved.path)
    }

    fn read_head(&self, saved: &SavedTable, chunk: &mut ChunkBuilder) -> Result<()> {
        self.each_row(saved, &chunk.plan.clone(), &format!("LIMIT {}", 3 * HEAD_ROWS), |_, row| {
            push_row(saved, row, chunk)
        })
    }

    fn read(&self, saved: &SavedTable, plan: &ParsePlan, context: &FormatContext) -> Result<SpooledRows> {
        // A chunk is sized by all the table's columns, since the rest may be parsed for the same rows later.
        let chunk_rows = (CHUNK_BYTES / SLOT_BYTES / saved.header.names.len()).max(1);
        let read_share = |share: &String| {
            let mut spooled = SpooledRows::default();
            let mut chunk = ChunkBuilder::new(plan);
            let mut row_ids = 0..0;
            self.each_row(saved, plan, share, |row_id, row| {
                if chunk.rows() >= chunk_rows || chunk.text_bytes() >= CHUNK_BYTES {
                    context.inputs.resources.cancellation.check()?;
                    spooled.append(
                        std::mem::replace(&mut chunk, ChunkBuilder::new(plan))
                            .finish(row_ids.clone(), &context.spool)?,
                    );
                }
                row_ids = if chunk.rows() == 0 { row_id } else { row_ids.start }..row_id + 1;
                push_row(saved, row, &mut chunk)
            })?;
            spooled.append(chunk.finish(row_ids, &context.spool)?);
            Ok(spooled)
        };
        let shares = self.shares(saved).map_err(|error| damaged(&saved.path, &error))?;
        let mut all = SpooledRows::default();
        shares.par_iter().map(read_share).collect::<Result<Vec<_>>>()?.into_iter().for_each(|share| all.append(share));
        Ok(all)
    }

    fn can_seek(&self) -> bool {
        self.has_row_ids
    }

    fn read_again(&self, saved: &SavedTable, origin: &Range<i128>, chunk: &mut ChunkBuilder) -> Result<()> {
        self.each_row(saved, &chunk.plan.clone(), &among(origin), |_, row| push_row(saved, row, chunk))
    }
}

/// The clause that selects some rows by their IDs, in order.
fn among(row_ids: &Range<i128>) -> String {
    format!("WHERE _rowid_ BETWEEN {} AND {} ORDER BY _rowid_", row_ids.start, row_ids.end - 1)
}

impl SqliteTable {
    /// Clauses that between them select every row, in order.
    fn shares(&self, saved: &SavedTable) -> rusqlite::Result<Vec<String>> {
        if !self.has_row_ids {
            return Ok(vec![String::new()]);
        }
        let database = connect(&saved.path)?;
        let table = quoted(&saved.name);
        let end = |which: &str| {
            database.query_row(&format!("SELECT coalesce({which}(_rowid_), 0) FROM {table}"), [], |row| {
                row.get::<_, i64>(0)
            })
        };
        let (first, last) = (i128::from(end("min")?), i128::from(end("max")?));
        let count = rayon::current_num_threads() as i128;
        let bounds = (0..=count).map(|share| first + (last + 1 - first) * share / count).dedup().tuple_windows();
        Ok(bounds.map(|(from, to): (_, _)| among(&(from..to))).collect())
    }

    /// Calls `visit` with the ID and the planned columns of each row that `clause` selects.
    fn each_row(
        &self,
        saved: &SavedTable,
        plan: &ParsePlan,
        clause: &str,
        mut visit: impl FnMut(i128, &Row) -> Result<()>,
    ) -> Result<()> {
        let damaged = |error| damaged(&saved.path, &error);
        let database = connect(&saved.path).map_err(damaged)?;
        let table = quoted(&saved.name);
        // A table may have as many columns as a query can, and only one that is read in part needs its IDs.
        let is_whole = plan.len() == saved.header.names.len();
        let columns = match is_whole {
            true => "*".into(),
            false => plan.iter().map(|&(column, _)| &self.quoted_names[column]).join(", ") + ", _rowid_",
        };
        let mut select = database.prepare(&format!("SELECT {columns} FROM {table} {clause}")).map_err(damaged)?;
        let mut rows = select.query([]).map_err(damaged)?;
        while let Some(row) = rows.next().map_err(damaged)? {
            let row_id: i64 = if is_whole { 0 } else { row.get(plan.len()).map_err(damaged)? };
            visit(row_id.into(), row)?;
        }
        Ok(())
    }
}

fn push_row(saved: &SavedTable, row: &Row, chunk: &mut ChunkBuilder) -> Result<()> {
    for column in 0..chunk.plan.len() {
        let field = match row.get_ref(column).map_err(|error| damaged(&saved.path, &error))? {
            ValueRef::Real(number) => {
                chunk.push_number(column, number);
                continue;
            }
            ValueRef::Integer(number) => {
                chunk.push_integer(column, number);
                continue;
            }
            ValueRef::Text(text) => text,
            // Thumbnails are the only blobs that CellProfiler stores with images and objects.
            ValueRef::Null | ValueRef::Blob(_) => b"",
        };
        chunk.push_field(column, field).map_err(|_| {
            saved
                .cannot_read(format!("{} holds text that is not UTF-8", saved.header.names[chunk.plan[column].0]))
                .detail("export it again")
        })?;
    }
    Ok(())
}
