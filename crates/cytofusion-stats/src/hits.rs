//! Which wells and treatments differ from the reference wells, over all features at once.
//!
//! A well's residual is its shares of a feature's bins less the reference's. A *unit* is a well or a
//! treatment; its score adds up, over the features, the square of its wells' summed residuals less
//! what cell sampling and well-to-well noise explain. The reference wells, each scored as if it were
//! not one of them, show what scores to expect. `docs/hits.md` has the steps.

mod cell_count;
mod movement;
mod null;
mod residuals;
mod scores;
mod surface;
mod tally;
mod unit;

use std::collections::HashMap;

pub use self::cell_count::{CellCount, CellCounts};
pub use self::movement::{Change, Movement};
pub use self::null::FEWEST_SPARE_WELLS;
pub use self::residuals::FeatureCounts;
pub use self::scores::{Score, Scores, TreatmentScore, Untested};
use self::surface::Surfaces;
pub use self::tally::Tally;
use self::unit::Unit;

/// The pairs of this many reference wells show well enough how the features are correlated.
const MOST_PAIRED_WELLS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Well {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
    /// The wells of a control group have the same bins.
    pub group: usize,
    pub cells: u64,
    pub is_reference: bool,
    pub treatment: Option<usize>,
    /// Wells of one family, such as a compound's doses, may be alike for other reasons than position.
    pub family: usize,
}

impl Well {
    fn position(&self) -> (u8, u8) {
        (self.row, self.column)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Method {
    /// Compare each well with a surface fitted to its plate, and not with the reference wells' mean.
    pub correct_position: bool,
    /// The reference wells are samples, of which some are active.
    pub reference_has_hits: bool,
}

/// One pass over the features.
pub struct Scorer {
    wells: Vec<Well>,
    method: Method,
    /// The intra-well correlation of the median feature.
    typical_rho: f64,
    /// Of a reference well.
    typical_cells: f64,
    surfaces: Surfaces,
    /// The wells, then the treatments.
    units: Vec<Unit>,
    /// The wells that show the noise, and those of them whose pairs are compared.
    noise_wells: Vec<usize>,
    paired_wells: Vec<usize>,
    /// For each well, those below it and to its right.
    neighbours: Vec<[Option<usize>; 2]>,
    passes_left: usize,
}

impl Scorer {
    pub fn new(wells: Vec<Well>, typical_rho: f64, method: Method) -> Self {
        // A fit to all wells must first learn which of them to leave out.
        let passes_left = if method.correct_position || method.reference_has_hits { 2 } else { 0 };
        Self::without(&vec![false; wells.len()], wells, typical_rho, method, passes_left)
    }

    fn without(is_outlier: &[bool], wells: Vec<Well>, typical_rho: f64, method: Method, passes_left: usize) -> Self {
        let is_noise = |well: usize| {
            wells[well].is_reference && wells[well].cells > 1 && !(method.reference_has_hits && is_outlier[well])
        };
        let weight = |well: &Well| 1.0 / variance(typical_rho, well.cells.max(1) as f64);
        let is_fitted = |well: usize| {
            if method.correct_position { wells[well].cells > 1 && !is_outlier[well] } else { is_noise(well) }
        };
        let weights: Vec<f64> = wells.iter().map(weight).collect();
        let surfaces = Surfaces::fit(&wells, &weights, &is_fitted, method.correct_position);

        let mut treatments =
            vec![Vec::new(); wells.iter().filter_map(|well| Some(well.treatment? + 1)).max().unwrap_or(0)];
        wells.iter().enumerate().for_each(|(index, well)| {
            well.treatment.into_iter().for_each(|treatment| treatments[treatment].push(index))
        });
        let members = (0..wells.len()).map(|well| vec![well]).chain(treatments);
        let units: Vec<Unit> = members.map(|members| Unit::new(&members, &wells, &weights, &surfaces)).collect();

        let noise_wells: Vec<usize> =
            (0..wells.len()).filter(|&well| is_noise(well) && !units[well].terms.is_empty()).collect();
        let places: HashMap<_, usize> =
            wells.iter().enumerate().map(|(index, well)| ((well.plate, well.row, well.column), index)).collect();
        let neighbours = |well: &Well| {
            let next = [(well.plate, well.row + 1, well.column), (well.plate, well.row, well.column + 1)];
            next.map(|place| places.get(&place).copied().filter(|&other| wells[other].family != well.family))
        };
        Self {
            typical_cells: crate::median(noise_wells.iter().map(|&well| wells[well].cells as f64)).unwrap_or(2.0),
            paired_wells: noise_wells
                .iter()
                .copied()
                .step_by(noise_wells.len().div_ceil(MOST_PAIRED_WELLS).max(1))
                .collect(),
            neighbours: wells.iter().map(neighbours).collect(),
            wells,
            method,
            typical_rho,
            surfaces,
            units,
            noise_wells,
            passes_left,
        }
    }

    /// The scorer for another pass, if this one was only to find the wells that stand out.
    pub fn refined(&self, tally: &Tally) -> Option<Self> {
        let passes_left = self.passes_left.checked_sub(1)?;
        // The cube root of a sum of squares is nearly normal.
        let scores: Vec<f64> = tally.units[..self.wells.len()].iter().map(|sums| sums.score().cbrt()).collect();
        let (centre, spread) = crate::quantiles::median_and_mad(&scores)?;
        let is_outlier: Vec<bool> = scores.iter().map(|&score| score > centre + 3.0 * spread).collect();
        let typical_rho = crate::median(tally.rhos.iter().copied()).unwrap_or(self.typical_rho);
        Some(Self::without(&is_outlier, self.wells.clone(), typical_rho, self.method, passes_left))
    }
}

/// Of a well's share of a bin, in units of one cell's.
fn variance(rho: f64, cells: f64) -> f64 {
    rho + (1.0 - rho) / cells
}
