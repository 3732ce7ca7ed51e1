//! Whether a treatment leaves fewer cells than the reference wells have.

use std::collections::{BTreeMap, BTreeSet};

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

use super::{FEWEST_SPARE_WELLS, Method, Well};
use crate::median;

/// A well with less than this share of the reference's cells has lost them.
const DEPLETED: f64 = 0.5;

/// The reference wells' counts, on a logarithmic scale.
#[derive(Default)]
pub struct CellCounts {
    groups: BTreeMap<usize, Group>,
    /// Within groups, and its degrees of freedom.
    variance: f64,
    spare_wells: usize,
    /// The ascending relative counts of wells whose replicates mostly kept their cells. They show how
    /// often a well fails for no fault of its treatment.
    background: Vec<f64>,
    /// No library kills every cell in most of its wells, so a plate that is mostly empty was imaged in part.
    mostly_empty_plates: BTreeSet<usize>,
}

struct Group {
    median: f64,
    mean_log: f64,
    wells: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct CellCount {
    /// The median over the wells, as a share of their reference's median.
    pub relative: f64,
    /// One-sided: of so few cells.
    pub p_value: Option<f64>,
    /// More than half of the wells have lost half their cells.
    pub is_mostly_depleted: bool,
}

fn is_mostly_depleted(relative: &[f64]) -> bool {
    2 * relative.iter().filter(|&&share| share < DEPLETED).count() > relative.len()
}

fn log(well: &Well) -> f64 {
    (well.cells as f64).ln_1p()
}

impl CellCounts {
    pub fn fit(wells: &[Well], method: Method) -> Self {
        let mut members: BTreeMap<usize, Vec<&Well>> = BTreeMap::new();
        // A reference well with no cells at all was not imaged.
        wells
            .iter()
            .filter(|well| well.is_reference && well.cells > 0)
            .for_each(|well| members.entry(well.group).or_default().push(well));
        let mut empty_less_full: BTreeMap<usize, i64> = BTreeMap::new();
        for well in wells {
            *empty_less_full.entry(well.plate).or_default() += if well.cells == 0 { 1 } else { -1 };
        }
        let mostly_empty_plates =
            empty_less_full.into_iter().filter(|&(_, more)| more > 0).map(|(plate, _)| plate).collect();
        let mut counts = Self { mostly_empty_plates, ..Self::default() };
        for (group, mut wells) in members {
            let median = median(wells.iter().map(|well| well.cells as f64)).unwrap_or(1.0);
            wells.retain(|well| !method.reference_has_hits || well.cells as f64 >= DEPLETED * median);
            let mean_log = wells.iter().map(|well| log(well)).sum::<f64>() / wells.len() as f64;
            let squares: f64 = wells.iter().map(|well| (log(well) - mean_log).powi(2)).sum();
            // Counts vary at least as Poisson's do.
            counts.variance += squares.max((wells.len() - 1) as f64 / median);
            counts.spare_wells += wells.len() - 1;
            counts.groups.insert(group, Group { median, mean_log, wells: wells.len() as f64 });
        }
        counts.variance /= counts.spare_wells as f64;

        let mut treatments: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for (treatment, relative) in wells.iter().filter_map(|well| well.treatment.zip(counts.relative(well))) {
            treatments.entry(treatment).or_default().push(relative);
        }
        counts.background =
            treatments.into_values().filter(|wells| wells.len() > 1 && !is_mostly_depleted(wells)).flatten().collect();
        counts.background.sort_by(f64::total_cmp);
        counts
    }

    /// That so many wells fail as badly by chance.
    fn chance_of_failures(&self, relative: &[f64]) -> Option<f64> {
        let depleted = || relative.iter().copied().filter(|&share| share < DEPLETED);
        let fullest = depleted().reduce(f64::max)?;
        let rate = self.background.partition_point(|&share| share <= fullest) as f64 / self.background.len() as f64;
        let (failed, wells) = (depleted().count() as u64, relative.len() as u64);
        // Any number of failed wells could have been tested. A poison spares none, so that case gets most of the level.
        let level = if failed == wells { 0.9 } else { 0.1 / wells.div_ceil(2) as f64 };
        Some((Binomial::new(rate, wells).ok()?.sf(failed - 1) / level).min(1.0))
    }

    pub fn was_never_imaged(&self, well: &Well) -> bool {
        well.cells == 0 && self.mostly_empty_plates.contains(&well.plate)
    }

    fn reference_of(&self, well: &Well) -> Option<&Group> {
        self.groups.get(&well.group).filter(|_| !self.was_never_imaged(well))
    }

    pub fn relative(&self, well: &Well) -> Option<f64> {
        Some(well.cells as f64 / self.reference_of(well)?.median)
    }

    /// `None` if none of `wells` was imaged and has a reference.
    pub fn test<'a>(&self, wells: impl Iterator<Item = &'a Well>) -> Option<CellCount> {
        let wells: Vec<(&Well, &Group)> = wells.filter_map(|well| Some((well, self.reference_of(well)?))).collect();
        let relative: Vec<f64> = wells.iter().map(|(well, group)| well.cells as f64 / group.median).collect();
        let count = wells.len() as f64;
        let difference = wells.iter().map(|(well, group)| log(well) - group.mean_log).sum::<f64>() / count;
        // Wells at one position on several plates may share their seeding, so they count as one.
        let positions: BTreeSet<_> = wells.iter().map(|(well, _)| well.position()).collect();
        let of_reference = wells.iter().map(|(_, group)| 1.0 / group.wells).sum::<f64>() / count;
        let t = difference / (self.variance * (1.0 / positions.len() as f64 + of_reference)).sqrt();
        let by_chance = self.chance_of_failures(&relative).unwrap_or(0.0);
        let distribution = StudentsT::new(0.0, 1.0, self.spare_wells.min(5000) as f64).ok();
        Some(CellCount {
            is_mostly_depleted: is_mostly_depleted(&relative),
            relative: median(relative)?,
            p_value: distribution
                .filter(|_| self.spare_wells >= FEWEST_SPARE_WELLS)
                .map(|distribution| distribution.cdf(t).max(by_chance)),
        })
    }
}
