//! Telling whether a file has arrived whole.

use std::path::Path;
use std::time::SystemTime;

use cytofusion_core::storage::Stamp;
use cytofusion_core::{Config, Error, storage};

use crate::formats::stem;

/// Why a file must wait, if `--settle` or `--marker` says that it has not arrived whole.
///
/// Without either setting, any file that can be read has arrived.
pub fn awaited(config: &Config, path: &Path, stamp: Stamp) -> Option<Error> {
    let state = match stamp.modified.map(|time| SystemTime::now().duration_since(time)).zip(config.settle) {
        Some((Ok(age), settle)) if age < settle => Some("changed within the time of --settle"),
        Some((Err(_), _)) => Some("is dated in the future, so --settle cannot have passed"),
        _ => None,
    };
    if let Some(state) = state {
        return Some(Error::waiting(format!("{} {state}", path.display())));
    }
    let marker = config.marker.as_ref()?;
    let names = [path.file_name()?.to_string_lossy().into_owned(), stem(path)];
    let beside = names.map(|name| path.with_file_name(format!("{name}.{}", marker.trim_start_matches('.'))));
    let mut places = beside.into_iter().chain(path.ancestors().skip(1).map(|folder| folder.join(marker)));
    (!places.any(|place| storage::stamp(&place).is_ok()))
        .then(|| Error::waiting(format!("{} has no marker {marker} yet", path.display())))
}
