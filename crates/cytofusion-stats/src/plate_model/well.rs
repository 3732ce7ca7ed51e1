//! What the plate model is told about each well, and why it may set one aside.

/// A well's place, its part in the design and its number of cells.
#[derive(Clone, Debug)]
pub struct ModelWell {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
    /// The well's control group.
    pub group: usize,
    pub role: WellRole,
    /// The number of the well's treatment, or of its reagent if there are any; `None` for a control.
    pub treatment: Option<usize>,
    /// The number of the well's family: all doses of a compound, or all reagents of a gene. The wells of a family may
    /// be alike for other reasons than position.
    pub family: usize,
    /// The well's place in its family's series of doses, from 0.
    pub dose: usize,
    /// A number that replicates share if the plate map describes them alike. A difference between replicates that it
    /// describes differently is not taken for an effect of position.
    pub description: usize,
    /// The number of cells behind the well's values; NaN if that is not known.
    pub cells: f64,
}

/// The part that a well plays in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WellRole {
    /// A negative control that the others are compared with.
    Control,
    /// A member of the library, which may or may not be active.
    Sample,
    /// A well that is tested but shapes no baseline, such as a positive control.
    Bystander,
}

impl ModelWell {
    pub fn position(&self) -> (u8, u8) {
        (self.row, self.column)
    }
}

/// A well is far out if its squared distance is over this many times the limit of ordinary wells. Noise alone does not
/// get so far.
pub(super) const FAR: f64 = 3.0;

/// Why a well was set aside. `distance` is its distance from the baseline, as a multiple of the limit of ordinary
/// wells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// A control well is far from the other controls.
    UnlikeControls { distance: f64 },
    /// The well is far from the baseline, and none of its replicates shows the same change.
    UnlikeReplicates { distance: f64 },
}
