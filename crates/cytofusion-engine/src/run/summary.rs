//! What a run tells of itself.

use cytofusion_analysis::stages::hits::HitSummary;
use cytofusion_core::{Error, PlateId, Warning};
use serde::Serialize;

/// What a run found. The counts are of the plates that are up to date.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub plates: usize,
    /// The others were as an earlier run left them.
    pub plates_read: usize,
    pub cells_read: u64,
    pub wells: usize,
    pub control_wells: usize,
    pub cells: u64,
    pub features: usize,
    /// For each feature that could be tested, the share of control wells that pass.
    #[serde(skip)]
    pub stable_fractions: Vec<f64>,
    pub hits: HitSummary,
    pub scores: ScoreSummary,
    /// Unreadable files, then plates that failed.
    pub failures: Vec<Error>,
    /// Files and plates that have not arrived whole.
    pub waiting: Vec<Error>,
    /// Plates that failed or are waiting, and keep the rows of an earlier run.
    pub stale: Vec<PlateId>,
    /// Plates of the previous results that are no longer among the inputs.
    pub removed: Vec<PlateId>,
    /// Those that are not as the previous results had them, by the names of their flags.
    pub changed_settings: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// What scoring phenotypes found.
#[derive(Debug, Default, Serialize)]
pub struct ScoreSummary {
    pub wells: usize,
    /// Each phenotype's name, and its cells of each class; last, under an empty name, the unclassified.
    pub phenotypes: Vec<(String, Vec<(String, u64)>)>,
    pub failures: Vec<Error>,
    pub waiting: Vec<Error>,
    pub warnings: Vec<Warning>,
}
