//! From the user's arguments to sources. Each is described in one visit, and only if no earlier run has.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::Fields;
use cytofusion_core::{Error, Input, Result, Spool, Warning, fingerprint, first_few};
use itertools::Itertools;
use rayon::prelude::*;

use crate::files::arrival::awaited;
use crate::files::discover::find_files;
use crate::files::version::lasting_stamp;
use crate::formats::census::{Census, ObjectPolicy};
use crate::formats::context::{FormatContext, Parsing};
use crate::formats::format::{Export, FoundExports, Stamps, stamps_of};
use crate::formats::memory::MemoryTable;
use crate::formats::named_wells::{FileName, add_wells, read_file_names};
use crate::formats::reshaped::reshape;
use crate::formats::{FORMATS, format_of};
use crate::inputs::Reading;
use crate::source::on_demand::{LARGE_SOURCE_BYTES, OpenSources, map_by_size};
use crate::source::{CellSource, Source, SourceInfo};

/// Text and SQLite that are no larger than this together are parsed once, and kept.
const SMALL_SCREEN_BYTES: u64 = 4 << 20;

/// The sources of a screen, in the order of their paths.
pub(crate) struct OpenedSources<T> {
    /// Each source's path, and what the visit made of it.
    pub sources: Vec<(PathBuf, Result<T>)>,
    pub warnings: Vec<Warning>,
    /// Under `--well-from`, what the name of each file says.
    pub file_names: HashMap<PathBuf, Result<FileName, String>>,
}

/// Opens sources with a [`FormatContext`], but asks the metadata cache first.
struct CachingOpener {
    context: FormatContext,
    /// The lists of columns that are in the cache, by their fingerprints.
    fields: Mutex<HashMap<u64, Fields>>,
    open: OpenSources,
}

/// An export, as its files were when it was found.
struct FoundExport {
    path: PathBuf,
    export: Box<dyn Export>,
    stamps: Stamps,
    /// A hash of the stamps that a change of permissions or links leaves as it is.
    version: u64,
    /// Under `--well-from`, what the file's name says.
    name: Option<Result<FileName, String>>,
}

/// A file or an export, and what has become of it so far.
struct PendingSource<T> {
    path: PathBuf,
    /// Why the source cannot be taken to have arrived whole yet.
    awaited: Option<Error>,
    found: Result<Arc<FoundExport>>,
    census: Option<Census>,
    outcome: Option<Result<T>>,
}

/// Opens every source, and gives it to `visit` while its cells are at hand.
pub(crate) fn open_all<T: Send>(
    context: &FormatContext,
    visit: impl Fn(Source) -> Result<T> + Sync,
) -> Result<OpenedSources<T>> {
    let FoundExports { exports, warnings, .. } = find_exports(context)?;
    let named = exports.iter().map(|(path, _)| &**path).filter(|_| context.inputs.config.well_from.is_some());
    let file_names = read_file_names(&named.collect_vec());
    let stamp = |(path, export): (PathBuf, Result<Box<dyn Export>>)| {
        let stamps = export.as_ref().map_or_else(|_| stamps_of(&path), |export| export.stamps(&path));
        let awaited = stamps.iter().flatten().find_map(|(path, stamp)| awaited(&context.inputs.config, path, *stamp));
        let name = file_names.get(&path).cloned();
        let found = export.and_then(|export| {
            let stamps = stamps?;
            let lasting = stamps.iter().map(|(path, stamp)| (path, lasting_stamp(path, *stamp, &context.inputs.cache)));
            let version = fingerprint(lasting.collect_vec());
            Ok(Arc::new(FoundExport { path: path.clone(), export, stamps, version, name }))
        });
        PendingSource { path, awaited, found, census: None, outcome: None }
    };
    let candidates: Vec<PendingSource<T>> = exports.into_par_iter().map(stamp).collect();
    let parsing = match context.inputs.reading {
        Reading::Repeatedly => Parsing::AllAtOnce,
        _ if candidates.iter().map(PendingSource::parsed_bytes).sum::<u64>() <= SMALL_SCREEN_BYTES => {
            Parsing::AllAtOnce
        }
        Reading::AllFeatures if candidates.len() == 1 => Parsing::AllOfOnePlate,
        _ => Parsing::WhenWanted,
    };
    let open = OpenSources::new(context.inputs.resources.threads());
    let context = Arc::new(CachingOpener {
        context: FormatContext { parsing, ..context.clone() },
        fields: Mutex::default(),
        open,
    });

    // An export is first read by its own counts of objects, and again only if the whole screen's say otherwise.
    let is_large = |candidate: &PendingSource<T>| candidate.parsed_bytes() > LARGE_SOURCE_BYTES;
    let candidates = map_by_size(candidates, is_large, |candidate| context.visit(candidate, None, &visit));
    let policy = ObjectPolicy::of(candidates.iter().filter_map(|candidate| candidate.census.as_ref()));
    let candidates = map_by_size(candidates, is_large, |candidate| match candidate.census.as_ref() {
        Some(census) if policy.for_export(census) != ObjectPolicy::of([census].into_iter()) => {
            let policy = policy.for_export(census);
            context.visit(candidate, Some(policy), &visit)
        }
        _ => candidate,
    });
    // A file that is still arriving is reported as that, since its fault may go away.
    let finish = |PendingSource { path, awaited, outcome, .. }: PendingSource<T>| {
        Some((path, outcome?.map_err(|error| awaited.unwrap_or(error))))
    };
    Ok(OpenedSources { sources: candidates.into_iter().filter_map(finish).collect(), warnings, file_names })
}

impl<T> PendingSource<T> {
    fn parsed_bytes(&self) -> u64 {
        self.found.as_ref().map_or(0, |found| found.parsed_bytes())
    }
}

impl FoundExport {
    fn parsed_bytes(&self) -> u64 {
        if self.export.is_parsed() { self.stamps.iter().map(|(_, stamp)| stamp.bytes).sum() } else { 0 }
    }

    fn read(&self, policy: &ObjectPolicy, context: &FormatContext) -> Result<Source> {
        context.inputs.resources.cancellation.check()?;
        let mut source = reshape(self.export.open(&self.path, policy, context)?)?;
        if let Some((well_from, name)) = context.inputs.config.well_from.as_ref().zip(self.name.as_ref()) {
            source = add_wells(source, well_from, name)?;
        }
        let is_unchanged = self.export.stamps(&self.path)? == self.stamps;
        is_unchanged.then_some(source).ok_or_else(|| Error::changed(&self.path))
    }
}

fn find_exports(context: &FormatContext) -> Result<FoundExports> {
    let inputs = &context.inputs;
    let platemap = inputs.config.platemap.iter().filter_map(Input::as_path);
    let skipped = platemap.chain(inputs.skipped.iter().map(PathBuf::as_path)).collect_vec();
    let paths = inputs.config.cells.iter().filter_map(Input::as_path).collect_vec();
    if inputs.config.well.is_some() && inputs.config.well_from.is_some() {
        return Err(Error::usage("--well and --well-from both say where the wells are").detail("give one of them"));
    }
    let mut files = find_files(&paths, &skipped)?.into_iter().into_group_map_by(|file| format_of(&file.path).name);
    let mut found = FoundExports::default();
    for format in FORMATS {
        (format.find)(files.remove(format.name).unwrap_or_default(), context, &mut found)?;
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

impl CachingOpener {
    /// Describes and visits one source. Without a `policy`, it goes by the source's own counts of objects.
    fn visit<T>(
        self: &Arc<Self>,
        mut candidate: PendingSource<T>,
        policy: Option<ObjectPolicy>,
        visit: impl Fn(Source) -> Result<T>,
    ) -> PendingSource<T> {
        let context = self.for_one_source();
        let attempt = || {
            let found = candidate.found.clone()?;
            if policy.is_none() && found.export.has_objects() {
                let key = ("census", found.version, self.parsing_settings());
                candidate.census =
                    Some(context.inputs.cache.recall(key, || found.export.census(&found.path, &context))?);
            }
            let policy = policy.unwrap_or_else(|| ObjectPolicy::of(candidate.census.iter()));
            let (mut source, _at_hand) = self.describe(found, policy, &context)?;
            source.awaited.clone_from(&candidate.awaited);
            visit(source)
        };
        candidate.outcome = Some(attempt());
        candidate
    }

    /// A source that is not kept gets a spool of its own, which goes when the source is closed.
    fn for_one_source(&self) -> FormatContext {
        match self.context.parsing {
            Parsing::AllAtOnce => self.context.clone(),
            _ => FormatContext { spool: self.context.new_spool(), ..self.context.clone() },
        }
    }

    /// A hash of the settings that change what is made of a text or SQLite table.
    fn parsing_settings(&self) -> u64 {
        let inputs = &self.context.inputs;
        fingerprint((&inputs.keys, &inputs.config.object, inputs.config.encoding))
    }

    /// The source, and its cells if they had to be opened.
    fn describe(
        self: &Arc<Self>,
        found: Arc<FoundExport>,
        policy: ObjectPolicy,
        context: &FormatContext,
    ) -> Result<(Source, Option<Arc<dyn CellSource>>)> {
        let cache = &context.inputs.cache;
        let settings = found.export.is_parsed().then(|| self.parsing_settings());
        let well_from = (&context.inputs.config.well_from, &found.name);
        let version =
            fingerprint(("source", found.version, found.export.content_version(), settings, &policy, well_from));
        let known = cache.get::<(u64, SourceInfo)>(version);
        let (fields, info, cells) = match known.and_then(|(fields, info)| Some((self.recall_fields(fields)?, info))) {
            Some((fields, info)) => (fields, info, None),
            None => {
                let source = found.read(&policy, context)?;
                cache.set(version, &(self.remember_fields(&source.fields), &source.info));
                let cells = source.cells()?;
                self.retain(&found, &cells, context);
                (source.fields, source.info, Some(cells))
            }
        };
        let path = found.path.clone();
        let own = self.clone();
        let open = Box::new(move |spool: Option<&Arc<Spool>>| own.open_again(&found, &policy, spool));
        let mut source = Source::on_demand(&path, fields, info, cells.as_ref(), open);
        source.version = version;
        Ok((source, cells))
    }

    fn retain(&self, found: &FoundExport, cells: &Arc<dyn CellSource>, context: &FormatContext) {
        match found.export.is_parsed() && context.parsing != Parsing::AllAtOnce {
            true => self.open.keep_for_now(cells.clone(), context.spool.bytes()),
            false => self.open.keep(cells.clone()),
        }
    }

    /// Opens the cells of a source that has been described. With a `spool`, all are parsed into it, and its owner
    /// keeps them open.
    ///
    /// Parsing gets a pool of its own. The caller's pool has threads that wait for this source, and a thread that
    /// parsed there could steal such a job and wait for itself.
    fn open_again(
        &self,
        found: &FoundExport,
        policy: &ObjectPolicy,
        spool: Option<&Arc<Spool>>,
    ) -> Result<Arc<dyn CellSource>> {
        let spool = spool.filter(|_| found.export.is_parsed() && self.context.parsing != Parsing::AllAtOnce);
        let context = match spool {
            Some(spool) => FormatContext { spool: spool.clone(), parsing: Parsing::AllAtOnce, ..self.context.clone() },
            None => self.for_one_source(),
        };
        let read = || found.read(policy, &context)?.cells();
        let cells = if found.export.is_parsed() {
            let threads =
                if found.parsed_bytes() > LARGE_SOURCE_BYTES { context.inputs.resources.threads() } else { 1 };
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::internal)?;
            let outcome = std::thread::scope(|scope| scope.spawn(|| pool.install(read)).join());
            outcome.map_err(|_| Error::internal("a reader stopped"))??
        } else {
            read()?
        };
        if spool.is_none() {
            self.retain(found, &cells, &context);
        }
        Ok(cells)
    }

    fn remember_fields(&self, fields: &Fields) -> u64 {
        let mut known = self.fields.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().find(|(_, known)| *known == fields).map(|(&key, _)| key).unwrap_or_else(|| {
            let key = fingerprint(fields);
            self.context.inputs.cache.set(key, fields);
            known.insert(key, fields.clone());
            key
        })
    }

    fn recall_fields(&self, key: u64) -> Option<Fields> {
        let mut known = self.fields.lock().unwrap_or_else(PoisonError::into_inner);
        let fields = known.get(&key).cloned().or_else(|| self.context.inputs.cache.get(key))?;
        known.insert(key, Fields::clone(&fields));
        Some(fields)
    }
}
