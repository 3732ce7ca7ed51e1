//! Whether a treatment leaves fewer cells than the reference wells have.

use std::collections::{BTreeMap, BTreeSet};

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{FEWEST_SPARE_WELLS, Method, Well};
use crate::median;

/// A well with less than this share of the reference's cells has lost them.
const DEPLETED: f64 = 0.5;

/// The reference wells' counts, on a logarithmic scale.
pub struct CellCounts {
    groups: BTreeMap<usize, Group>,
    /// Within groups, and its degrees of freedom.
    variance: f64,
    spare_wells: usize,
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
    /// More than half of the wells have lost half their cells. One or two failed wells do not do that.
    pub is_mostly_depleted: bool,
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
        let mut counts = Self { groups: BTreeMap::new(), variance: 0.0, spare_wells: 0 };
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
        counts
    }

    pub fn relative(&self, well: &Well) -> Option<f64> {
        Some(well.cells as f64 / self.groups.get(&well.group)?.median)
    }

    /// `None` if none of `wells` has a reference.
    pub fn test<'a>(&self, wells: impl Iterator<Item = &'a Well>) -> Option<CellCount> {
        let wells: Vec<(&Well, &Group)> =
            wells.filter_map(|well| Some((well, self.groups.get(&well.group)?))).collect();
        let relative: Vec<f64> = wells.iter().map(|(well, group)| well.cells as f64 / group.median).collect();
        let count = wells.len() as f64;
        let difference = wells.iter().map(|(well, group)| log(well) - group.mean_log).sum::<f64>() / count;
        // Wells at one position on several plates may share their seeding, so they count as one.
        let positions: BTreeSet<_> = wells.iter().map(|(well, _)| well.position()).collect();
        let of_reference = wells.iter().map(|(_, group)| 1.0 / group.wells).sum::<f64>() / count;
        let t = difference / (self.variance * (1.0 / positions.len() as f64 + of_reference)).sqrt();
        let distribution = StudentsT::new(0.0, 1.0, self.spare_wells.min(5000) as f64).ok();
        Some(CellCount {
            is_mostly_depleted: 2 * relative.iter().filter(|&&share| share < DEPLETED).count() > relative.len(),
            relative: median(relative)?,
            p_value: distribution
                .filter(|_| self.spare_wells >= FEWEST_SPARE_WELLS)
                .map(|distribution| distribution.cdf(t)),
        })
    }
}
