//! Which plates an unreadable file spoils.

use std::path::Path;

use itertools::Itertools;

use super::{Screen, UnreadableFile};
use crate::keys::plate_in_path::mentions;

impl Screen {
    /// Marks the plates that an unreadable file is known to be part of, or is named after.
    pub(super) fn set_aside(&mut self, file: UnreadableFile) {
        for plate in &mut self.plates {
            let paths = || plate.parts.iter().map(|part| self.files[part.file].path());
            let is_named_after = |path: &Path| mentions(path, &plate.barcode);
            if paths().contains(&*file.path) || (is_named_after(&file.path) && paths().all(is_named_after)) {
                plate.fault = Some(file.fault_of(&plate.id));
            }
        }
        self.unreadable.push(file);
    }
}
