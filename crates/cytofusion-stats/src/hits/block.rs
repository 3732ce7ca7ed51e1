//! The wells of one control group on one plate, which are profiled and corrected together.

mod reader;

use super::position::Pattern;
use super::profile::Coordinates;
use super::sketch::{Scatter, Sketch};
use super::source::{CountSource, SourceError};
use super::well::{TestedWell, WellRole};

/// One control group's wells on one plate, and what profiling found out about them.
pub(super) struct Block {
    pub plate: usize,
    pub group: usize,
    /// The block's wells that have at least two cells.
    pub wells: Vec<usize>,
    /// Whether the block's baseline is the whole group's controls, and not only those on this plate.
    pub borrows_controls: bool,
    pub has_library: bool,
    /// The median number of cells in the block's reference wells.
    pub typical_cells: f64,
    /// For each tested coordinate: its variance among single cells, and a robust standard deviation among wells.
    pub cell_variances: Vec<f32>,
    pub scales: Vec<f32>,
    /// The scatter of the block's inactive wells, and of its controls alone.
    pub scatter: Scatter,
    pub control_scatter: Scatter,
    pub patterns: Vec<Pattern>,
}

/// What stays in memory of a profiled well.
#[derive(Clone, Copy)]
pub(super) struct ProfiledWell {
    pub block: usize,
    /// The well's sketch, corrected for position and measured from the controls' centre.
    pub sketch: Sketch,
    /// The inverse of the well's variance, scaled so that a well of typical size has 1.
    pub precision: f64,
    /// How much the well's cells vary, as a multiple of how much reference cells do.
    pub heterogeneity: f64,
    /// A pattern that was subtracted from the well though it covers no control.
    pub unconfirmed: Option<Pattern>,
    /// See [`WellFindings::artefact`](super::WellFindings::artefact).
    pub artefact: Option<[f32; 2]>,
    /// The offset of the well's profile in the [`CountSource`].
    place: u64,
}

impl ProfiledWell {
    /// The squared distance from `centre`, scaled to the noise of a well of typical size.
    pub fn distance_to(&self, centre: Sketch) -> f64 {
        (self.sketch - centre).square() * self.precision
    }
}

/// All blocks of a screen, with access to their wells' stored profiles.
pub(super) struct Blocks<'a> {
    pub wells: &'a [TestedWell],
    pub coordinates: Coordinates,
    pub all: Vec<Block>,
    /// One entry for each well, which is `None` if the well has too few cells to be profiled.
    profiled_wells: Vec<Option<ProfiledWell>>,
    pub unusual_shares: Vec<Option<f64>>,
    source: &'a dyn CountSource,
}

impl Blocks<'_> {
    pub fn profiled(&self, well: usize) -> Option<&ProfiledWell> {
        self.profiled_wells[well].as_ref()
    }

    /// Those of `wells` that were profiled.
    pub fn profiled_wells<'b>(&'b self, wells: &'b [usize]) -> impl Iterator<Item = (usize, &'b ProfiledWell)> + Clone {
        wells.iter().filter_map(|&well| Some((well, self.profiled(well)?)))
    }

    pub fn in_role<'b>(
        &'b self,
        block: &'b Block,
        role: WellRole,
    ) -> impl Iterator<Item = (usize, &'b ProfiledWell)> + Clone {
        self.profiled_wells(&block.wells).filter(move |&(well, _)| self.wells[well].role == role)
    }

    pub fn profile(&self, profiled: &ProfiledWell) -> Result<Vec<f32>, SourceError> {
        let mut values = vec![0.0; self.coordinates.all()];
        self.source.recall(profiled.place, &mut values).map(|()| values)
    }
}
