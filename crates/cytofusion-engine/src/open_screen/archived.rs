//! Which plates of some results have lost their files, as far as can be told before the screen is opened.

use std::path::Path;

use cytofusion_core::storage;
use cytofusion_store::{Manifest, PlateRecord, PlateState};

/// The barcode and the time point of each plate that has one, and whose files are gone.
pub(crate) fn archived_times(manifest: &Manifest) -> Vec<(String, String)> {
    let time_of = |plate: &PlateRecord| {
        let id = plate.plate.as_str();
        // Only the names of plates that were imaged several times hold their time.
        let time = plate.time_point.as_deref().or_else(|| Some(id.rsplit_once('@')?.1))?;
        let barcode = id.strip_suffix(&format!("@{time}")).unwrap_or(id);
        let is_gone = plate.state == PlateState::Archived || !plate.inputs.iter().all(|path| exists(Path::new(path)));
        is_gone.then(|| (barcode.into(), time.into()))
    };
    manifest.stored_plates().filter_map(time_of).collect()
}

/// Whether a source is still there. The source of a CellProfiler export is a folder, or the start of its files' names.
pub(crate) fn exists(source: &Path) -> bool {
    let has_images = |folder: &Path, start: &str| {
        let mut names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.any(|name| name.to_str().is_some_and(|name| name.starts_with(start) && name.contains("Image.")))
    };
    match storage::of(source).and_then(|storage| storage.size(source)) {
        Ok(Some(_)) => !source.is_dir() || has_images(source, ""),
        _ => source
            .parent()
            .zip(source.file_name())
            .is_some_and(|(folder, start)| has_images(folder, &start.to_string_lossy())),
    }
}
