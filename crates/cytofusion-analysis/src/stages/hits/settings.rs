//! The settings of the hit test.

use cytofusion_core::ReferenceWells;
use cytofusion_stats::hits::{Baselines, Method, PositionCorrection};

/// The fields of [`Config`](cytofusion_core::Config) that concern hits.
#[derive(Hash)]
pub struct HitSettings {
    pub treatment: Vec<String>,
    pub reagent: Option<String>,
    pub dose: Option<String>,
    /// Whether later stages need to know which wells are inactive.
    pub keeps_well_status: bool,
    pub reference: Option<ReferenceWells>,
    pub correct_position: bool,
    pub no_corrections: bool,
    pub bins: usize,
}

impl HitSettings {
    /// A setting that insists on something wins over the one that turns everything off.
    pub(super) fn method(&self) -> Method {
        let baselines = match self.reference {
            Some(ReferenceWells::Samples) => Baselines::Samples,
            None if !self.no_corrections => Baselines::Both,
            _ => Baselines::Controls,
        };
        let position = match (self.correct_position, self.no_corrections) {
            (true, _) => PositionCorrection::Always,
            (false, true) => PositionCorrection::Never,
            (false, false) => PositionCorrection::WhereShown,
        };
        Method { baselines, position, keeps_failed_wells: self.no_corrections }
    }
}
