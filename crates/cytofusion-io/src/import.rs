//! Writing a screen as Parquet, a file for each barcode.

mod columns;
mod earlier;
mod plate_file;

use std::fs;
use std::path::{Path, PathBuf};

use cytofusion_core::{Error, Input, Result, Warning, storage};
use itertools::Itertools;

use self::earlier::EarlierImports;
use self::plate_file::ImportTarget;
use crate::inputs::{CellChecks, Inputs, Reading};
use crate::screen::Screen;
use crate::source::stats::ImportStats;

/// What an import read and wrote, and what went wrong.
#[derive(Debug, Default)]
pub struct Import {
    /// The number of sources that were opened. A source is a file, a table in memory, or the tables of one
    /// CellProfiler export.
    pub sources: usize,
    /// What became of the sources' rows.
    pub stats: ImportStats,
    /// The number of cells in [`Self::files`].
    pub cells_written: u64,
    /// The Parquet files that were written, one for each plate barcode with all its time points.
    pub files: Vec<PathBuf>,
    /// The number of files from earlier imports that were overwritten or removed, because the new files
    /// supersede them.
    pub replaced: usize,
    /// An error for each source that could not be read, then one for each plate that was not written.
    pub failures: Vec<Error>,
    /// Problems that stopped no plate from being written, such as features that some files lack.
    pub warnings: Vec<Warning>,
}

/// Imports into `folder`, on the threads of the pool that it is called in.
///
/// A source or a plate that fails does not stop the others; see [`Import::failures`].
pub fn import(inputs: &Inputs, folder: &Path) -> Result<Import> {
    if storage::is_url(folder) {
        return Err(Error::usage("import writes to a local folder").detail("name one, and upload its files afterwards"));
    }
    let mut inputs = inputs.clone();
    // Parsed tables may be as large as the files, so they wait on the same disk.
    let whole_path = std::path::absolute(folder).unwrap_or_default();
    inputs.scratch = whole_path.ancestors().find(|folder| folder.is_dir()).map_or(inputs.scratch, PathBuf::from);
    // The plate map is not imported, but may lie among the sources.
    let platemap = inputs.config.platemap.take();
    inputs.skipped.extend(platemap.as_ref().and_then(Input::as_path).map(PathBuf::from));
    let is_in_folder = |source: &Path| match (source.canonicalize(), folder.canonicalize()) {
        (Ok(source), Ok(folder)) => source.starts_with(folder),
        _ => false,
    };
    if inputs.config.cells.iter().filter_map(Input::as_path).any(is_in_folder) {
        return Err(Error::usage(format!("--out {} holds the sources too", folder.display()))
            .detail("its cells would then be there twice; name a new folder, which may be inside that one"));
    }
    inputs.skipped.push(folder.into());
    inputs.resources.progress.start("reading the sources", None);
    inputs.checks = CellChecks::Enforced;
    inputs.reading = Reading::AllFeatures;
    let screen = Screen::open(&inputs)?;

    let disk = storage::of(folder)?;
    disk.create_folder(folder)?;
    let _lock = disk.lock(&folder.join(LOCK))?.ok_or_else(|| {
        Error::failed(format!("another import is writing to {}", folder.display())).detail("wait for it to end")
    })?;
    let mut earlier = EarlierImports::in_folder(folder)?;
    let mut import = Import {
        sources: screen.files().len(),
        stats: screen.stats(),
        failures: screen.unreadable.iter().map(|file| file.error.clone()).collect(),

        ..Import::default()
    };

    let barcodes = (0..screen.plates.len()).collect_vec();
    let barcodes = barcodes.chunk_by(|&a, &b| screen.plates[a].barcode == screen.plates[b].barcode).collect_vec();
    inputs.resources.progress.start("writing", Some(barcodes.len() as u64));
    let fault = |plates: &[usize]| plates.iter().find_map(|&plate| screen.plates[plate].fault.clone());
    import.failures.extend(barcodes.iter().filter_map(|plates| fault(plates)));
    let keys = columns::keys(&screen);
    for unit in screen.units_of(barcodes.into_iter().filter(|plates| fault(plates).is_none()).collect(), u64::MAX) {
        // A file that a killed import left under one of these names is written over.
        let file = |(index, plates)| ImportTarget { plates, path: folder.join(format!("{UNFINISHED}{index}")) };
        let files = unit.into_iter().enumerate().map(file).collect_vec();
        match plate_file::write(&screen, &keys, &files, &inputs) {
            Err(error) => import.failures.push(error),
            Ok(provenances) => {
                for (file, provenance) in files.iter().zip(provenances) {
                    match earlier.admit(&file.path, &provenance, &screen, &inputs) {
                        Ok(path) => {
                            import.files.push(path);
                            import.cells_written +=
                                file.plates.iter().map(|&plate| screen.cells_of(plate)).sum::<u64>();
                        }
                        Err(error) => import.failures.push(error),
                    }
                }
            }
        }
        // The unfinished files are still there only after a failure.
        files.iter().for_each(|file| _ = fs::remove_file(&file.path));
        inputs.resources.progress.advance(files.len() as u64);
        inputs.resources.cancellation.check()?;
    }
    import.files.sort();
    import.warnings = screen.all_warnings();
    if import.failures.is_empty() {
        earlier.remove_renamed(&screen)?;
    }
    import.replaced = earlier.replaced;
    Ok(import)
}

// The unfinished files and the lock are hidden, so that no reader takes them for cells.
const UNFINISHED: &str = ".unfinished-";
const LOCK: &str = ".import.lock";
