//! What all the assignments of one analysis share.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Config, Error, Resources, Result};
use cytofusion_io::CellColumns;
use cytofusion_stats::BinCount;
use cytofusion_store::tables::{ControlFit, WELL_STATISTICS, WellTable};
use cytofusion_store::{ContentStore, PartRecord};
use tokio::sync::OnceCell;

use super::budget::Budget;
use crate::conditions::control_percentiles::{ControlPercentiles, Thresholds};
use crate::conditions::formulas::Formula;
use crate::conditions::on_wells::SqlConditions;
use crate::open_screen::OpenScreen;
use cytofusion_analysis::design::Design;

/// Every feature's fit, by the name of each control group that spans plates.
pub(crate) type PooledFits = HashMap<String, Vec<ControlFit>>;

/// A screen with its design, the features and models to apply, and the resources to do so.
#[derive(Clone)]
pub(crate) struct Job {
    pub open: Arc<OpenScreen>,
    pub design: Arc<Design>,
    pub config: Config,
    pub pass: PassSettings,
    /// The features to read, as columns of the catalogue.
    pub features: Vec<usize>,
    pub models: Vec<Model>,
    /// See [`Self::formulas`].
    pub formulas: Arc<OnceLock<(Vec<Formula>, Thresholds)>>,
    /// Whether the rows are wells, which have values but no cells to bin.
    pub is_table_of_wells: bool,
    pub budget: Budget,
    pub resources: Resources,
    /// Where results are written. A query has none.
    pub store: Option<ContentStore>,
    pub pooled: Arc<OnceCell<PooledFits>>,
    /// The file from which executors read `pooled`, the fits of the control groups that span plates.
    pub pooled_file: Option<PartRecord>,
}

/// All the settings that the pass over the cells sees. They are hashed into the versions of the files that it writes.
#[derive(Clone, Hash)]
pub(crate) struct PassSettings {
    pub bins: BinCount,
    /// For each of [`WELL_STATISTICS`], whether it is wanted.
    pub statistics: Vec<bool>,
}

impl Job {
    /// A job that has no features, no models and no place to write yet.
    pub fn new(open: Arc<OpenScreen>, config: &Config, resources: &Resources) -> Result<Self> {
        let design = Arc::new(Design::new(open.screen.clone(), config, &SqlConditions)?);
        Ok(Self {
            budget: Budget::new(&design, config.bins, resources, 1),
            open,
            design,
            config: config.clone(),
            features: Vec::new(),
            models: Vec::new(),
            formulas: Arc::default(),
            is_table_of_wells: false,
            pass: PassSettings {
                bins: config.bins,
                statistics: WELL_STATISTICS.iter().map(|statistic| (statistic.is_wanted)(config)).collect(),
            },
            resources: resources.clone(),
            store: None,
            pooled: Arc::default(),
            pooled_file: None,
        })
    }

    pub fn with_features(self, features: Vec<usize>) -> Result<Self> {
        let units = self.budget.units_for(features.len());
        let budget = Budget::new(&self.design, self.pass.bins, &self.resources, units);
        budget.require_room(&self.design)?;
        Ok(Self { features, budget, ..self })
    }

    /// The derived columns and gates, with the percentiles of the controls that they use. Those are worked out once.
    pub fn formulas(&self) -> Result<&(Vec<Formula>, Thresholds)> {
        if let Some(known) = self.formulas.get() {
            return Ok(known);
        }
        let typed = Formula::all(&self.config, &CellColumns::of(&self.design.screen).schema, &self.models)?;
        let mut percentiles = ControlPercentiles::new(&self.design, &self.open.cache, true);
        // The work is done outside the lock, since a thread of the pool that waited for it could be needed for it.
        let formulas = Formula::filled_in(typed, &mut percentiles)?;
        Ok(self.formulas.get_or_init(|| (formulas, percentiles.thresholds)))
    }

    /// The tables with rows for each well and feature that a run writes.
    pub fn well_tables(&self) -> &'static [WellTable] {
        if self.is_table_of_wells { &[WellTable::Means] } else { &WellTable::ALL }
    }

    /// In a table of wells, the column of the catalogue that counts the cells.
    pub fn count_column(&self) -> Option<usize> {
        self.design.screen.count_column().filter(|_| self.is_table_of_wells)
    }

    /// The control groups whose cutoffs a plate is binned with.
    pub fn binned_groups(&self, plate: usize) -> impl Iterator<Item = usize> {
        self.design.groups_on(plate).filter(|_| !self.is_table_of_wells)
    }

    pub fn feature_name(&self, feature: usize) -> &str {
        &self.design.screen.catalog.columns[self.features[feature]].name
    }

    pub fn feature_names(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.features.len()).map(|feature| self.feature_name(feature))
    }

    pub fn store(&self) -> Result<&ContentStore> {
        self.store.as_ref().ok_or_else(|| Error::internal("there is nowhere to write"))
    }

    /// A folder for files that only this process reads.
    pub(super) fn scratch(&self) -> PathBuf {
        self.store.as_ref().map_or_else(std::env::temp_dir, ContentStore::scratch)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Job").field("features", &self.features.len()).finish_non_exhaustive()
    }
}
