//! Tables with a row for each cell, in whichever format they were saved.
//!
//! Parquet is read where it lies. Any other format is parsed once into columns in the screen's
//! [`Spool`], and joined as each column is read.

mod account;
mod cellprofiler;
mod delimited;
mod find;
mod header;
mod spooling;
mod sqlite;
mod table;
mod view;

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::account::{Account, ObjectAccount};
use self::cellprofiler::Joined;
use self::find::Export;
use self::header::Header;
use self::view::{Layout, View};
use crate::parquet_file::{Footers, ParquetFile};
use crate::spool::Spool;
use crate::{Error, Inputs, Result};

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
    store: Store,
}

#[derive(Debug)]
enum Store {
    Parquet(Arc<ParquetFile>),
    Spooled(Arc<View>),
}

/// What shows that a file has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    pub modified: Option<SystemTime>,
}

/// What a source knows beyond its rows. `import` keeps it in the footer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Annex {
    /// The keys and metadata, by column, of images or wells in which no cell was found.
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
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let on_disk = path.metadata().map_err(|error| Error::cannot_open(path, error))?;
        Ok(Self { bytes: on_disk.len(), modified: on_disk.modified().ok() })
    }

    /// Of two files together.
    fn and(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, modified: self.modified.max(other.modified) }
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
            store: Store::Parquet(Arc::new(file)),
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
            store: Store::Spooled(Arc::new(view)),
        }
    }

    /// The ascending `columns`, in the given row groups. Batches end at the same rows whichever columns are read.
    pub(crate) fn read(
        &self,
        columns: &[usize],
        row_groups: &[usize],
    ) -> Result<Box<dyn Iterator<Item = Result<Rows>> + Send>> {
        Ok(match &self.store {
            Store::Parquet(file) => {
                Box::new(file.read(columns, row_groups)?.map_ok(|batch| (batch.num_rows(), batch.into_parts().1)))
            }
            Store::Spooled(view) => {
                let rows = |&group: &usize| group * BATCH_ROWS..group * BATCH_ROWS + self.row_group_rows[group];
                Box::new(view.read(columns, row_groups.iter().map(rows).collect()))
            }
        })
    }
}

/// Keeps one copy of what thousands of small files have in common.
struct Interner<T>(Mutex<HashSet<Arc<T>>>);

impl<T: Eq + Hash> Interner<T> {
    fn share(&self, value: T) -> Arc<T> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(&value).cloned().unwrap_or_else(|| {
            let shared = Arc::new(value);
            known.insert(shared.clone());
            shared
        })
    }
}

/// What the sources of one screen share while they are opened.
struct Opener<'a> {
    inputs: &'a Inputs,
    spool: Arc<Spool>,
    headers: Interner<Header>,
    layouts: Interner<Layout>,
}

/// Each source's path and how opening it went, and warnings.
pub(crate) type Opened = (Vec<(PathBuf, Result<Source>)>, Vec<Error>);

pub(crate) fn open_all(inputs: &Inputs) -> Result<Opened> {
    enum Read {
        Whole(Source),
        Objects(Joined),
    }
    let spool = Arc::new(Spool::new(inputs.scratch.clone().unwrap_or_else(std::env::temp_dir)));
    let footers = Footers::new(spool.clone());
    let opener = Opener { inputs, spool, headers: Interner(Mutex::default()), layouts: Interner(Mutex::default()) };
    let (exports, warnings) = opener.find_exports()?;

    let read = |path: &Path, export: Export| match export {
        Export::Parquet => Ok(Read::Whole(Source::of_parquet(footers.open(path)?))),
        Export::Table(table) => opener.plain_source(path, &table).map(Read::Whole),
        Export::Objects(set) => set.join(path, &opener).map(Read::Objects),
    };
    let (paths, read): (Vec<PathBuf>, Vec<Result<Read>>) = exports
        .into_par_iter()
        .map(|(path, export)| {
            let read = export.and_then(|export| read(&path, export));
            (path, read)
        })
        .unzip();

    let joined = read.iter().flatten().filter_map(|read| if let Read::Objects(set) = read { Some(set) } else { None });
    let policy = cellprofiler::Policy::of(joined);
    let finish = |(path, read): (PathBuf, Result<Read>)| {
        let source = read.and_then(|read| match read {
            Read::Whole(source) => Ok(source),
            Read::Objects(joined) => joined.into_source(&path, &policy, &opener),
        });
        (path, source)
    };
    Ok((paths.into_par_iter().zip(read).map(finish).collect(), warnings))
}
