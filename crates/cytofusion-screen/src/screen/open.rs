//! From [`Inputs`] to a [`Screen`].

use std::path::{Path, PathBuf};

use itertools::{Either, Itertools};
use rayon::prelude::*;

use super::survey::Survey;
use super::{Inputs, Screen, UnreadableFile, assemble};
use crate::cell_file::CellFile;
use crate::path_plates::{ambiguous, mentions, plate_names};
use crate::platemap::PlateMap;
use crate::{Account, Catalog, Error, ErrorKind, Result, Role, counted, find_name, first_few, source};

impl Screen {
    /// Reads the plate map, every Parquet footer and the columns that place and describe the wells,
    /// and all of any other format; but nothing of a file that the memo knows.
    ///
    /// A file that cannot be read is set aside in [`Screen::unreadable`], unless none can be.
    pub fn open(inputs: &Inputs) -> Result<Self> {
        if let Some(url) = inputs.platemap.as_ref().filter(|path| crate::bucket::is_url(path)) {
            return Err(Error::usage(format!("--platemap {} is in a bucket", url.display())).detail("copy it here"));
        }
        let platemap = inputs.platemap.as_ref().map(|path| PlateMap::read(path, &inputs.keys)).transpose()?;
        let (sources, mut warnings) = source::open_all(inputs)?;
        let cell_file = |(path, source): (PathBuf, Result<crate::Source>)| {
            let awaited = source.as_ref().ok().and_then(|source| source.awaited.clone());
            (
                path,
                source.and_then(|source| CellFile::new(source, &inputs.keys)).map_err(|error| awaited.unwrap_or(error)),
            )
        };
        let (paths, opened) = sources.into_par_iter().map(cell_file).unzip();
        let mut unreadable = Vec::new();
        let mut files = set_aside_failures(paths, opened, &mut unreadable)?;
        name_plates_after_paths(&mut files, &unreadable, inputs)?;

        let (mut catalog, differences) = Catalog::of(&files);
        warnings.extend(differences);
        let described = columns_that_describe_wells(&mut catalog, platemap.as_ref(), &inputs.well_columns);
        let survey = |(index, file): (usize, &CellFile)| {
            let columns = described.iter().map(|&column| catalog.place(index, column)).collect_vec();
            let survey =
                inputs.memo.recall(("survey", file.version(), &columns), || Survey::of(file, columns.iter().copied()));
            Ok((index, survey.map_err(|error| file.source.awaited.clone().unwrap_or(error))?))
        };
        let surveys = files.par_iter().enumerate().map(survey).collect();
        let paths = files.iter().map(|file| file.path().into()).collect();
        let surveys = set_aside_failures(paths, surveys, &mut unreadable)?;
        refuse_a_plate_for_each_well(&files, &surveys, inputs)?;

        let mut screen = assemble::screen(files, catalog, &surveys, &described, platemap.as_ref())?;
        screen.memo = inputs.memo.clone();
        let sources = |count: fn(&Account) -> u64| {
            first_few(screen.files().filter(|file| count(&file.account) > 0).map(|file| file.path.display()))
        };
        warnings.extend(
            screen.account().warnings(&sources(|account| account.orphaned), &sources(|account| account.absent)),
        );
        screen.warnings.splice(..0, warnings);
        let awaited = surveys.iter().map(|(file, _)| screen.file(*file));
        unreadable.extend(
            awaited.filter_map(|file| Some(UnreadableFile { path: file.path.clone(), error: file.awaited.clone()? })),
        );
        unreadable.into_iter().for_each(|file| screen.set_aside(file));
        screen.find_measurements_in_text();
        screen.ignore_features_not_arrived();
        match (!inputs.allow_repeated_ids).then(|| screen.cells_in_two_files().next()).flatten() {
            Some(repeat) => Err(repeat),
            None => Ok(screen),
        }
    }

    /// A file that must wait has no say in what is analysed.
    fn ignore_features_not_arrived(&mut self) {
        let arrived = self.files.iter().positions(|file| file.source.awaited.is_none()).collect_vec();
        for column in (0..self.catalog.columns.len()).filter(|_| !arrived.is_empty()) {
            let is_absent = arrived.iter().all(|&file| self.catalog.place(file, column).is_none());
            if is_absent && self.catalog.columns[column].role == Role::Feature {
                self.catalog.columns[column].role = Role::Metadata;
            }
        }
    }

    /// Marks the plates that an unreadable file is known to be part of, or is named after.
    pub(super) fn set_aside(&mut self, file: UnreadableFile) {
        for plate in &mut self.plates {
            let paths = || plate.parts.iter().map(|part| self.files[part.file].path());
            let is_named_after = |path: &Path| mentions(path, &plate.barcode);
            if paths().contains(&*file.path) || (is_named_after(&file.path) && paths().all(is_named_after)) {
                plate.fault = Some(file.fault_of(&plate.id));
            }
        }
        self.unreadable.push(file);
    }
}

/// The successes, if there are any and no failure is the user's to mend with a flag.
fn set_aside_failures<T>(
    paths: Vec<PathBuf>,
    outcomes: Vec<Result<T>>,
    unreadable: &mut Vec<UnreadableFile>,
) -> Result<Vec<T>> {
    let (good, failed): (Vec<T>, Vec<UnreadableFile>) =
        paths.into_iter().zip(outcomes).partition_map(|(path, outcome)| {
            outcome.map_or_else(|error| Either::Right(UnreadableFile { path, error }), Either::Left)
        });
    if let Some(file) = failed.iter().find(|file| file.error.kind == ErrorKind::Usage) {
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

fn name_plates_after_paths(files: &mut [CellFile], unreadable: &[UnreadableFile], inputs: &Inputs) -> Result<()> {
    let needs_name = |file: &CellFile| inputs.plate_from.is_some() || file.keys.plate.is_none();
    if !files.iter().any(needs_name) {
        return Ok(());
    }
    // Unreadable files take part, so that the others keep their names when one breaks.
    let paths = files.iter().filter(|file| needs_name(file)).map(CellFile::path);
    let names = plate_names(&paths.chain(unreadable.iter().map(|file| &*file.path)).collect_vec(), inputs.plate_from)?;
    for (file, name) in files.iter_mut().filter(|file| needs_name(file)).zip(names) {
        file.keys.plate_from_path = Some(name.into());
    }
    Ok(())
}

/// Files named `A01`, `A02`, … are one plate's wells, which their names alone do not show.
fn refuse_a_plate_for_each_well(files: &[CellFile], surveys: &[(usize, Survey)], inputs: &Inputs) -> Result<()> {
    let guessed = surveys.iter().filter(|(file, _)| inputs.plate_from.is_none() && files[*file].keys.plate.is_none());
    let only_well = |(_, survey): &(usize, Survey)| survey.keys.iter().map(|key| key.well).all_equal_value().ok()?;
    if guessed.clone().map(only_well).collect::<Option<Vec<_>>>().is_some_and(|wells| !wells.iter().all_equal()) {
        return Err(ambiguous(&guessed.map(|(file, _)| files[*file].path()).collect_vec()));
    }
    Ok(())
}

/// A column that the plate map has too is metadata, whatever its name.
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
