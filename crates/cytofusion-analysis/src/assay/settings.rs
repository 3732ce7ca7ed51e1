//! The settings of the analysis.

use cytofusion_core::{Config, FixedPlateaus, ReferenceWells};
use cytofusion_stats::plate_model::{Baselines, ModelOptions, PositionCorrection};

/// The fields of [`Config`] that say what wells are compared with, which are replicates, and what is reported.
#[derive(Clone, Hash)]
pub struct AssaySettings {
    pub(crate) treatment: Vec<String>,
    pub(crate) reagent: Option<String>,
    pub(crate) dose: Option<String>,
    pub(crate) plateaus: FixedPlateaus,
    /// The patterns of `--readouts`.
    pub(crate) readouts: Vec<String>,
    /// Whether any setting asks for the tables of readouts.
    pub(crate) has_readouts: bool,
    pub(crate) method: ModelOptions,
    pub(crate) keeps_bad_fields: bool,
    pub(crate) bins: usize,
}

impl AssaySettings {
    /// Takes the settings from `config`. A setting that insists on a correction wins over the one that turns every
    /// correction off.
    pub(crate) fn of(config: &Config) -> Self {
        let baselines = match config.reference {
            Some(ReferenceWells::Samples) => Baselines::Samples,
            None if !config.no_corrections => Baselines::Both,
            _ => Baselines::Controls,
        };
        let position = match (config.correct_position, config.no_corrections) {
            (true, _) => PositionCorrection::Always,
            (false, true) => PositionCorrection::Never,
            (false, false) => PositionCorrection::WhereShown,
        };
        Self {
            treatment: config.replicate_columns(),
            reagent: config.reagent.clone(),
            dose: config.dose.clone(),
            plateaus: config.plateaus.unwrap_or_default(),
            readouts: config.readouts.clone(),
            has_readouts: config.has_readouts(),
            method: ModelOptions { baselines, position, keeps_failed_wells: config.no_corrections },
            keeps_bad_fields: config.no_corrections,
            bins: config.bins.get(),
        }
    }
}
