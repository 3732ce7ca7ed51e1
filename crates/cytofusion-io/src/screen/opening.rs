//! From [`Inputs`] to a [`Screen`].

mod assemble;
pub(crate) mod file_index;
mod missing_wells;
mod plate_names;
mod sources;
mod wells_seen;

use std::cell::LazyCell;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cytofusion_core::{Error, ErrorKind, Input, Result, counted, first_few, storage, without_panic};
use itertools::{Either, Itertools};
use rayon::prelude::*;

use self::file_index::{FileIndex, features_like_metadata};
use self::missing_wells::well_from_remedy;
use self::plate_names::{
    barcodes, is_named_after_path, name_plates_after_paths, plate_paths, refuse_a_plate_for_each_well,
};
use self::sources::{OpenedSources, open_all};
use super::{Screen, UnreadableFile};
use crate::catalog::Catalog;
use crate::catalog::feature_choice::FeatureChoice;
use crate::columns::{Role, find_name};
use crate::formats::context::FormatContext;
use crate::inputs::Inputs;
use crate::platemap::PlateMap;
use crate::source::Source;
use crate::source::cell_file::CellFile;
use crate::source::stats::ImportStats;

type PendingMap = OnceLock<Result<Option<PlateMap>>>;

impl Screen {
    /// Reads the plate map, every Parquet footer and the columns that place and describe the wells,
    /// and of any other format all but its measurements; but nothing of a file that the metadata cache knows.
    ///
    /// A file that cannot be read is set aside in [`Screen::unreadable`], unless none can be.
    pub fn open(inputs: &Inputs) -> Result<Self> {
        if inputs.config.cells.iter().filter_map(Input::as_path).any(storage::is_url) {
            return inputs.resources.install_waiting(|| Self::open_on_this_pool(inputs));
        }
        Self::open_on_this_pool(inputs)
    }

    fn open_on_this_pool(inputs: &Inputs) -> Result<Self> {
        if inputs.config.cells.is_empty() {
            return Err(
                Error::usage("no cells were named").detail("give their files or folders, or a --config that has cells")
            );
        }
        if let Some(url) = inputs.config.platemap.as_ref().and_then(Input::as_path).filter(|path| storage::is_url(path))
        {
            return Err(Error::usage(format!("--platemap {} is in a bucket", url.display())).detail("copy it here"));
        }
        let read = || inputs.config.platemap.as_ref().map(|map| PlateMap::read(map, &inputs.config, &[])).transpose();
        let mut inputs = inputs.clone();
        let platemap = PendingMap::new();
        inputs.keys.is_time_in_map = inputs.config.time_point.is_some()
            && platemap.get_or_init(read).as_ref().is_ok_and(|map| time_column(map.as_ref(), &inputs).is_some());
        let (inputs, context) = (&inputs, FormatContext::new(&inputs));
        // Unless `--time-point` has needed it already, the plate map is read while the files are opened, since most can
        // be opened without knowing its columns.
        let opened = std::thread::scope(|scope| {
            let stopped = || Err(Error::internal("the reading of the plate map stopped"));
            let platemap = &platemap;
            let mapped_plates = &context.mapped_plates;
            scope.spawn(move || {
                let map = platemap.get_or_init(|| without_panic(read).unwrap_or_else(stopped));
                mapped_plates
                    .get_or_init(|| map.iter().flatten().flat_map(PlateMap::plates).map(String::from).collect());
            });
            open_all(&context, |source| visit(source, &context, platemap))
        });
        let mut platemap = platemap.into_inner().unwrap_or(Ok(None))?;
        let OpenedSources { sources, mut warnings, file_names } = opened?;
        let (paths, opened) = sources.into_iter().unzip();
        let mut unreadable = Vec::new();
        let (mut files, first_indexes): (Vec<_>, Vec<_>) =
            set_aside_failures(paths, opened, &mut unreadable)?.into_iter().unzip();
        let plate_paths = plate_paths(&files, &first_indexes, &unreadable, file_names);
        name_plates_after_paths(&mut files, &unreadable, &plate_paths, inputs)
            .map_err(|error| well_from_remedy(&files).into_iter().fold(error, Error::detail))?;
        if let Some((map, input)) = platemap.as_mut().zip(inputs.config.platemap.as_ref())
            && map.has_titles
            && map.path.is_file()
        {
            // Only the cells can tell whether a title in the map is the name of a plate.
            let mut plates = barcodes(&files, &first_indexes);
            plates.extend(inputs.archived_times.iter().map(|(barcode, _)| barcode.as_str()));
            *map = PlateMap::read(input, &inputs.config, &plates)?;
        }

        let (mut catalog, differences) = Catalog::of(&files);
        warnings.extend(differences);
        let described = columns_that_describe_wells(&mut catalog, platemap.as_ref(), &inputs.well_columns);
        let complete = |(index, (file, first)): (usize, (&CellFile, Result<FileIndex>))| {
            let columns = described.iter().filter_map(|&column| catalog.place(index, column)).collect_vec();
            // A column that has numbers here may have text in another file, and so was not indexed.
            let file_index =
                first.and_then(|first| match columns.iter().all(|&column| first.has_metadata_of(column)) {
                    true => Ok(first),
                    false => {
                        FileIndex::recall(file, &first.columns().chain(columns).sorted().dedup().collect_vec(), inputs)
                    }
                });
            let mut file_index = file_index.map_err(|error| file.source.awaited.clone().unwrap_or(error))?;
            file.keys.plate_from_path.iter().for_each(|barcode| file_index.rename_plate(barcode));
            Ok((index, file_index))
        };
        let file_indexes = files.par_iter().zip(first_indexes).enumerate().map(complete).collect();
        let paths = files.iter().map(|file| file.path().into()).collect();
        let file_indexes = set_aside_failures(paths, file_indexes, &mut unreadable)?;
        if plate_paths.is_empty() {
            refuse_a_plate_for_each_well(&files, &file_indexes, inputs)?;
        }

        let mut screen = assemble::screen(files, catalog, &file_indexes, &described, platemap.as_ref(), &context)?;
        screen.time_column = time_column(platemap.as_ref(), inputs);
        screen.map = platemap.map(Arc::new);
        let sources = |count: fn(&ImportStats) -> u64| {
            first_few(screen.files().filter(|file| count(&file.info.stats) > 0).map(|file| file.path.display()))
        };
        warnings.extend(screen.stats().warnings(&sources(|stats| stats.orphaned), &sources(|stats| stats.absent)));
        screen.warnings.splice(..0, warnings);
        let awaited = file_indexes.iter().map(|(file, _)| screen.file(*file));
        unreadable.extend(
            awaited.filter_map(|file| Some(UnreadableFile { path: file.path.clone(), error: file.awaited.clone()? })),
        );
        unreadable.into_iter().for_each(|file| screen.set_aside(file));
        screen.find_measurements_in_text(&file_indexes);
        screen.ignore_features_not_arrived();
        screen.find_count_column(inputs.config.cell_count.as_deref())?;
        if !(inputs.may_be_wells && screen.follow_metadata_prefix(&inputs.well_columns)) {
            screen.leave_out_false_features(&file_indexes, inputs)?;
        }
        screen.warnings.extend(FeatureChoice::of(&inputs.config).idle_exclusions(&screen.catalog));
        screen.check_cells(&file_indexes, inputs)?;
        screen.warnings.sort_by_key(|warning| warning.severity);
        Ok(screen)
    }

    /// Keeps a file that has not arrived whole from having a say in which features are analysed.
    fn ignore_features_not_arrived(&mut self) {
        let arrived = self.files.iter().positions(|file| file.source.awaited.is_none()).collect_vec();
        for column in (0..self.catalog.columns.len()).filter(|_| !arrived.is_empty()) {
            let is_absent = arrived.iter().all(|&file| self.catalog.place(file, column).is_none());
            if is_absent && self.catalog.columns[column].role == Role::Feature {
                self.catalog.columns[column].role = Role::Metadata;
            }
        }
    }
}

/// Returns the successes, and adds the failures to `unreadable`.
///
/// It fails if nothing succeeded, if a failure needs another flag, or if the work was cancelled.
fn set_aside_failures<T>(
    paths: Vec<PathBuf>,
    outcomes: Vec<Result<T>>,
    unreadable: &mut Vec<UnreadableFile>,
) -> Result<Vec<T>> {
    let (good, failed): (Vec<T>, Vec<UnreadableFile>) =
        paths.into_iter().zip(outcomes).partition_map(|(path, outcome)| {
            outcome.map_or_else(|error| Either::Right(UnreadableFile { path, error }), Either::Left)
        });
    if let Some(file) = failed.iter().find(|file| matches!(file.error.kind, ErrorKind::Usage | ErrorKind::Cancelled)) {
        return Err(file.error.clone());
    }
    unreadable.extend(failed);
    unreadable.sort_by_key(|file| file.error.kind == ErrorKind::Waiting);
    match unreadable.as_slice() {
        _ if !good.is_empty() => Ok(good),
        [] => Err(Error::usage("no cell tables were given").detail("name their files or folders")),
        [only] => Err(only.error.clone()),
        [first, others @ ..] => {
            Err(first.error.clone().detail(format!("{} cannot be read either", counted(others.len(), "other file"))))
        }
    }
}

/// The place among the plate map's columns of the one that `--time-point` names.
fn time_column(platemap: Option<&PlateMap>, inputs: &Inputs) -> Option<usize> {
    find_name(platemap?.columns.iter().map(|(name, _)| name.as_str()), inputs.config.time_point.as_ref()?)
}

/// The columns that may have one value in each well. One that the plate map has too is never a feature.
fn columns_that_describe_wells(catalog: &mut Catalog, platemap: Option<&PlateMap>, named: &[String]) -> Vec<usize> {
    let in_platemap = platemap.iter().flat_map(|map| &map.columns).map(|(name, _)| name.as_str());
    let shadowed = in_platemap.clone().filter_map(|name| catalog.find(name)).collect_vec();
    let named = named.iter().filter(|name| find_name(in_platemap.clone(), name).is_none());
    let named = named.filter_map(|name| catalog.find(name)).collect_vec();
    for &column in named.iter().chain(&shadowed) {
        catalog.columns[column].is_text_measurement = false;
        if catalog.columns[column].role == Role::Feature {
            catalog.columns[column].role = Role::Metadata;
        }
    }
    let describes = |index: &usize| {
        let column = &catalog.columns[*index];
        let is_wanted = named.contains(index) || (column.role == Role::Metadata && !shadowed.contains(index));
        is_wanted && !column.data_type.is_nested()
    };
    (0..catalog.columns.len()).filter(describes).collect()
}

/// All that the screen needs of one source, made while its cells are at hand.
fn visit(source: Source, context: &FormatContext, platemap: &PendingMap) -> Result<(CellFile, Result<FileIndex>)> {
    let inputs = &context.inputs;
    if let Some(Err(error)) = platemap.get() {
        return Err(error.clone());
    }
    let mut file = CellFile::new(source, context)?;
    if is_named_after_path(&file, inputs) {
        // The name depends on the other files, and is filled in when all are known.
        file.keys.plate_from_path = Some("?".into());
    }
    let find = |name: &str| find_name(file.names(), name);
    let mapped = || platemap.wait().iter().flatten().flat_map(|map| &map.columns);
    let in_platemap = LazyCell::new(|| mapped().filter_map(|(name, _)| find(name)).collect_vec());
    let named = inputs.well_columns.iter().filter_map(|name| find(name)).collect_vec();
    let keys = file.keys.columns();
    let may_describe_wells = |column: &usize| {
        let role = file.role(*column);
        let data_type = file.data_type(*column);
        let is_metadata = role == Role::Metadata || (role == Role::Feature && !data_type.is_numeric());
        !data_type.is_nested()
            && (named.contains(column) || (is_metadata && !keys.contains(column)))
            && !in_platemap.contains(column)
    };
    let mut columns = (0..file.kinds().len()).filter(may_describe_wells).collect_vec();
    // Programs that name their objects keep the design apart from the measurements.
    if inputs.judges_features && file.keys.well.is_some() && file.source.info.stats.cell_objects.is_empty() {
        let suspects =
            inputs.cache.recall(("features like metadata", file.version()), || features_like_metadata(&file));
        // Indexing reports whatever is wrong with the file.
        columns = columns.into_iter().merge(suspects.unwrap_or_default()).dedup().collect();
    }
    let index = FileIndex::recall(&file, &columns, inputs);
    Ok((file, index))
}
