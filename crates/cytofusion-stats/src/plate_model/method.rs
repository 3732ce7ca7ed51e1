//! The options of the plate model, and what it takes for a library.

/// Samples count as a library, of which some members are presumed inactive, if they have at least this many families
/// (compounds or genes). Fewer families may well all respond.
pub const MIN_LIBRARY_FAMILIES: usize = 16;

/// What a change must differ from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Baselines {
    /// The controls, and the library's inactive wells where there is a library.
    #[default]
    Both,
    Controls,
    /// The library's inactive wells. No well has the role of a control.
    Samples,
}

/// When patterns of position are subtracted from a plate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PositionCorrection {
    /// Only the patterns that the plate's inactive wells show are subtracted.
    #[default]
    WhereShown,
    /// Every ring, row and column is levelled, whatever the controls in it say.
    Always,
    Never,
}

/// The options of the plate model.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct ModelOptions {
    pub baselines: Baselines,
    pub position: PositionCorrection,
    /// Whether wells that look failed count like any other.
    pub keeps_failed_wells: bool,
}
