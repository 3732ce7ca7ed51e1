//! The files that are in the folder already. A second import must double no cell, and lose none.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use crate::discover::{FileKind, walk};
use crate::parquet_file::Footers;
use crate::source::Provenance;
use crate::spool::Spool;
use crate::{Error, Inputs, Result, Screen, Source, Stamp, file_stem_for, first_few};

pub(super) struct EarlierFiles {
    folder: PathBuf,
    /// Only those that an import wrote. No other is ever touched.
    files: Vec<(PathBuf, Provenance)>,
    pub replaced: usize,
}

/// The same however the source was named.
pub(super) fn identity(source: &Source) -> String {
    source.path.canonicalize().as_deref().unwrap_or(&source.path).to_string_lossy().into()
}

impl EarlierFiles {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let footers = Footers::new(Arc::new(Spool::new(folder.into())), None);
        let paths =
            walk(folder, 1)?.into_iter().filter(|path| FileKind::by_name(path) == Some(FileKind::Parquet)).sorted();
        let imported = |path: PathBuf| Some((path.clone(), footers.open(&path).ok()?.annex.imported?));
        Ok(Self {
            folder: folder.into(),
            files: paths.collect_vec().into_par_iter().filter_map(imported).collect(),
            replaced: 0,
        })
    }

    /// Moves `written` into the folder: in place of the plate's files that it supersedes, and beside those with other cells.
    pub fn admit(&mut self, written: &Path, new: &Provenance, screen: &Screen, inputs: &Inputs) -> Result<PathBuf> {
        let mut superseded = Vec::new();
        for (path, old) in self.files.iter().filter(|(_, old)| old.barcode == new.barcode) {
            let is_unreadable = |source: &String| {
                screen
                    .unreadable
                    .iter()
                    .any(|file| file.path.canonicalize().is_ok_and(|path| path == Path::new(source)))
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

        superseded.sort_by_key(|path| path.as_os_str().len());
        let stem = file_stem_for(&new.barcode);
        let names = (1..).map(|piece| {
            self.folder.join(if piece == 1 { format!("{stem}.parquet") } else { format!("{stem}+{piece}.parquet") })
        });
        let path = superseded.iter().cloned().chain(names.filter(|path| !path.exists())).next().unwrap_or_default();
        fs::rename(written, &path).map_err(|error| Error::cannot_write(&path, error))?;
        superseded.iter().skip(1).try_for_each(|path| remove(path))?;
        self.files.retain(|(path, _)| !superseded.contains(path));
        self.replaced += superseded.len();
        Ok(path)
    }

    /// Removes the files whose sources, unchanged, have now been imported under other plates' names.
    pub fn remove_renamed(&mut self, screen: &Screen) -> Result<()> {
        let sources: BTreeMap<String, Stamp> = screen.files().map(|file| (identity(file), file.stamp)).collect();
        for (path, old) in &self.files {
            if !old.sources.is_empty() && old.sources.iter().all(|(source, stamp)| sources.get(source) == Some(stamp)) {
                remove(path)?;
                self.replaced += 1;
            }
        }
        Ok(())
    }
}

/// For a file from other sources, which may be copies of these. It refuses one that overlaps in part.
fn is_superseded(path: &Path, old: &Provenance, written: &Path, inputs: &Inputs) -> Result<bool> {
    let both = Screen::open(&Inputs {
        cells: vec![path.into(), written.into()],
        allow_repeated_ids: true,
        ..Inputs::default()
    })?;
    let earlier = both.files().position(|file| file.path.file_name() == path.file_name());
    if earlier.map_or(Ok(false), |file| both.is_redundant(file))? {
        return Ok(true);
    } else if inputs.allow_repeated_ids || both.cells_in_two_files().next().is_none() {
        return Ok(false);
    }
    Err(Error::failed(format!("{} already holds some of the same cells of plate {}", path.display(), old.barcode))
        .detail(format!("it was imported from {}", first_few(old.sources.keys())))
        .detail("import all the plate's sources together, or remove that file, or use another --out"))
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(|error| Error::cannot_write(path, error))
}
