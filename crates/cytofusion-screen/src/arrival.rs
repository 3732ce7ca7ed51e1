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
    pub fn awaits(&self, path: &Path, stamp: Stamp) -> Option<Error> {
        let state = match stamp.modified.map(|time| SystemTime::now().duration_since(time)).zip(self.settle) {
            Some((Ok(age), settle)) if age < settle => Some("changed within the time of --settle"),
            Some((Err(_), _)) => Some("is dated in the future, so --settle cannot have passed"),
            _ => None,
        };
        if let Some(state) = state {
            return Some(Error::waiting(format!("{} {state}", path.display())));
        }
        let marker = self.marker.as_ref()?;
        let names = [path.file_name()?.to_string_lossy().into_owned(), stem(path)];
        let beside = names.map(|name| path.with_file_name(format!("{name}.{}", marker.trim_start_matches('.'))));
        let mut places = beside.into_iter().chain(path.ancestors().skip(1).map(|folder| folder.join(marker)));
        (!places.any(|place| Stamp::of(&place).is_ok()))
            .then(|| Error::waiting(format!("{} has no marker {marker} yet", path.display())))
    }
}
