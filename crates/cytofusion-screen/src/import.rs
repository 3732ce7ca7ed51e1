//! Writing a screen as Parquet, a file for each barcode.

mod earlier;
mod plate_file;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use self::earlier::EarlierFiles;
use crate::{Account, Error, Inputs, Result, Screen};

/// What an import did.
#[derive(Debug, Default)]
pub struct Import {
    pub sources: usize,
    pub account: Account,
    pub cells_written: u64,
    pub files: Vec<PathBuf>,
    /// Files of earlier imports that these have taken the place of.
    pub replaced: usize,
    /// Unreadable sources, then plates that were not written.
    pub failures: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// Imports into `folder`, and calls `progress` with the number of plates done and their total.
///
/// A source or a plate that fails does not stop the others; see [`Import::failures`].
pub fn import(inputs: &Inputs, folder: &Path, progress: &dyn Fn(usize, usize)) -> Result<Import> {
    if crate::bucket::is_url(folder) {
        return Err(Error::usage("import writes to a local folder").detail("name one, and upload its files afterwards"));
    }
    let mut inputs = inputs.clone();
    inputs.use_disk_of(folder);
    let is_apart = |source: &PathBuf| {
        !source
            .canonicalize()
            .ok()
            .zip(folder.canonicalize().ok())
            .is_some_and(|(source, folder)| source.starts_with(folder))
    };
    if !inputs.cells.iter().all(is_apart) {
        return Err(Error::usage(format!("--out {} holds the sources too", folder.display()))
            .detail("its cells would then be there twice; name a new folder, which may be inside that one"));
    }
    inputs.skipped.push(folder.into());
    let screen = Screen::open(&inputs)?;

    let unfinished = folder.join(UNFINISHED);
    let lock =
        fs::create_dir_all(folder).and_then(|()| File::options().create(true).append(true).open(folder.join(LOCK)));
    let lock = lock.map_err(|error| Error::cannot_write(folder, error))?;
    lock.try_lock().map_err(|error| {
        Error::failed(format!("cannot lock {}", folder.display()))
            .detail(error)
            .detail("if another import is writing there, wait for it")
    })?;
    let mut earlier = EarlierFiles::in_folder(folder)?;
    let mut import = Import {
        sources: screen.files().len(),
        account: screen.account(),
        failures: screen.unreadable.iter().map(|file| file.error.clone()).collect(),
        warnings: screen.warnings.clone(),
        ..Import::default()
    };

    let barcodes = (0..screen.plates.len()).collect_vec();
    let barcodes = barcodes.chunk_by(|&a, &b| screen.plates[a].barcode == screen.plates[b].barcode).collect_vec();
    for (done, &plates) in barcodes.iter().enumerate() {
        progress(done, barcodes.len());
        let outcome = match plates.iter().find_map(|&plate| screen.plates[plate].fault.clone()) {
            Some(fault) => Err(fault),
            None => plate_file::write(&screen, plates, &inputs, &unfinished)
                .and_then(|annex| earlier.admit(&unfinished, &annex, &screen, &inputs)),
        };
        match outcome {
            Ok(path) => {
                import.files.push(path);
                import.cells_written += plates.iter().map(|&plate| screen.cells_of(plate)).sum::<u64>();
            }
            Err(error) => import.failures.push(error),
        }
    }
    // It is there only after a failure, and the next import would write over it.
    let _ = fs::remove_file(&unfinished);
    if import.failures.is_empty() {
        earlier.remove_renamed(&screen)?;
    }
    import.replaced = earlier.replaced;
    Ok(import)
}

// Hidden, so that no reader takes them for cells.
const UNFINISHED: &str = ".unfinished";
const LOCK: &str = ".import.lock";
