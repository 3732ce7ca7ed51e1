//! What the hit test is told about each well.

use std::ops::Range;

/// A well as the hit test sees it: its place, its part in the design and its cell counts.
#[derive(Clone, Debug)]
pub struct TestedWell {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
    /// The well's control group. All wells of a group are counted into the same bins.
    pub group: usize,
    pub role: WellRole,
    /// The number of the well's treatment, or `None` for a control.
    pub treatment: Option<usize>,
    /// The well's family, such as all doses of one compound. Wells of a family may be alike for other reasons than
    /// position.
    pub family: usize,
    /// The well's place in its family's series of doses, from 0.
    pub dose: usize,
    /// The number of cells that were counted into bins.
    pub cells: u64,
    /// The histogram of the counted cells' [outlier scores](crate::outliers), or empty if the scores are unknown.
    pub outlier_counts: Vec<u32>,
    pub imaging: Imaging,
}

/// The part that a well plays in the hit test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WellRole {
    /// A negative control that the others are compared with.
    Control,
    /// A member of the library, which may or may not be active.
    Sample,
    /// A well that is tested but shapes no baseline, such as a positive control.
    Bystander,
}

impl TestedWell {
    pub(super) fn position(&self) -> (u8, u8) {
        (self.row, self.column)
    }
}

/// The numbers of cells and fields imaged in a well, before any cell was filtered out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Imaging {
    pub cells: u64,
    /// The number of fields of view, or 0 if nothing shows that the well was imaged.
    pub fields: u32,
}

impl Imaging {
    pub(super) fn density(self) -> Option<f64> {
        (self.fields > 0).then(|| self.cells as f64 / f64::from(self.fields))
    }
}

/// The indices of one plate's wells among `wells`, which are in order of plate.
pub(super) fn wells_of_plate(wells: &[TestedWell], plate: usize) -> Range<usize> {
    wells.partition_point(|well| well.plate < plate)..wells.partition_point(|well| well.plate <= plate)
}

/// The indices of each treatment's wells.
pub(super) fn wells_of_treatments(wells: &[TestedWell]) -> Vec<Vec<usize>> {
    let count = wells.iter().filter_map(|well| well.treatment).max().map_or(0, |last| last + 1);
    let mut treatments = vec![Vec::new(); count];
    for (index, well) in wells.iter().enumerate() {
        if let Some(treatment) = well.treatment {
            treatments[treatment].push(index);
        }
    }
    treatments
}
