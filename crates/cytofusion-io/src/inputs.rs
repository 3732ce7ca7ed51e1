//! All that it takes to open a screen.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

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
    /// The folder in which parsed text and SQLite tables are kept while they are read.
    pub scratch: PathBuf,
    /// Files and folders that hold no cells, besides the plate map.
    pub skipped: Vec<PathBuf>,
    /// The barcodes and time points of the screen's plates whose files are gone. The other plates are named as they
    /// would be if these were still there.
    pub archived_times: Vec<(String, String)>,
    pub cache: MetadataCache,
    pub checks: CellChecks,
    pub reading: Reading,
    /// Whether the files may be tables with a row for each well, whose columns follow another convention.
    pub may_be_wells: bool,
    /// Whether a table with a row for each well is one of wells, however few it has.
    pub expects_wells: bool,
    /// Whether it matters which columns are features, enough to read some cells for it. It does not to a plain query.
    pub judges_features: bool,
    /// For how many more interleaved rows the wells may be kept in memory, which spares a scan decoding their keys
    /// again.
    pub room_for_row_wells: Arc<AtomicUsize>,
    pub(crate) keys: KeyChoice,
}

/// What becomes of cells that are not what they seem: copies, repeats, and wells that are really several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellChecks {
    /// Only two files with the same cells are refused. A query is how a user looks into the rest.
    Skipped,
    /// Nothing is refused, and all is listed in [`Screen::problems`](crate::Screen::problems).
    Reported,
    /// A plate with repeated rows fails, and anything else is refused.
    Enforced,
}

/// How much of the cells will be read. It decides how much of a text or SQLite table is parsed, and for how long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    SomeFeatures,
    AllFeatures,
    /// The cells are read again and again, while someone waits.
    Repeatedly,
}

impl Inputs {
    pub fn new(config: &Config, resources: &Resources) -> Self {
        Self {
            keys: KeyChoice::of(config),
            checks: CellChecks::Skipped,
            reading: Reading::SomeFeatures,
            may_be_wells: false,
            expects_wells: false,
            judges_features: true,
            config: config.clone(),
            resources: resources.clone(),
            well_columns: Vec::new(),
            scratch: std::env::temp_dir(),
            skipped: Vec::new(),
            archived_times: Vec::new(),
            cache: MetadataCache::default(),
            room_for_row_wells: Arc::default(),
        }
    }
}
