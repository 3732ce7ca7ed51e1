use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cytofusion_screen::{Error, Result, Screen, bucket, fingerprint};
use tokio::sync::OnceCell;

use super::budget::Budget;
use crate::design::Design;
use crate::phenotypes::Model;
use crate::store::{PartRecord, Shelf, Staging};
use crate::tables::Fit;
use crate::{Analysis, Progress};

/// Every feature's fit, by the name of each group whose controls are on more than one plate.
pub(crate) type PooledFits = HashMap<String, Vec<Fit>>;

/// A screen, and what another process needs to open it too.
#[derive(Debug)]
pub(crate) struct OpenScreen {
    pub screen: Arc<Screen>,
    /// Tells this opening from any other.
    pub(super) id: u64,
    pub(super) analysis: Analysis,
    /// Those whose memo describes its files.
    pub(super) results: Option<PathBuf>,
}

impl OpenScreen {
    /// It blocks.
    pub fn new(analysis: Analysis, results: Option<&Path>) -> Result<Arc<Self>> {
        let (screen, id) = (Arc::new(analysis.open_screen()?), fingerprint((std::process::id(), SystemTime::now())));
        Ok(Arc::new(Self { screen, id, analysis, results: results.map(PathBuf::from) }))
    }

    pub fn for_results(analysis: &Analysis, staging: &Staging) -> Result<Arc<Self>> {
        let mut analysis = analysis.clone();
        analysis.inputs.scratch = Some(staging.shelf.scratch());
        analysis.inputs.memo = staging.memo.clone();
        let open = Self::new(analysis, Some(staging.results()))?;
        staging.save_memo(true).map(|()| open)
    }
}

/// What all the assignments of one analysis share.
#[derive(Clone)]
pub(crate) struct Job {
    pub open: Arc<OpenScreen>,
    pub design: Arc<Design>,
    pub analysis: Analysis,
    /// Columns of the catalogue.
    pub features: Vec<usize>,
    pub models: Vec<Model>,
    pub budget: Budget,
    pub progress: Arc<dyn Progress>,
    pub shelf: Option<Shelf>,
    pub pooled: Arc<OnceCell<PooledFits>>,
    /// Where other processes find the same.
    pub pooled_file: Option<PartRecord>,
}

impl Job {
    /// With no features, models or place to write.
    pub fn new(open: Arc<OpenScreen>, analysis: &Analysis) -> Result<Self> {
        let design = Arc::new(Design::new(open.screen.clone(), analysis)?);
        Ok(Self {
            budget: Budget::new(&design, analysis.bins, analysis.inputs.memory_limit, 1),
            open,
            design,
            analysis: analysis.clone(),
            features: Vec::new(),
            models: Vec::new(),
            progress: Arc::new(()),
            shelf: None,
            pooled: Arc::default(),
            pooled_file: None,
        })
    }

    pub fn with_features(self, features: Vec<usize>) -> Result<Self> {
        // At least two, so that one's blocks keep the threads busy while the other starts or ends.
        let units = (rayon::current_num_threads() / features.len().max(1)).max(2);
        let budget = Budget::new(&self.design, self.analysis.bins, self.analysis.inputs.memory_limit, units);
        budget.require_room(&self.design)?;
        Ok(Self { features, budget, ..self })
    }

    pub fn feature_name(&self, feature: usize) -> &str {
        &self.design.screen.catalog.columns[self.features[feature]].name
    }

    pub fn feature_names(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.features.len()).map(|feature| self.feature_name(feature))
    }

    pub fn shelf(&self) -> Result<&Shelf> {
        self.shelf.as_ref().ok_or_else(|| Error::internal("there is nowhere to write"))
    }

    /// A folder for files that only this process reads.
    pub(super) fn scratch(&self) -> PathBuf {
        self.shelf.as_ref().map_or_else(std::env::temp_dir, Shelf::scratch)
    }
}

/// `path` as a process in any folder would name it.
pub(super) fn absolute(path: &Path) -> PathBuf {
    bucket::anchored(&std::env::current_dir().unwrap_or_default(), path)
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Job").field("features", &self.features.len()).finish_non_exhaustive()
    }
}
