//! Files by their names.

use std::path::{Path, PathBuf};

use cytofusion_core::{Error, Result};
use twox_hash::XxHash64;
use walkdir::{DirEntry, WalkDir};

/// The hidden part of a results folder. Results are never searched for cells.
pub const RESULTS_MARKER: &str = ".cytofusion";

/// The file that a run writes last.
pub const MANIFEST: &str = "manifest.json";

/// Whether `folder` is a results folder. The marker alone does not count: a run that was refused or killed may have
/// left it there, and it must not hide the user's own files.
pub(crate) fn holds_results(folder: &Path) -> bool {
    let private = folder.join(RESULTS_MARKER);
    let has_begun_to_publish = || private.join("manifests").read_dir().is_ok_and(|mut runs| runs.next().is_some());
    private.exists() && (folder.join(MANIFEST).exists() || has_begun_to_publish())
}

/// The files in `folder` and below, but for hidden ones and results.
pub(crate) fn walk(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let is_searched = |entry: &DirEntry| {
        let holds_results = entry.file_type().is_dir() && holds_results(entry.path());
        (entry.depth() == 0 || !is_hidden(&entry.file_name().to_string_lossy())) && !holds_results
    };
    for entry in WalkDir::new(folder).max_depth(depth).follow_links(true).into_iter().filter_entry(is_searched) {
        let entry = entry.map_err(|error| Error::cannot_open(&PathBuf::from(error.path().unwrap_or(folder)), error))?;
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

pub(crate) fn is_hidden(name: &str) -> bool {
    // What Windows, macOS, NAS boxes, Spark and Delta Lake keep beside a user's files.
    const NAMES: [&str; 16] = [
        "$RECYCLE.BIN",
        "RECYCLER",
        "System Volume Information",
        "__MACOSX",
        "Network Trash Folder",
        "lost+found",
        "#recycle",
        "#snapshot",
        "~snapshot",
        "_temporary",
        "_delta_log",
        "_change_data",
        "_spark_metadata",
        "_SUCCESS",
        "_metadata",
        "_common_metadata",
    ];
    const STARTS: [&str; 7] = [".", "~$", "@eaDir", "@Recycle", "@Recently-Snapshot", "_committed_", "_started_"];
    NAMES.iter().any(|known| name.eq_ignore_ascii_case(known)) || STARTS.iter().any(|start| name.starts_with(start))
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Whether the file, or what it unzips to, has one of `extensions`.
pub(crate) fn has_extension_unzipped(path: &Path, extensions: &[&str]) -> bool {
    has_extension(path, extensions)
        || (has_extension(path, &["gz"]) && has_extension(&path.with_extension(""), extensions))
}

/// The file's name without `extensions`, or those of compression and of workbooks.
pub(crate) fn stem_without(path: &Path, extensions: &[&str]) -> String {
    let mut name = Path::new(path.file_name().unwrap_or_default());
    while has_extension(name, extensions) || has_extension(name, &["snappy", "zstd", "gz", "xlsx", "xlsm"]) {
        name = Path::new(name.file_stem().unwrap_or_default());
    }
    name.to_string_lossy().into_owned()
}

/// `name` itself where every file system and Parquet reader takes that; otherwise what is safe of it, and a hash.
pub fn file_stem_for(name: &str) -> String {
    let is_safe = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_' || *letter == '-';
    // Readers pass over names that start with `_`.
    let safe: String =
        name.chars().filter(is_safe).skip_while(|letter| !letter.is_ascii_alphanumeric()).take(80).collect();
    if safe == name && !name.is_empty() {
        safe
    } else {
        format!("{safe}+{:016x}", XxHash64::oneshot(0, name.as_bytes()))
    }
}
