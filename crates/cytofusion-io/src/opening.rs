//! From the user's arguments to sources, reading only those that no earlier run has described.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::Fields;
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Config, Error, Input, Result, Warning, fingerprint, first_few, storage};
use itertools::Itertools;
use rayon::prelude::*;

use crate::arrival::awaited;
use crate::discover::find_files;
use crate::formats::census::{Census, ObjectPolicy};
use crate::formats::format::{Export, FoundExports};
use crate::formats::memory::MemoryTable;
use crate::formats::opener::Opener;
use crate::formats::{FORMATS, format_of};
use crate::inputs::Inputs;
use crate::source::{CellSource, Source, SourceInfo};

/// The sources of a screen, in the order of their paths.
pub(crate) struct OpenedSources {
    /// Each one's path, and how opening it went.
    pub sources: Vec<(PathBuf, Result<Source>)>,
    pub warnings: Vec<Warning>,
}

/// An [`Opener`] that asks the metadata cache first.
struct CachingOpener {
    opener: Opener,
    /// The lists of columns that are in the cache, by their fingerprints.
    fields: Mutex<HashMap<u64, Fields>>,
}

/// An export, as its files were when it was found.
struct Pending {
    path: PathBuf,
    export: Box<dyn Export>,
    stamps: Vec<(PathBuf, Stamp)>,
    census: Option<Census>,
}

pub(crate) fn open_all(inputs: &Inputs) -> Result<OpenedSources> {
    let opener = Arc::new(CachingOpener { opener: Opener::new(inputs), fields: Mutex::default() });
    let FoundExports { exports, warnings, .. } = find_exports(&opener.opener)?;

    let look_at = |(path, export): (PathBuf, Result<Box<dyn Export>>)| {
        let stamps = stamps(&path, export.as_deref().ok());
        let waiting = stamps.iter().flatten().find_map(|(path, stamp)| awaited(&inputs.config, path, *stamp));
        let pending = export.and_then(|export| opener.count_objects(&path, export, stamps?));
        (path, pending, waiting)
    };
    let exports: Vec<_> = exports.into_par_iter().map(look_at).collect();
    let censuses = exports.iter().filter_map(|(_, pending, _)| pending.as_ref().ok()?.census.as_ref());
    let policy = Arc::new(ObjectPolicy::of(censuses));
    let open = |(path, pending, awaited): (PathBuf, Result<Pending>, Option<Error>)| {
        let source = match pending.and_then(|pending| opener.recall_or_read(pending, &policy)) {
            Ok(mut source) => {
                source.awaited = awaited;
                Ok(source)
            }
            // A file that is still arriving is reported as that, since its fault may go away.
            Err(error) => Err(awaited.unwrap_or(error)),
        };
        (path, source)
    };
    Ok(OpenedSources { sources: exports.into_par_iter().map(open).collect(), warnings })
}

fn find_exports(opener: &Opener) -> Result<FoundExports> {
    let inputs = &opener.inputs;
    let platemap = inputs.config.platemap.iter().filter_map(Input::as_path);
    let skipped = platemap.chain(inputs.skipped.iter().map(PathBuf::as_path)).collect_vec();
    let paths = inputs.config.cells.iter().filter_map(Input::as_path).collect_vec();
    let mut files = find_files(&paths, &skipped)?.into_iter().into_group_map_by(|file| format_of(&file.path).name);
    let mut found = FoundExports::default();
    for format in FORMATS {
        (format.find)(files.remove(format.name).unwrap_or_default(), opener, &mut found)?;
    }
    found.exports.sort_by(|a, b| a.0.cmp(&b.0));
    found.exports.dedup_by(|a, b| a.0 == b.0);
    for input in &inputs.config.cells {
        if let Input::Table { name, batches } = input {
            found.exports.push((name.into(), MemoryTable::new(name, batches).map(|table| Box::new(table) as _)));
        }
    }
    if found.exports.is_empty() {
        let sources = first_few(inputs.config.cells.iter().map(|input| input.path().display()));
        return Err(Error::failed(format!("no cell tables in {sources}"))
            .detail("empty files, tables of wells, the plate map and the folder of --out are passed over"));
    }
    Ok(found)
}

fn stamps(path: &Path, export: Option<&dyn Export>) -> Result<Vec<(PathBuf, Stamp)>> {
    let files = export.map_or(vec![path], |export| export.files(path));
    files.into_iter().map(|path| Ok((path.into(), storage::stamp(path)?))).collect()
}

impl CachingOpener {
    fn count_objects(&self, path: &Path, export: Box<dyn Export>, stamps: Vec<(PathBuf, Stamp)>) -> Result<Pending> {
        let Inputs { cache, keys, config: Config { object, .. }, .. } = &self.opener.inputs;
        let census = || cache.recall(("census", &stamps, keys, object), || export.census(path, &self.opener));
        let census = export.has_objects().then(census).transpose()?;
        Ok(Pending { path: path.into(), export, stamps, census })
    }

    fn recall_or_read(self: &Arc<Self>, pending: Pending, policy: &Arc<ObjectPolicy>) -> Result<Source> {
        let Inputs { cache, keys, config: Config { object, .. }, .. } = &self.opener.inputs;
        let parsing = pending.export.is_parsed().then_some((keys, object));
        let version = fingerprint((
            "source",
            &pending.stamps,
            pending.export.content_version(),
            parsing,
            pending.census.as_ref().map(|_| policy),
        ));
        let known = cache.get::<(u64, SourceInfo)>(version);
        let mut source = match known.and_then(|(fields, info)| Some((self.recall_fields(fields)?, info))) {
            Some((fields, info)) => {
                let (path, opener, policy) = (pending.path.clone(), self.clone(), policy.clone());
                Source::lazy(&path, fields, info, Box::new(move || opener.read_late(&pending, &policy)))
            }
            None => {
                let source = self.read(&pending, policy)?;
                cache.set(version, &(self.remember_fields(&source.fields), &source.info));
                source
            }
        };
        source.version = version;
        Ok(source)
    }

    fn read(&self, pending: &Pending, policy: &ObjectPolicy) -> Result<Source> {
        let Pending { path, export, .. } = pending;
        self.opener.inputs.resources.cancellation.check()?;
        let source = export.open(path, policy, &self.opener)?;
        (stamps(path, Some(&**export))? == pending.stamps).then_some(source).ok_or_else(|| Error::changed(path))
    }

    /// Reads the cells of a source whose description came from the cache.
    ///
    /// Parsing gets a pool of its own. The caller's pool has threads that wait for this source, and a thread that
    /// parsed there could steal such a job and wait for itself.
    fn read_late(&self, pending: &Pending, policy: &ObjectPolicy) -> Result<Arc<dyn CellSource>> {
        let read = || self.read(pending, policy)?.cells();
        if !pending.export.is_parsed() {
            return read();
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.opener.inputs.resources.threads()).build();
        let pool = pool.map_err(Error::internal)?;
        let outcome = std::thread::scope(|scope| scope.spawn(|| pool.install(read)).join());
        outcome.map_err(|_| Error::internal("a reader stopped"))?
    }

    fn remember_fields(&self, fields: &Fields) -> u64 {
        let mut known = self.fields.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().find(|(_, known)| *known == fields).map(|(&key, _)| key).unwrap_or_else(|| {
            let key = fingerprint(fields);
            self.opener.inputs.cache.set(key, fields);
            known.insert(key, fields.clone());
            key
        })
    }

    fn recall_fields(&self, key: u64) -> Option<Fields> {
        let mut known = self.fields.lock().unwrap_or_else(PoisonError::into_inner);
        let fields = known.get(&key).cloned().or_else(|| self.opener.inputs.cache.get(key))?;
        known.insert(key, Fields::clone(&fields));
        Some(fields)
    }
}
