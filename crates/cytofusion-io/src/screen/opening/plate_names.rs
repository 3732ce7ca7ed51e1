//! The plates of files that have no plate column.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use cytofusion_core::Result;
use itertools::Itertools;

use super::file_index::FileIndex;
use crate::formats::named_wells::FileName;
use crate::inputs::Inputs;
use crate::keys::plate_in_path::{ambiguous, plate_names};
use crate::screen::UnreadableFile;
use crate::source::cell_file::CellFile;

pub(super) fn is_named_after_path(file: &CellFile, inputs: &Inputs) -> bool {
    inputs.config.plate_from.is_some() || file.keys.plate.is_empty()
}

/// For each file that is named after its one well, the path that names its plate.
pub(super) fn plate_paths(
    files: &[CellFile],
    indexes: &[Result<FileIndex>],
    unreadable: &[UnreadableFile],
    mut names: HashMap<PathBuf, Result<FileName, String>>,
) -> HashMap<PathBuf, PathBuf> {
    let mut paths = HashMap::new();
    for (file, index) in files.iter().zip(indexes) {
        let Some(Ok(name)) = names.remove(file.path()) else { continue };
        // `P01.csv` may be a whole plate.
        if index.iter().flat_map(|index| &index.keys).all(|key| key.well == Some(name.found.well)) {
            paths.insert(file.path().into(), name.plate_path);
        }
    }
    if !paths.is_empty() {
        let others = unreadable.iter().filter_map(|file| Some((file.path.clone(), names.remove(&file.path)?.ok()?)));
        paths.extend(others.map(|(path, name)| (path, name.plate_path)));
    }
    paths
}

pub(super) fn name_plates_after_paths(
    files: &mut [CellFile],
    unreadable: &[UnreadableFile],
    plate_paths: &HashMap<PathBuf, PathBuf>,
    inputs: &Inputs,
) -> Result<()> {
    let needs_name = |file: &CellFile| is_named_after_path(file, inputs);
    if !files.iter().any(needs_name) {
        return Ok(());
    }
    let of_plate = |path: &Path| plate_paths.get(path).map_or(path, |plate| plate).to_owned();
    // Unreadable files take part, so that the others keep their names when one breaks.
    let broken = unreadable.iter().map(|file| &*file.path);
    let broken = broken.filter(|path| plate_paths.is_empty() || plate_paths.contains_key(*path));
    let paths = files.iter().filter(|file| needs_name(file)).map(CellFile::path).chain(broken);
    let paths = paths.map(of_plate).unique().collect_vec();
    let names = plate_names(&paths.iter().map(PathBuf::as_path).collect_vec(), inputs.config.plate_from)?;
    let names: HashMap<PathBuf, String> = paths.into_iter().zip(names).collect();
    for file in files.iter_mut().filter(|file| needs_name(file)) {
        file.keys.plate_from_path = Some(names[&of_plate(file.path())].as_str().into());
    }
    Ok(())
}

/// Files named `A01`, `A02`, … are one plate's wells, which their names alone do not show.
pub(super) fn refuse_a_plate_for_each_well(
    files: &[CellFile],
    file_indexes: &[(usize, FileIndex)],
    inputs: &Inputs,
) -> Result<()> {
    let guessed = file_indexes
        .iter()
        .filter(|(file, _)| inputs.config.plate_from.is_none() && files[*file].keys.plate.is_empty());
    let only_well =
        |(_, file_index): &(usize, FileIndex)| file_index.keys.iter().map(|key| key.well).all_equal_value().ok()?;
    if guessed.clone().map(only_well).collect::<Option<Vec<_>>>().is_some_and(|wells| !wells.iter().all_equal()) {
        return Err(ambiguous(&guessed.map(|(file, _)| files[*file].path()).collect_vec()));
    }
    Ok(())
}

/// The distinct plates of the files, once those are named.
pub(super) fn barcodes<'a>(files: &'a [CellFile], indexes: &'a [Result<FileIndex>]) -> Vec<&'a str> {
    let mut barcodes = Vec::new();
    for (file, index) in files.iter().zip(indexes) {
        match &file.keys.plate_from_path {
            Some(barcode) => barcodes.push(&**barcode),
            None => barcodes.extend(index.iter().flat_map(|index| &index.keys).map(|key| &*key.barcode).dedup()),
        }
    }
    let mut barcodes = barcodes.into_iter().unique().collect_vec();
    // A lone file such as `dose.csv` is named after what it shows.
    if barcodes.len() == 1 && files.iter().all(|file| file.keys.plate_from_path.is_some()) {
        barcodes.retain(|barcode| barcode.contains(char::is_numeric));
    }
    barcodes
}
