//! From exports to sources, reading only those that no earlier run has described.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow::datatypes::Fields;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cellprofiler::{Census, Joined, Policy};
use super::find::Export;
use super::header::Header;
use super::view::Layout;
use super::{Account, Annex, Source, Stamp, Store};
use crate::parquet_file::Footers;
use crate::{Error, Inputs, Result, Spool, fingerprint};

/// Keeps one copy of what thousands of small files have in common.
pub(super) struct Interner<T>(Mutex<HashSet<Arc<T>>>);

impl<T: Eq + Hash> Interner<T> {
    pub fn share(&self, value: T) -> Arc<T> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(&value).cloned().unwrap_or_else(|| {
            let shared = Arc::new(value);
            known.insert(shared.clone());
            shared
        })
    }
}

/// What the sources of one screen share while they are opened.
pub(super) struct Opener {
    pub inputs: Inputs,
    pub spool: Arc<Spool>,
    pub headers: Interner<Header>,
    pub layouts: Interner<Layout>,
    footers: Footers,
    /// Those in the memo, by their fingerprints.
    fields: Mutex<HashMap<u64, Fields>>,
}

/// An export, as its files were when it was found.
struct Pending {
    path: PathBuf,
    export: Export,
    stamps: Vec<(PathBuf, Stamp)>,
    /// Of CellProfiler's tables; and the join, if that had to be made to learn it.
    census: Option<Census>,
    joined: Option<Joined>,
}

/// All of a [`Source`] but its cells.
#[derive(Serialize, Deserialize)]
struct Description {
    stamp: Stamp,
    account: Account,
    fields: u64,
    row_group_rows: Vec<usize>,
    annex: Annex,
}

/// Each source's path and how opening it went, and warnings.
type Opened = (Vec<(PathBuf, Result<Source>)>, Vec<Error>);

pub(crate) fn open_all(inputs: &Inputs) -> Result<Opened> {
    let spool = Arc::new(Spool::new(inputs.scratch.clone().unwrap_or_else(std::env::temp_dir)));
    let opener = Arc::new(Opener {
        inputs: inputs.clone(),
        footers: Footers::new(spool.clone(), inputs.memory_limit),
        spool,
        headers: Interner(Mutex::default()),
        layouts: Interner(Mutex::default()),
        fields: Mutex::default(),
    });
    let (exports, warnings) = opener.find_exports()?;

    let look_at = |(path, export): (PathBuf, Result<Export>)| {
        let stamps = stamps(&path, export.as_ref().ok());
        let awaited = stamps.iter().flatten().find_map(|(path, stamp)| inputs.arrival.awaits(path, *stamp));
        let pending = export.and_then(|export| opener.count_objects(&path, export, stamps?));
        (path, pending, awaited)
    };
    let exports: Vec<_> = exports.into_par_iter().map(look_at).collect();
    let policy =
        Arc::new(Policy::of(exports.iter().filter_map(|(_, pending, _)| pending.as_ref().ok()?.census.as_ref())));
    let open = |(path, pending, awaited): (PathBuf, Result<Pending>, Option<Error>)| {
        let source = match pending.and_then(|pending| opener.recall_or_read(pending, &policy)) {
            Ok(source) => Ok(Source { awaited, ..source }),
            // Whatever is wrong with half a file may pass.
            Err(error) => Err(awaited.unwrap_or(error)),
        };
        (path, source)
    };
    Ok((exports.into_par_iter().map(open).collect(), warnings))
}

fn stamps(path: &Path, export: Option<&Export>) -> Result<Vec<(PathBuf, Stamp)>> {
    let files = match export {
        Some(Export::Objects(set)) => set.tables().map(|table| &*table.path).dedup().collect(),
        _ => vec![path],
    };
    files.into_iter().map(|path| Ok((path.into(), Stamp::of(path)?))).collect()
}

impl Opener {
    fn count_objects(&self, path: &Path, export: Export, stamps: Vec<(PathBuf, Stamp)>) -> Result<Pending> {
        let (mut census, mut joined) = (None, None);
        if let Export::Objects(set) = &export {
            let question = ("census", &stamps, &self.inputs.keys, &self.inputs.object);
            census = Some(self.inputs.memo.recall(question, || Ok(joined.insert(set.join(path, self)?).census()))?);
        }
        Ok(Pending { path: path.into(), export, stamps, census, joined })
    }

    fn recall_or_read(self: &Arc<Self>, pending: Pending, policy: &Arc<Policy>) -> Result<Source> {
        let Inputs { memo, keys, object, .. } = &self.inputs;
        let parsing = (!matches!(pending.export, Export::Parquet)).then_some((keys, object));
        let version = fingerprint(("source", &pending.stamps, parsing, pending.census.as_ref().map(|_| policy)));
        let known = memo.get::<Description>(version).filter(|_| pending.joined.is_none());
        if let Some((fields, known)) = known.and_then(|known| Some((self.recall_fields(known.fields)?, known))) {
            let (path, opener, policy) = (pending.path.clone(), self.clone(), policy.clone());
            let store = LazyLock::new(Box::new(move || opener.read_late(pending, &policy)) as _);
            let Description { stamp, account, row_group_rows, annex, .. } = known;
            return Ok(Source { path, stamp, account, fields, row_group_rows, annex, version, awaited: None, store });
        }

        let source = Source { version, ..self.read(pending, policy)? };
        let description = Description {
            stamp: source.stamp,
            account: source.account.clone(),
            fields: self.remember_fields(&source.fields),
            row_group_rows: source.row_group_rows.clone(),
            annex: source.annex.clone(),
        };
        memo.set(version, &description);
        Ok(source)
    }

    fn read(&self, pending: Pending, policy: &Policy) -> Result<Source> {
        let Pending { path, export, joined, .. } = pending;
        let source = match &export {
            Export::Parquet => self.footers.open(&path).map(Source::of_parquet),
            Export::Table(table) => self.plain_source(&path, table),
            Export::Objects(set) => joined.map_or_else(|| set.join(&path, self), Ok)?.into_source(&path, policy, self),
        }?;
        (stamps(&path, Some(&export))? == pending.stamps).then_some(source).ok_or_else(|| Error::changed(&path))
    }

    /// Other threads wait for this one meanwhile. Were it to take up their kind of work, as a thread
    /// of their pool does while it waits, it would wait for itself.
    fn read_late(&self, pending: Pending, policy: &Policy) -> Result<Store> {
        let is_parsed = !matches!(pending.export, Export::Parquet);
        let read = || self.read(pending, policy)?.store().cloned();
        if !is_parsed {
            return read();
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build();
        let pool = pool.map_err(Error::internal)?;
        let outcome = std::thread::scope(|scope| scope.spawn(|| pool.install(read)).join());
        outcome.map_err(|_| Error::internal("a reader stopped"))?
    }

    fn remember_fields(&self, fields: &Fields) -> u64 {
        let mut known = self.fields.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().find(|(_, known)| *known == fields).map(|(&key, _)| key).unwrap_or_else(|| {
            let key = fingerprint(fields);
            self.inputs.memo.set(key, fields);
            known.insert(key, fields.clone());
            key
        })
    }

    fn recall_fields(&self, key: u64) -> Option<Fields> {
        let mut known = self.fields.lock().unwrap_or_else(PoisonError::into_inner);
        let fields = known.get(&key).cloned().or_else(|| self.inputs.memo.get(key))?;
        known.insert(key, Fields::clone(&fields));
        Some(fields)
    }
}
