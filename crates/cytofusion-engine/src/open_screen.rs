//! Opening a screen with the user's conditions on its wells and cells.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cytofusion_core::{Config, Error, MetadataCache, Resources, Result, fingerprint};
use cytofusion_io::{Inputs, Screen, is_key};
use cytofusion_store::read_cache;

use crate::design::well_conditions;
use crate::predicate::Predicate;
use crate::segmentation::without_mis_segmented;
use crate::where_predicate::WherePredicate;

/// Queries keep the wells of so many interleaved rows, at two bytes each, or of fewer under a low memory limit.
const MAX_ROW_WELLS: usize = 32 << 20;

/// A screen, and what another process needs to open it too.
#[derive(Debug)]
pub struct OpenScreen {
    pub screen: Arc<Screen>,
    /// Differs each time a screen is opened, so that an executor can tell when to open it afresh.
    pub(crate) id: u64,
    pub(crate) config: Config,
    /// The results folder whose metadata cache describes the screen's files.
    pub(crate) results: Option<PathBuf>,
    pub(crate) cache: MetadataCache,
}

impl OpenScreen {
    /// Reads the footers and the key columns. It must be called within [`Resources::install`] or [`Resources::spawn`].
    pub fn new(mut inputs: Inputs, results: Option<&Path>) -> Result<Arc<Self>> {
        let config = inputs.config.clone();
        let conditions =
            well_conditions(&config).into_iter().filter_map(|(flag, sql)| Some(Predicate::parse(flag, sql?)));
        let conditions = conditions.collect::<Result<Vec<_>>>()?;
        let cell_filter = config.cell_filter.as_deref().map(|sql| Predicate::parse("--where", sql)).transpose()?;

        let grouping =
            config.control_group.iter().chain(&config.treatment).chain(&config.dose).chain(&config.reagent).cloned();
        let named = conditions.iter().flat_map(Predicate::names).chain(grouping);
        inputs.well_columns.extend(named.filter(|name| !is_key(name)));
        let screen = Arc::new(Screen::open(&inputs)?);
        let bind = |predicate| WherePredicate::with_controls(&screen, &predicate, &inputs).map(Arc::new);
        let cell_filter = cell_filter.map(bind).transpose()?;
        let mut screen = Arc::into_inner(screen).ok_or_else(|| Error::internal("the screen is still in use"))?;
        if let Some(filter) = cell_filter.clone() {
            screen.filter(filter)?;
        }
        if config.clean_cells {
            screen = without_mis_segmented(screen, cell_filter, &inputs)?;
        }
        let id = fingerprint((std::process::id(), SystemTime::now()));
        Ok(Arc::new(Self {
            screen: Arc::new(screen),
            id,
            config,
            results: results.map(PathBuf::from),
            cache: inputs.cache,
        }))
    }

    /// Like [`Self::new`], but uses the metadata cache of `results`, so that known files need not be read again.
    pub(crate) fn with_cache_of(results: Option<&Path>, config: &Config, resources: &Resources) -> Result<Arc<Self>> {
        let mut inputs = Inputs::new(config, resources);
        inputs.cache = results.map(read_cache).unwrap_or_default();
        inputs.room_for_row_wells = Arc::new(MAX_ROW_WELLS.min(resources.memory_limit as usize / 64).into());
        Self::new(inputs, results)
    }
}
