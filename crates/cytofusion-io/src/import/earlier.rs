//! The files that are in the folder already. A second import must double no cell, and lose none.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cytofusion_core::storage::Stamp;
use cytofusion_core::{Config, Error, Result, first_few, storage};
use itertools::Itertools;
use rayon::prelude::*;
use tempfile::TempPath;

use crate::files::paths::{file_stem_for, walk};
use crate::formats::parquet::{PARQUET, open_parquet};
use crate::inputs::Inputs;
use crate::screen::Screen;
use crate::source::{Provenance, Source};

pub(super) struct EarlierImports {
    folder: PathBuf,
    /// The files that an import wrote. No other file is ever touched.
    files: Vec<(PathBuf, Provenance)>,
    pub replaced: usize,
}

/// A path for the source that is the same however the user named it.
pub(super) fn identity(source: &Source) -> String {
    match source.info.stamp {
        // A table in memory has no time, and another table may have the same name.
        Stamp { modified: None, tag: Some(content), .. } => format!("{} ({content:016x})", source.path.display()),
        _ => source.path.canonicalize().as_deref().unwrap_or(&source.path).to_string_lossy().into(),
    }
}

impl EarlierImports {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let paths = walk(folder, 1)?.into_iter().filter(|path| PARQUET.is_named_like(path)).sorted();
        let imported = |path: PathBuf| Some((path.clone(), open_parquet(&path).ok()?.info.footer.imported?));
        Ok(Self {
            folder: folder.into(),
            files: paths.collect_vec().into_par_iter().filter_map(imported).collect(),
            replaced: 0,
        })
    }

    /// Moves `written` into the folder, and returns its path there.
    ///
    /// It replaces the plate's files that it supersedes. Files with other cells of the plate stay.
    pub fn admit(&mut self, written: &Path, new: &Provenance, screen: &Screen, inputs: &Inputs) -> Result<PathBuf> {
        let mut superseded = Vec::new();
        for (path, old) in self.files.iter().filter(|(_, old)| old.barcode == new.barcode) {
            let is_unreadable = |source: &String| {
                let mut paths = screen.unreadable.iter().filter_map(|file| file.path.canonicalize().ok());
                paths.any(|path| path == Path::new(source))
            };
            if let Some(source) = old.sources.keys().find(|source| is_unreadable(source)) {
                return Err(Error::failed(format!(
                    "{} is kept as it was, because {source} cannot be read now",
                    path.display()
                )));
            }
            if old.sources.keys().all(|source| new.sources.contains_key(source))
                || is_superseded(path, old, written, inputs)?
            {
                superseded.push(path.clone());
            }
        }

        // A comparison that was cancelled may have missed an overlap.
        inputs.resources.cancellation.check()?;
        superseded.sort_by_key(|path| path.as_os_str().len());
        let stem = file_stem_for(&new.barcode);
        let names = (1..).map(|piece| {
            self.folder.join(if piece == 1 { format!("{stem}.parquet") } else { format!("{stem}+{piece}.parquet") })
        });
        // The folder may be copied to a disk that takes `p1` for `P1`.
        let taken = walk(&self.folder, 1)?;
        let is_free =
            |path: &PathBuf| !path.exists() && !taken.iter().any(|other| other.as_os_str().eq_ignore_ascii_case(path));
        let path = superseded.iter().cloned().chain(names.filter(is_free)).next().unwrap_or_default();
        let disk = storage::of(&self.folder)?;
        disk.install(TempPath::try_from_path(written).map_err(|error| Error::cannot_write(written, error))?, &path)?;
        superseded.iter().skip(1).try_for_each(|path| disk.remove(path))?;
        self.files.retain(|(path, _)| !superseded.contains(path));
        self.replaced += superseded.len();
        Ok(path)
    }

    /// Removes the files whose sources, unchanged, have now been imported under other plates' names.
    pub fn remove_renamed(&mut self, screen: &Screen) -> Result<()> {
        let sources: BTreeMap<String, Stamp> = screen.files().map(|file| (identity(file), file.info.stamp)).collect();
        for (path, old) in &self.files {
            if !old.sources.is_empty() && old.sources.iter().all(|(source, stamp)| sources.get(source) == Some(stamp)) {
                storage::of(path)?.remove(path)?;
                self.replaced += 1;
            }
        }
        Ok(())
    }
}

/// Whether `written` holds every cell of the earlier file at `path`, whose sources may be copies of the new ones.
///
/// An overlap in part is an error.
fn is_superseded(path: &Path, old: &Provenance, written: &Path, inputs: &Inputs) -> Result<bool> {
    let config = Config { cells: vec![path.into(), written.into()], allow_repeated_ids: true, ..Config::default() };
    let both = Screen::open(&Inputs::new(&config, &inputs.resources))?;
    let earlier = both.files().position(|file| file.path.file_name() == path.file_name());
    if earlier.map_or(Ok(false), |file| both.is_redundant(file))? {
        return Ok(true);
    } else if inputs.config.allow_repeated_ids || both.cells_in_two_files().next().is_none() {
        return Ok(false);
    }
    Err(Error::failed(format!("{} already holds some of the same cells of plate {}", path.display(), old.barcode))
        .detail(format!("it was imported from {}", first_few(old.sources.keys())))
        .detail("import all the plate's sources together, or remove that file, or use another --out"))
}
