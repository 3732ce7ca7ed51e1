//! Screens and jobs as they are sent to another process, without anything that has to be read.

use std::path::PathBuf;
use std::sync::Arc;

use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::settings::Settings;
use cytofusion_core::storage::anchored;
use cytofusion_core::{Config, Error, Resources, Result};
use cytofusion_io::Inputs;
use cytofusion_store::{ContentStore, PartRecord};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::job::Job;
use crate::open_screen::OpenScreen;
use crate::remote::wire::{from_bytes, sees_other_input};

/// What another process needs to open the same [`OpenScreen`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScreenSpec {
    pub id: u64,
    /// The settings that the screen was opened with, as JSON.
    config: String,
    results: Option<PathBuf>,
    archived_times: Vec<(String, String)>,
}

/// What another process needs to make the same [`Job`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobSpec {
    pub screen: ScreenSpec,
    /// The job's settings, as JSON. A query may have other controls and bins than the screen was opened with.
    config: String,
    writes: bool,
    features: Vec<String>,
    /// Each model's name and rules.
    models: Vec<(String, String)>,
    pooled_file: Option<PartRecord>,
}

impl ScreenSpec {
    pub fn of(open: &OpenScreen) -> Self {
        // The other process has another working folder, and is given only plates that have arrived.
        let here = std::env::current_dir().unwrap_or_default();
        let mut config = Config { settle: None, marker: None, ..open.config.clone() };
        config.anchor(&here);
        let results = open.results.as_deref().map(|results| anchored(&here, results));
        Self { id: open.id, config: config.to_json().to_string(), results, archived_times: open.archived_times.clone() }
    }

    /// Opens the screen. It must be called within [`Resources::spawn`].
    pub fn open(&self, resources: &Resources) -> Result<Arc<OpenScreen>> {
        let mut inputs = Inputs::new(&parse(&self.config)?, resources);
        inputs.archived_times.clone_from(&self.archived_times);
        OpenScreen::with_cache_of(self.results.as_deref(), inputs)
            .map_err(|error| sees_other_input("the input").caused_by(error))
    }
}

impl JobSpec {
    pub fn of(job: &Job) -> Self {
        Self {
            screen: ScreenSpec::of(&job.open),
            config: job.config.to_json().to_string(),
            writes: job.store.is_some(),
            features: job.feature_names().map(String::from).collect(),
            models: job.models.iter().map(|model| (model.name.clone(), model.text())).collect(),
            pooled_file: job.pooled_file.clone(),
        }
    }

    pub fn open(&self, open: Arc<OpenScreen>, resources: &Resources) -> Result<Arc<Job>> {
        let column = |name: &String| open.screen.catalog.find(name).ok_or_else(|| sees_other_input(name));
        let features = self.features.iter().map(column).try_collect()?;
        let models = self.models.iter().map(|(name, text)| Model::parse(name, text).map_err(Error::internal));
        let models = models.try_collect()?;
        let job = Job::new(open, &parse(&self.config)?, resources)?;
        let store = self.screen.results.as_deref().filter(|_| self.writes).map(ContentStore::of).transpose()?;
        if let Some((store, file)) = store.as_ref().zip(self.pooled_file.as_ref()) {
            let _ = job.pooled.set(from_bytes(&store.read_document(file)?)?);
        }
        // The scheduler gives this process an assignment for each thread.
        let budget = Budget::new(&job.design, job.pass.bins, resources, resources.threads());
        budget.require_room(&job.design)?;
        Ok(Arc::new(Job { features, models, store, budget, ..job }))
    }
}

fn parse(json: &str) -> Result<Config> {
    Config::from_json(&serde_json::from_str(json).map_err(Error::internal)?)
}
