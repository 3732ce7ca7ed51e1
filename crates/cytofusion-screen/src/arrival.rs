use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::discover::stem;
use crate::{Error, Stamp};

/// How to tell that a file has arrived whole. By default, any that can be read has.
#[derive(Clone, Debug, Default)]
pub struct Arrival {
    /// It has not changed for this long.
    pub settle: Option<Duration>,
    /// A file of this name is in its folder or one above; or beside it, with this for an extension.
    pub marker: Option<String>,
}

impl Arrival {
    /// Why a file must wait, if it must.
    pub(crate) fn awaits(&self, path: &Path, stamp: Stamp) -> Option<Error> {
        let age = stamp.modified.map(|time| SystemTime::now().duration_since(time).unwrap_or_default());
        if age.zip(self.settle).is_some_and(|(age, settle)| age < settle) {
            return Some(Error::waiting(format!("{} changed within the time of --settle", path.display())));
        }
        let marker = self.marker.as_ref()?;
        let names = [path.file_name()?.to_string_lossy().into_owned(), stem(path)];
        let beside = names.map(|name| path.with_file_name(format!("{name}.{}", marker.trim_start_matches('.'))));
        let mut places = beside.into_iter().chain(path.ancestors().skip(1).map(|folder| folder.join(marker)));
        (!places.any(|place| Stamp::of(&place).is_ok()))
            .then(|| Error::waiting(format!("{} has no marker {marker} yet", path.display())))
    }
}
