//! A table with a row for each cell, in whichever format it was saved.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::import_stats::ImportStats;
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
}

/// What a file that `import` wrote was made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub barcode: String,
    pub sources: BTreeMap<String, Stamp>,
}

/// Some rows of a source: how many, and the columns asked for.
pub(crate) type Rows = (usize, Vec<ArrayRef>);

/// The cells of one table, as its format reads them.
pub(crate) trait CellSource: Debug + Send + Sync {
    /// The ascending `columns`, in the given row groups. Text in the columns `as_codes` may come as a dictionary.
    ///
    /// A batch has at most [`BATCH_ROWS`](crate::parquet_file::BATCH_ROWS) rows, and batches end at the same rows
    /// whichever columns are read.
    fn read(self: Arc<Self>, columns: &[usize], as_codes: &[usize], row_groups: &[usize]) -> Result<RowBatches>;

    /// Fetches together what would otherwise take a request for each column.
    fn prefetch(&self, _columns: &[usize], _row_groups: &[usize]) -> Result<Prefetched> {
        Ok(Prefetched::default())
    }
}

pub(crate) type RowBatches = Box<dyn Iterator<Item = Result<Rows>> + Send>;

/// All that is known of a source without reading its cells again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceInfo {
    pub stamp: Stamp,
    pub stats: ImportStats,
    /// Whether the source is in a bucket.
    pub is_remote: bool,
    pub(crate) row_group_rows: Vec<usize>,
    pub(crate) footer: FooterMetadata,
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
    cells: LazyLock<Result<Arc<dyn CellSource>>, OpenCells>,
}

type OpenCells = Box<dyn FnOnce() -> Result<Arc<dyn CellSource>> + Send>;

impl Source {
    pub(crate) fn new(path: &Path, fields: Fields, info: SourceInfo, cells: impl CellSource + 'static) -> Self {
        Self::lazy(path, fields, info, Box::new(|| Ok(Arc::new(cells))))
    }

    /// A source that an earlier run has described, and that is opened only if its cells are wanted.
    pub(crate) fn lazy(path: &Path, fields: Fields, info: SourceInfo, open: OpenCells) -> Self {
        Self { path: path.into(), info, fields, version: 0, awaited: None, cells: LazyLock::new(open) }
    }

    pub(crate) fn cells(&self) -> Result<Arc<dyn CellSource>> {
        self.cells.clone()
    }
}
