//! The options of the hit test, and what it assumes about a library of samples.

use super::well::WellRole;

/// Samples count as a library, of which some members are presumed inactive, if they have at least this many families.
/// Fewer families may well all respond.
pub const MIN_LIBRARY_FAMILIES: usize = 16;

/// At least this share of a library is taken to be inactive.
pub(super) const MIN_INACTIVE_SHARE: f64 = 0.15;

/// What a hit must differ from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Baselines {
    /// The controls, and the library's inactive wells where there are enough.
    #[default]
    Both,
    Controls,
    /// The library's inactive wells. No well has the role of a control.
    Samples,
}

impl Baselines {
    /// The role of the wells that the bins and the usual cell count are taken from.
    pub(super) fn reference_role(self) -> WellRole {
        if self == Self::Samples { WellRole::Sample } else { WellRole::Control }
    }
}

/// When patterns of position are subtracted from a plate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PositionCorrection {
    /// Only the patterns that the plate's inactive wells show are subtracted.
    #[default]
    WhereShown,
    /// Every ring, row and column is levelled, whatever the controls in it say.
    Always,
    Never,
}

/// The options of the hit test.
#[derive(Clone, Copy, Debug, Default)]
pub struct Method {
    pub baselines: Baselines,
    pub position: PositionCorrection,
    /// Whether wells that look failed stay in the test instead of being set aside.
    pub keeps_failed_wells: bool,
}
