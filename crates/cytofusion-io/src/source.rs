//! A table with a row for each cell, in whichever format it was saved.

pub(crate) mod cell_file;
pub(crate) mod on_demand;
pub(crate) mod runs;
pub(crate) mod stats;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Error, Result, Spool};
use serde::{Deserialize, Serialize};

use self::runs::CodedRows;
use self::stats::ImportStats;
use crate::parquet_file::Prefetched;

/// What a source knows beyond its rows.
///
/// `import` keeps it in the Parquet footer as JSON. Users' files hold these field names, so none may be renamed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FooterMetadata {
    /// The keys and metadata, by column, of the images in which no cell was found.
    pub without_cells: Vec<BTreeMap<String, String>>,
    /// The value of `--time-point` for this file, unless the user gives one.
    pub time_point: Option<String>,
    pub imported: Option<Provenance>,
    /// The columns that were found only to count up, and so are no features.
    pub counters: Vec<String>,
    /// The columns that came from `key=value` folders or an AnnData's `obs`, and so are no features either.
    pub folder_columns: Vec<String>,
}

/// What a file that `import` wrote was made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub barcode: String,
    pub sources: BTreeMap<String, Stamp>,
}

/// Some rows of a source: how many, and the columns asked for.
pub(crate) type SourceRows = (usize, Vec<ArrayRef>);

/// The cells of one table, as its format reads them.
pub(crate) trait CellSource: Debug + Send + Sync {
    /// The ascending `columns`, in the given row groups. Text in the columns `as_codes` may come as a dictionary.
    ///
    /// A batch has at most [`BATCH_ROWS`](crate::parquet_file::BATCH_ROWS) rows, and batches end at the same rows
    /// whichever columns are read.
    fn read(self: Arc<Self>, columns: &[usize], as_codes: &[usize], row_groups: &[usize]) -> Result<RowBatches>;

    /// For each of `row_groups`, the ascending `columns` as they are coded, where that is much quicker than
    /// [`Self::read`].
    fn coded(self: Arc<Self>, _columns: &[usize], row_groups: &[usize]) -> Result<Vec<Option<CodedRows>>> {
        Ok(vec![None; row_groups.len()])
    }

    /// The ascending `columns` in a few ascending `rows` of one row group, if the other rows can be left unread.
    fn read_rows(
        self: Arc<Self>,
        _columns: &[usize],
        _row_group: usize,
        _rows: &[Range<usize>],
    ) -> Result<Option<SourceRows>> {
        Ok(None)
    }

    /// Whether a column is known, without reading it, to have a value that is not whole.
    fn has_fractions(&self, _column: usize) -> bool {
        false
    }

    /// Whether a column may have few values, as far as is known without reading it.
    fn may_repeat(&self, _column: usize) -> bool {
        true
    }

    /// Prepares columns that would be slow to read one at a time, in the temporary file `spool`. It is called within a
    /// thread pool.
    fn hold(&self, _columns: &[usize], _row_groups: &[usize], _spool: &Arc<Spool>) -> Result<Held> {
        Ok(Held::default())
    }

    /// Fetches together what would otherwise take a request for each column.
    fn prefetch(&self, _columns: &[usize], _row_groups: &[usize]) -> Result<Prefetched> {
        Ok(Prefetched::default())
    }
}

/// Keeps parsed cells at hand for as long as it lives.
#[derive(Default)]
pub struct Held(Vec<Arc<dyn Any + Send + Sync>>);

impl<T: Any + Send + Sync> From<Vec<T>> for Held {
    fn from(things: Vec<T>) -> Self {
        Self(vec![Arc::new(things)])
    }
}

impl Held {
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

pub(crate) type RowBatches = Box<dyn Iterator<Item = Result<SourceRows>> + Send>;

/// All that is known of a source without reading its cells again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceInfo {
    pub stamp: Stamp,
    pub stats: ImportStats,
    /// Whether the source is in a bucket.
    pub is_remote: bool,
    /// Whether [`CellSource::prefetch`] does anything. Other sources would be opened again for nothing.
    pub(crate) can_prefetch: bool,
    pub(crate) row_group_rows: Vec<usize>,
    pub(crate) footer: FooterMetadata,
    /// Of a table that was parsed: the columns that are doubles though all their values are whole.
    pub(crate) whole_columns: Option<Vec<usize>>,
    /// The columns that were made from the numbers within the source's lists and structs.
    pub(crate) nested_numbers: Range<usize>,
}

/// One table of cells.
#[derive(Debug)]
pub struct Source {
    /// The file; for a set of CellProfiler tables, their folder or the common start of their names.
    pub path: PathBuf,
    pub info: SourceInfo,
    /// Sources with the same columns share one list.
    pub(crate) fields: Fields,
    /// A number that changes whenever the cells may have.
    pub(crate) version: u64,
    /// Why the source cannot be taken to have arrived whole yet.
    pub(crate) awaited: Option<Error>,
    cells: SourceCells,
}

enum SourceCells {
    Open(Arc<dyn CellSource>),
    /// The cells while anything else keeps them open, and how to open them again.
    OnDemand(Mutex<Option<Weak<dyn CellSource>>>, OpenCells),
}

/// Opens a source's cells. Given a spool, it parses all their columns into that at once.
pub(crate) type OpenCells = Box<dyn Fn(Option<&Arc<Spool>>) -> Result<Arc<dyn CellSource>> + Send + Sync>;

impl Source {
    pub(crate) fn new(path: &Path, fields: Fields, info: SourceInfo, cells: impl CellSource + 'static) -> Self {
        Self { path: path.into(), info, fields, version: 0, awaited: None, cells: SourceCells::Open(Arc::new(cells)) }
    }

    /// A source that has been described, and that is opened whenever its cells are wanted and not at hand.
    pub(crate) fn on_demand(
        path: &Path,
        fields: Fields,
        info: SourceInfo,
        current: Option<&Arc<dyn CellSource>>,
        open: OpenCells,
    ) -> Self {
        let cells = SourceCells::OnDemand(Mutex::new(current.map(Arc::downgrade)), open);
        Self { path: path.into(), info, fields, version: 0, awaited: None, cells }
    }

    /// Whether one read may take long: the source is in a bucket, or is parsed whole when it is opened.
    pub fn may_wait(&self) -> bool {
        self.info.is_remote || self.info.whole_columns.is_some()
    }

    pub(crate) fn cells(&self) -> Result<Arc<dyn CellSource>> {
        self.cells_in(None)
    }

    /// Opens the source, and keeps some ascending `columns` and `row_groups` at hand in `spool`.
    pub(crate) fn hold(&self, columns: &[usize], row_groups: &[usize], spool: &Arc<Spool>) -> Result<Held> {
        let is_most = 2 * columns.len() > self.fields.len() && row_groups.len() == self.info.row_group_rows.len();
        let cells = self.cells_in(is_most.then_some(spool))?;
        Ok(cells.hold(columns, row_groups, spool)?.and(vec![cells].into()))
    }

    fn cells_in(&self, spool: Option<&Arc<Spool>>) -> Result<Arc<dyn CellSource>> {
        match &self.cells {
            SourceCells::Open(cells) => Ok(cells.clone()),
            SourceCells::OnDemand(current, open) => {
                let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
                let cells = current.as_ref().and_then(Weak::upgrade).map_or_else(|| open(spool), Ok)?;
                *current = Some(Arc::downgrade(&cells));
                Ok(cells)
            }
        }
    }
}

impl Debug for SourceCells {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("SourceCells")
    }
}
