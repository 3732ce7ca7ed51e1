//! What has become of the files that the previous results were made from.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use cytofusion_io::{Screen, Source};
use cytofusion_store::{Manifest, PlateRecord, PlateState, RunRecord};

use crate::open_screen::archived::exists;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// The file is read as it was, perhaps under another name.
    Same,
    Changed,
    /// The file is there, and the arguments no longer lead to it.
    Unnamed,
    Gone,
}

/// A file's *looks*: its size, and its time of modification in milliseconds. A renamed file is recognised by them.
type Looks = (Option<u64>, Option<u64>);

fn looks(bytes: Option<u64>, modified: Option<f64>) -> Looks {
    (bytes, modified.map(|seconds| (seconds * 1e3) as u64))
}

fn looks_of(file: &Source) -> Looks {
    looks(Some(file.info.stamp.bytes), file.info.stamp.modified.map(RunRecord::time))
}

pub(super) struct EarlierInputs<'a> {
    screen: &'a Screen,
    before: HashMap<&'a Path, Looks>,
    /// The looks of each of the screen's files, or `None` for a file that cannot be read.
    now: HashMap<&'a Path, Option<Looks>>,
    /// The looks of the files that are at new paths.
    new: HashSet<Looks>,
    /// Whether the screen has been moved or copied, so that what lies at its old paths is no longer its own.
    has_moved: bool,
}

impl<'a> EarlierInputs<'a> {
    pub fn new(previous: &'a Manifest, screen: &'a Screen) -> Self {
        let before: HashMap<&Path, Looks> =
            previous.inputs.iter().map(|input| (Path::new(&input.path), looks(input.bytes, input.modified))).collect();
        let readable = screen.files().map(|file| (&*file.path, Some(looks_of(file))));
        let now: HashMap<&Path, _> = readable.chain(screen.unreadable.iter().map(|file| (&*file.path, None))).collect();
        let new = screen.files().filter(|file| !before.contains_key(&*file.path)).map(looks_of);
        let new = new.filter(|(_, modified)| modified.is_some()).collect();
        let shares_a_plate = previous.stored_plates().any(|plate| screen.find_plate(&plate.plate).is_some());
        let has_moved = shares_a_plate && !now.keys().any(|path| before.contains_key(path));
        Self { screen, before, now, new, has_moved }
    }

    pub fn fate(&self, path: &str) -> Fate {
        let (path, before) = (Path::new(path), self.before.get(Path::new(path)));
        match self.now.get(path) {
            Some(now) if now.as_ref() == before => Fate::Same,
            Some(_) => Fate::Changed,
            None if before.is_some_and(|looks| self.new.contains(looks)) => Fate::Same,
            None if !self.has_moved && exists(path) => Fate::Unnamed,
            None => Fate::Gone,
        }
    }

    /// Whether a file is neither one of the earlier ones, nor one of those under another name.
    pub fn is_new(&self, file: &Source) -> bool {
        !self.before.contains_key(&*file.path) && !self.before.values().any(|looks| *looks == looks_of(file))
    }

    /// Whether the cells of a plate that the screen lacks are gone, and not only left out or named otherwise.
    pub fn is_archived(&self, plate: &PlateRecord, previous: &Manifest) -> bool {
        let fates: Vec<Fate> = plate.inputs.iter().map(|path| self.fate(path)).collect();
        if fates.contains(&Fate::Gone) {
            return true;
        }
        let is_its_successor = |now: usize| {
            let own = &self.screen.plates[now];
            let is_its_file =
                |file: usize| plate.inputs.iter().any(|path| self.screen.file(file).path == Path::new(path));
            Some(self.screen.cells_of(now)) == plate.cells
                && own.parts.iter().any(|part| is_its_file(part.file))
                && previous.stored_plates().all(|known| known.plate != own.id)
        };
        let was_lost = plate.state == PlateState::Archived || fates.contains(&Fate::Changed);
        was_lost && !(0..self.screen.plates.len()).any(is_its_successor)
    }
}
