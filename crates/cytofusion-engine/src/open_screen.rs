//! Opening a screen with the user's conditions on its wells and cells.

pub(crate) mod archived;
pub(crate) mod well_table;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cytofusion_core::{Config, Error, MetadataCache, Result, fingerprint};
use cytofusion_io::{CellFilter, Inputs, Screen};
use cytofusion_store::read_cache;

use crate::conditions::on_wells::SqlConditions;
use crate::conditions::predicate::Predicate;
use crate::conditions::where_predicate::WherePredicate;
use cytofusion_analysis::cells::without_mis_segmented;
use cytofusion_analysis::design::named_columns;

/// The most rows of interleaved wells for which queries remember each row's well, at two bytes a row. A low memory
/// limit allows fewer.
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
    /// See [`Inputs::archived_times`].
    pub(crate) archived_times: Vec<(String, String)>,
}

impl OpenScreen {
    /// Reads the footers and the key columns. It must be called within `Resources::install` or `Resources::spawn`.
    pub fn new(mut inputs: Inputs, results: Option<&Path>) -> Result<Arc<Self>> {
        let config = inputs.config.clone();
        inputs.well_columns.extend(named_columns(&config, &SqlConditions)?);
        let cell_filter = config.cell_filter.as_deref().map(|sql| Predicate::parse("--where", sql)).transpose()?;
        let screen = Arc::new(Screen::open(&inputs)?);
        let bind = |predicate| WherePredicate::with_controls(&screen, &predicate, &inputs).map(Arc::new);
        let cell_filter = cell_filter.map(bind).transpose()?.map(|filter| filter as Arc<dyn CellFilter>);
        let mut screen = Arc::into_inner(screen).ok_or_else(|| Error::internal("the screen is still in use"))?;
        if let Some(filter) = cell_filter.clone() {
            screen.filter(filter)?;
        }
        if config.clean_cells {
            screen = without_mis_segmented(screen, cell_filter, &inputs, &SqlConditions)?;
        }
        let id = fingerprint((std::process::id(), SystemTime::now()));
        Ok(Arc::new(Self {
            screen: Arc::new(screen),
            id,
            config,
            results: results.map(PathBuf::from),
            cache: inputs.cache,
            archived_times: inputs.archived_times,
        }))
    }

    /// Like [`Self::new`], but uses the metadata cache of `results`, so that known files need not be read again.
    pub(crate) fn with_cache_of(results: Option<&Path>, mut inputs: Inputs) -> Result<Arc<Self>> {
        inputs.cache = results.map(read_cache).unwrap_or_default();
        inputs.room_for_row_wells = Arc::new(MAX_ROW_WELLS.min(inputs.resources.memory_limit as usize / 64).into());
        Self::new(inputs, results)
    }
}
