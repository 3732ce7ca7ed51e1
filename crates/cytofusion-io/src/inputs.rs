//! All that it takes to open a screen.

use std::path::PathBuf;

use cytofusion_core::{Config, MetadataCache, Resources};

use crate::keys::KeyChoice;

/// The user's settings, and what the caller adds to them.
#[derive(Clone, Debug)]
pub struct Inputs {
    pub config: Config,
    pub resources: Resources,
    /// Columns of the cells to use as facts about wells, whatever their names suggest. Names that
    /// the cells do not have are passed over, as they may be the plate map's.
    pub well_columns: Vec<String>,
    /// The folder in which parsed text and SQLite tables are kept while the screen is open.
    pub scratch: PathBuf,
    /// Files and folders that hold no cells, besides the plate map.
    pub skipped: Vec<PathBuf>,
    pub cache: MetadataCache,
    pub(crate) keys: KeyChoice,
}

impl Inputs {
    pub fn new(config: &Config, resources: &Resources) -> Self {
        Self {
            keys: KeyChoice {
                plate: config.plate.clone(),
                well: config.well.clone(),
                time_point: config.time_point.clone(),
            },
            config: config.clone(),
            resources: resources.clone(),
            well_columns: Vec::new(),
            scratch: std::env::temp_dir(),
            skipped: Vec::new(),
            cache: MetadataCache::default(),
        }
    }
}
