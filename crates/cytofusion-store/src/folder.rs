//! Where things are in a results folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cytofusion_core::storage::Storage;
use cytofusion_core::{Result, storage};
use cytofusion_io::{MANIFEST, RESULTS_MARKER};
use itertools::Itertools;

use crate::manifest::RunKind;
use crate::part::PartRecord;

/// A results folder, on a disk or in a bucket.
#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub root: PathBuf,
    pub storage: Arc<dyn Storage>,
}

impl Folder {
    pub fn new(root: &Path) -> Result<Self> {
        Ok(Self { root: root.into(), storage: storage::of(root)? })
    }

    pub fn manifest(&self) -> PathBuf {
        self.root.join(MANIFEST)
    }

    pub fn private(&self) -> PathBuf {
        self.root.join(RESULTS_MARKER)
    }

    pub fn store(&self) -> PathBuf {
        self.private().join("files")
    }

    pub fn scratch(&self) -> PathBuf {
        self.private().join("scratch")
    }

    pub fn manifests(&self) -> PathBuf {
        self.private().join("manifests")
    }

    /// One run's copy of the manifest, which a reader pins.
    pub fn manifest_of(&self, run: u64) -> PathBuf {
        self.manifests().join(run.to_string())
    }

    /// The numbers of the runs that have a copy of their manifest.
    pub fn runs(&self) -> Result<Vec<u64>> {
        Ok(self.storage.sizes(&self.manifests())?.keys().filter_map(|name| name.parse().ok()).sorted().collect())
    }

    pub fn cache(&self, command: RunKind) -> PathBuf {
        self.private().join(format!("memo-{}", command.name()))
    }

    pub fn stored(&self, part: &PartRecord) -> PathBuf {
        self.store().join(&part.stored)
    }

    pub fn public(&self, part: &PartRecord) -> PathBuf {
        self.root.join(&part.path)
    }
}

/// The name of the one document that results have.
pub const REPORT: &str = "report.html";

/// Whether the results use this name at the top of their folder for something that is not a table.
pub fn is_reserved(name: &str) -> bool {
    [MANIFEST, REPORT, RESULTS_MARKER].contains(&name)
}

/// Whether a run has published anything in `folder`.
pub fn has_results(folder: &Path) -> bool {
    Folder::new(folder).is_ok_and(|folder| folder.storage.stamp(&folder.manifest()).is_ok())
}
