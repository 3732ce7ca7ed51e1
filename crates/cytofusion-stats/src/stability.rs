//! How well the control wells of a feature agree with each other.

use crate::chi_square::ChiSquare;
use crate::multiple_testing::bonferroni;
use crate::significance::SIGNIFICANCE_LEVEL;

/// How well one feature's control wells agree with each other. Control groups add up to a screen.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Stability {
    /// The number of control wells that were tested.
    pub control_wells: u64,
    /// The number of tested control wells that do not differ from their group's pooled controls.
    pub stable_wells: u64,
    /// The wells, cells and summed [`Self::dispersion`] terms of the groups that have more than one control well.
    compared_wells: u64,
    compared_cells: u64,
    dispersion_sum: f64,
}

impl Stability {
    /// One group's stability, from the cell count and the test of each of its control wells.
    pub(crate) fn of_group(wells: &[(u64, ChiSquare)]) -> Self {
        let cells: u64 = wells.iter().map(|(cells, _)| cells).sum();
        let stable =
            wells.iter().filter(|(_, test)| bonferroni(test.p_value, wells.len()) > SIGNIFICANCE_LEVEL).count();
        // A well is part of the pool that it is tested against, which shrinks its statistic by 1 − n/N.
        let ratios = wells.iter().map(|(n, test)| test.statistic / (test.df as f64 * (1.0 - *n as f64 / cells as f64)));
        let dispersion = (wells.len() > 1).then(|| ratios.sum::<f64>() / wells.len() as f64);
        Self::from_summary(wells.len() as u64, stable as u64, cells, dispersion)
    }

    /// One group's stability, from the figures that results keep of it.
    pub fn from_summary(control_wells: u64, stable_wells: u64, cells: u64, dispersion: Option<f64>) -> Self {
        let (compared_wells, compared_cells, dispersion_sum) =
            dispersion.map_or((0, 0, 0.0), |mean| (control_wells, cells, mean * control_wells as f64));
        Self { control_wells, stable_wells, compared_wells, compared_cells, dispersion_sum }
    }

    /// Adds the control wells of another group.
    pub fn merge(&mut self, other: Self) {
        self.control_wells += other.control_wells;
        self.stable_wells += other.stable_wells;
        self.compared_wells += other.compared_wells;
        self.compared_cells += other.compared_cells;
        self.dispersion_sum += other.dispersion_sum;
    }

    /// The share of the tested control wells that are stable, or `None` if none was tested.
    pub fn stable_fraction(&self) -> Option<f64> {
        (self.control_wells > 0).then(|| self.stable_wells as f64 / self.control_wells as f64)
    }

    /// The mean over the control wells of X² / (df·(1 − n/N)), where a well has n of its group's N control cells. It is
    /// 1 when wells differ by chance alone.
    pub fn dispersion(&self) -> Option<f64> {
        (self.compared_wells > 0).then(|| self.dispersion_sum / self.compared_wells as f64)
    }

    /// The intra-well correlation ρ, which unlike the test does not depend on the number of cells.
    pub fn overdispersion(&self) -> Option<f64> {
        let dispersion = self.dispersion()?;
        let mean_cells = self.compared_cells as f64 / self.compared_wells as f64;
        (mean_cells > 1.0).then(|| ((dispersion - 1.0) / (mean_cells - 1.0)).max(0.0))
    }
}
