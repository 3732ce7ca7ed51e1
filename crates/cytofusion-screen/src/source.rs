//! Tables with a row for each cell, in whichever format they were saved.
//!
//! Parquet is read where it lies. Any other format is parsed once into columns in the screen's
//! [`Spool`], and joined as each column is read.

mod account;
mod cellprofiler;
mod delimited;
mod find;
mod header;
mod opening;
mod spooling;
mod sqlite;
mod table;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use self::account::{Account, ObjectAccount};
use self::opening::Opener;
pub(crate) use self::opening::open_all;
use self::view::View;
use crate::bucket::Object;
use crate::parquet_file::{ParquetFile, Prefetched};
use crate::{Error, Result};

/// Some rows of a source: how many, and the columns asked for.
pub(crate) type Rows = (usize, Vec<ArrayRef>);

/// Small enough for a batch of one column to stay in the second-level cache.
pub(crate) const BATCH_ROWS: usize = 16_384;

#[derive(Debug)]
pub struct Source {
    /// The file; for a set of CellProfiler tables, their folder or the common start of their names.
    pub path: PathBuf,
    pub stamp: Stamp,
    pub account: Account,
    /// Sources with the same columns share one list.
    pub(crate) fields: Fields,
    pub(crate) row_group_rows: Vec<usize>,
    pub(crate) annex: Annex,
    /// Changes whenever its cells may have.
    pub(crate) version: u64,
    /// Why it cannot be taken to be whole yet.
    pub(crate) awaited: Option<Error>,
    store: LazyStore,
}

/// A source that an earlier run has described is opened only if its cells are wanted.
type LazyStore = LazyLock<Result<Store>, Box<dyn FnOnce() -> Result<Store> + Send>>;

#[derive(Clone, Debug)]
enum Store {
    Parquet(Arc<ParquetFile>),
    Spooled(Arc<View>),
}

/// What shows that a file has changed.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    pub modified: Option<SystemTime>,
    /// Of an object's ETag, since a bucket tells the time to the second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tag: Option<u64>,
}

/// What a source knows beyond its rows. `import` keeps it in the footer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Annex {
    /// The keys and metadata, by column, of the images in which no cell was found.
    pub without_cells: Vec<BTreeMap<String, String>>,
    /// Stands in for `--time-point`.
    pub time_point: Option<String>,
    pub imported: Option<Provenance>,
}

/// What a file that `import` wrote was made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub barcode: String,
    pub sources: BTreeMap<String, Stamp>,
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        if let Some(object) = Object::at(path)? {
            return object.stamp()?.ok_or_else(|| Error::cannot_read(path, "there is no such object; check the URL"));
        }
        let on_disk = path.metadata().map_err(|error| Error::cannot_open(path, error))?;
        Ok(Self { bytes: on_disk.len(), modified: on_disk.modified().ok(), tag: None })
    }

    /// Of two files together.
    fn and(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, modified: self.modified.max(other.modified), tag: None }
    }
}

impl Source {
    pub(crate) fn of_parquet(file: ParquetFile) -> Self {
        let rows = file.row_group_rows.iter().sum::<usize>() as u64;
        Self {
            path: file.path.clone(),
            stamp: file.stamp,
            account: Account::new("Parquet", rows),
            fields: file.schema.fields.clone(),
            row_group_rows: file.row_group_rows.clone(),
            annex: file.annex.clone(),
            version: 0,
            awaited: None,
            store: LazyLock::new(Box::new(|| Ok(Store::Parquet(Arc::new(file))))),
        }
    }

    fn of_view(path: PathBuf, view: View, account: Account, annex: Annex) -> Self {
        let starts = (0..view.rows).step_by(BATCH_ROWS);
        Self {
            path,
            stamp: view.stamp(),
            account,
            fields: view.layout.fields.clone(),
            row_group_rows: starts.map(|start| BATCH_ROWS.min(view.rows - start)).collect(),
            annex,
            version: 0,
            awaited: None,
            store: LazyLock::new(Box::new(|| Ok(Store::Spooled(Arc::new(view))))),
        }
    }

    fn store(&self) -> Result<&Store> {
        self.store.as_ref().map_err(Clone::clone)
    }

    pub(crate) fn prefetch(&self, columns: &[usize], row_groups: &[usize]) -> Result<Prefetched> {
        match self.store()? {
            Store::Parquet(file) => file.prefetch(columns, row_groups),
            Store::Spooled(_) => Ok(Prefetched::default()),
        }
    }

    /// The ascending `columns`, in the given row groups. Batches end at the same rows whichever columns are read.
    /// Text in the columns `as_codes` may come as a dictionary.
    pub(crate) fn read(
        &self,
        columns: &[usize],
        as_codes: &[usize],
        row_groups: &[usize],
    ) -> Result<Box<dyn Iterator<Item = Result<Rows>> + Send>> {
        Ok(match self.store()? {
            Store::Parquet(file) => Box::new(
                file.read(columns, as_codes, row_groups)?.map_ok(|batch| (batch.num_rows(), batch.into_parts().1)),
            ),
            Store::Spooled(view) => {
                let rows = |&group: &usize| group * BATCH_ROWS..group * BATCH_ROWS + self.row_group_rows[group];
                Box::new(view.read(columns, row_groups.iter().map(rows).collect()))
            }
        })
    }
}
