//! Whether a treatment kills cells: it leaves under half of them in most of its wells, and not by chance.

use itertools::Itertools;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::tester::Score;
use crate::plate_model::{Baselines, PlateModel, WellRole};
use crate::quantiles::{median, quantile};

/// A well is depleted if it has less than this share of an unharmed well's cells.
const DEPLETED: f64 = 0.5;

/// The fullest tenth of a library is taken to be unharmed.
const UNHARMED_QUANTILE: f64 = 0.9;

/// A library is reported as sparse if its unharmed wells have less than this share of the controls' cells.
const SPARSE: f64 = 0.75;

/// Any number of a treatment's wells could have failed, so those cases share the significance level. A toxic treatment
/// depletes all, so that case gets this much of it.
const SHARE_OF_ALL_DEPLETED: f64 = 0.9;

/// The cell counts of a screen's wells, as shares of what is usual.
pub struct Toxicity {
    /// For each well, its cells as a share of its controls', and the highest estimate of them as a share of an unharmed
    /// well's. Both are NaN where the count is unknown.
    relative: Vec<f64>,
    surviving: Vec<f64>,
    /// The ascending shares of wells whose replicates mostly kept their cells. They show how often a well fails for
    /// no fault of its treatment.
    background: Vec<f64>,
    /// The plates on which even the fullest samples have far fewer cells than the controls, each with their share.
    pub sparse_libraries: Vec<(usize, f64)>,
}

/// The result of testing one treatment for cell loss.
#[derive(Clone, Copy, Debug)]
pub struct CellLoss {
    /// The median of the wells' cells, each as a share of its controls'.
    pub relative: f64,
    /// The one-sided p-value of having so few cells.
    pub p_value: Option<f64>,
    /// Whether more than half of the wells have lost half their cells.
    pub is_mostly_depleted: bool,
}

fn is_mostly_depleted(shares: &[f64]) -> bool {
    2 * shares.iter().filter(|&&share| share < DEPLETED).count() > shares.len()
}

impl Toxicity {
    /// Finds how many cells an unharmed well has, and how often wells fail by chance. `relative` has each well's cells
    /// as a share of its controls', and `margins` the factor by which that may be too low.
    pub fn new(model: &PlateModel, relative: Vec<f64>, margins: &[f64], treatments: &[Vec<usize>]) -> Self {
        let mut toxicity =
            Self { surviving: relative.clone(), relative, background: Vec::new(), sparse_libraries: Vec::new() };
        for block in &model.blocks {
            let samples = block.wells.iter().filter(|&&well| model.wells[well].role == WellRole::Sample);
            let of_library =
                quantile(samples.map(|&well| toxicity.relative[well]).filter(|&share| share > 0.0), UNHARMED_QUANTILE);
            let uses_library = block.has_library && model.method.baselines == Baselines::Both;
            let unharmed = of_library.filter(|_| uses_library).map_or(1.0, |share| share.min(1.0));
            toxicity.sparse_libraries.extend((unharmed < SPARSE).then_some((block.plate, unharmed)));
            block.wells.iter().for_each(|&well| toxicity.surviving[well] *= margins[well] / unharmed);
        }
        let of_treatments = treatments.iter().map(|wells| toxicity.surviving_of(wells));
        let mostly_sound = of_treatments.filter(|shares| shares.len() > 1 && !is_mostly_depleted(shares));
        toxicity.background = mostly_sound.flatten().sorted_by(f64::total_cmp).collect();
        toxicity
    }

    /// A well's cells as a share of its controls'. `None` if it was not imaged.
    pub fn relative(&self, well: usize) -> Option<f64> {
        Some(self.relative[well]).filter(|share| share.is_finite())
    }

    fn surviving_of(&self, wells: &[usize]) -> Vec<f64> {
        wells.iter().map(|&well| self.surviving[well]).filter(|share| share.is_finite()).collect()
    }

    /// Judges one treatment's `wells`, whose counts have this `score` as a readout. `None` if none was imaged.
    pub fn test(&self, wells: &[usize], score: &Score) -> Option<CellLoss> {
        let surviving = self.surviving_of(wells);
        let one_sided = |p_value: f64| if score.t < 0.0 { p_value / 2.0 } else { 1.0 - p_value / 2.0 };
        let by_chance = self.chance_of_failures(&surviving).unwrap_or(0.0);
        Some(CellLoss {
            relative: median(wells.iter().map(|&well| self.relative[well]))?,
            p_value: score.p_value.ok().map(|p_value| one_sided(p_value).max(by_chance)),
            is_mostly_depleted: is_mostly_depleted(&surviving),
        })
    }

    /// The probability that so many wells are as badly depleted by chance failures, or `None` if no well is depleted.
    fn chance_of_failures(&self, shares: &[f64]) -> Option<f64> {
        let depleted = || shares.iter().copied().filter(|&share| share < DEPLETED);
        let fullest = depleted().reduce(f64::max)?;
        let rate = self.background.partition_point(|&share| share <= fullest) as f64 / self.background.len() as f64;
        let failed = depleted().count() as u64;
        let wells = shares.len() as u64;
        let level = if failed == wells {
            SHARE_OF_ALL_DEPLETED
        } else {
            (1.0 - SHARE_OF_ALL_DEPLETED) / wells.div_ceil(2) as f64
        };
        Some((Binomial::new(rate, wells).ok()?.sf(failed - 1) / level).min(1.0))
    }
}
