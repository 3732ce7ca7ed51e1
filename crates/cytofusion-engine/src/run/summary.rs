//! What `run` and `score` return.

use cytofusion_analysis::hits::HitSummary;
use cytofusion_analysis::quality::flags::PlateFlag;
use cytofusion_core::{Error, PlateId, Warning};
use serde::Serialize;

/// What a run found. Its counts cover the plates that are up to date, and leave out any that failed or are waiting.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    /// The number of plates whose results are up to date.
    pub plates: usize,
    /// The number of plates that this run had to read. The others were as an earlier run left them.
    pub plates_read: usize,
    /// The number of cells on the plates that this run had to read.
    pub cells_read: u64,
    /// The number of wells, including any that the plate map lists and that have no cells.
    pub wells: usize,
    /// The number of wells that are negative controls.
    pub control_wells: usize,
    /// The number of cells that pass the cell filter (`--where`), or of all cells if there is no filter.
    pub cells: u64,
    /// Whether the rows were wells. Their cells are then those that the table counts, if any.
    pub is_table_of_wells: bool,
    /// The number of features that were analysed.
    pub features: usize,
    /// The treatments that were called hits, and how far the calls can be trusted.
    pub hits: HitSummary,
    /// The rows of the table `plate_flags`, the gravest first.
    pub plate_flags: Vec<PlateFlag>,
    /// The phenotypes that were scored, if the settings name any rules. Their failures are in [`Self::failures`].
    pub scores: ScoreSummary,
    /// An error for each file that cannot be read, then for each plate that failed.
    pub failures: Vec<Error>,
    /// An error for each file or plate that has not arrived whole. A later run takes them up.
    pub waiting: Vec<Error>,
    /// The plates that failed or are waiting, and keep the rows of an earlier run.
    pub stale: Vec<PlateId>,
    /// The plates whose files are gone. They keep the rows of an earlier run, and count in the hits.
    pub archived: Vec<PlateId>,
    /// The plates whose files are gone, and that are in no table because they are excluded or were only scored. What is
    /// stored of them is kept, so an excluded plate counts again once it is no longer excluded.
    pub shelved: Vec<PlateId>,
    /// The plates of the previous results that are no longer among the inputs, and whose rows were removed.
    pub removed: Vec<PlateId>,
    /// The settings that differ from those of the previous results, by the names of their flags.
    pub changed_settings: Vec<String>,
    /// What is odd about the inputs or the results, but did not stop the run.
    pub warnings: Vec<Warning>,
}

/// What scoring phenotypes found.
#[derive(Debug, Default, Serialize)]
pub struct ScoreSummary {
    /// The number of wells that were scored.
    pub wells: usize,
    /// Each phenotype's name, with the name and the number of cells of each of its classes. The last class has an
    /// empty name, and counts the cells that no rule could classify.
    pub phenotypes: Vec<(String, Vec<(String, u64)>)>,
    /// An error for each file or plate that could not be scored.
    pub failures: Vec<Error>,
    /// An error for each file or plate that has not arrived whole.
    pub waiting: Vec<Error>,
    /// What is odd about the inputs, but did not stop the scoring.
    pub warnings: Vec<Warning>,
}
