//! Whether a treatment leaves fewer cells in each imaged field than the reference wells have.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

use super::method::{Baselines, MIN_LIBRARY_FAMILIES};
use super::null::MIN_SPARE_WELLS;
use super::well::{TestedWell, WellRole};
use crate::quantiles::{median, quantile};

/// A well is depleted if it has less than this share of the reference's cells per field.
const DEPLETED: f64 = 0.5;

/// With fewer cells in a field than this, many fields are empty, and the cells alone cannot show how many were imaged.
pub const MIN_CELLS_IN_FIELD: f64 = 3.0;

/// The fullest tenth of a library is taken to be unharmed.
const UNHARMED_QUANTILE: f64 = 0.9;

/// The reference wells' cells per field, fitted on a logarithmic scale, against which treatments are tested for cell
/// loss.
#[derive(Default)]
pub struct CellCounts {
    groups: BTreeMap<usize, GroupDensity>,
    /// The variance of the logarithms within control groups, and its degrees of freedom.
    variance: f64,
    spare_wells: usize,
    /// The ascending relative counts of wells whose replicates mostly kept their cells. They show how
    /// often a well fails for no fault of its treatment.
    background: Vec<f64>,
}

/// The cells per field of one control group's reference wells.
struct GroupDensity {
    median: f64,
    /// The cells per field of an unharmed well: the median, or less if the whole library is sparser than the controls.
    unharmed: f64,
    mean_log: f64,
    wells: f64,
    /// The median numbers of cells and of fields in a reference well.
    cells: f64,
    fields: f64,
}

/// The result of testing one treatment for cell loss.
#[derive(Clone, Copy, Debug)]
pub struct CellCount {
    /// The median of the wells' cells per field, each as a share of its reference's median.
    pub relative: f64,
    /// The one-sided p-value of having so few cells.
    pub p_value: Option<f64>,
    /// Whether more than half of the wells have lost half their cells.
    pub is_mostly_depleted: bool,
}

fn is_mostly_depleted(relative: &[f64]) -> bool {
    2 * relative.iter().filter(|&&share| share < DEPLETED).count() > relative.len()
}

/// The logarithm of a well's cells per field. Half a cell is added, so that an empty well has a logarithm.
fn log_density(well: &TestedWell) -> f64 {
    ((well.imaging.cells as f64 + 0.5) / f64::from(well.imaging.fields)).ln()
}

impl CellCounts {
    /// Fits each control group to its reference wells among `wells`.
    pub fn fit(wells: &[TestedWell], baselines: Baselines) -> Self {
        let mut counts = Self::default();
        let by_group = wells.iter().filter(|well| well.imaging.cells > 0).into_group_map_by(|well| well.group);
        for (group, wells) in by_group.into_iter().sorted_by_key(|(group, _)| *group) {
            counts.add_group(group, &wells, baselines);
        }
        counts.variance /= counts.spare_wells as f64;

        let of_treatments = wells.iter().filter_map(|well| well.treatment.zip(counts.surviving(well))).into_group_map();
        let mostly_sound = of_treatments.into_values().filter(|wells| wells.len() > 1 && !is_mostly_depleted(wells));
        counts.background = mostly_sound.flatten().sorted_by(f64::total_cmp).collect();
        counts
    }

    fn add_group(&mut self, group: usize, wells: &[&TestedWell], baselines: Baselines) {
        let role = baselines.reference_role();
        let in_role = |role: WellRole| wells.iter().filter(move |well| well.role == role);
        let densities = |role: WellRole| in_role(role).filter_map(|well| well.imaging.density());
        let Some(median_density) = median(densities(role)) else { return };
        let has_library = in_role(WellRole::Sample).map(|well| well.family).unique().count() >= MIN_LIBRARY_FAMILIES;
        let of_library = quantile(densities(WellRole::Sample), UNHARMED_QUANTILE);
        let unharmed = of_library
            .filter(|_| has_library && baselines == Baselines::Both)
            .map_or(median_density, |own| own.min(median_density));

        // A reference well that lost nearly all its cells has failed, or is an active sample.
        let min_density = median_density * if role == WellRole::Sample { DEPLETED } else { 0.1 };
        let sound = in_role(role).filter(|well| well.imaging.density() >= Some(min_density)).collect_vec();
        let mean_log = sound.iter().map(|well| log_density(well)).sum::<f64>() / sound.len() as f64;
        let cells = median(sound.iter().map(|well| well.imaging.cells as f64)).unwrap_or(1.0);
        let fields = median(sound.iter().map(|well| well.imaging.fields.into())).unwrap_or(1.0);
        let squares: f64 = sound.iter().map(|well| (log_density(well) - mean_log).powi(2)).sum();
        let spare_wells = sound.len().saturating_sub(1);
        // Counts vary at least as Poisson's do.
        self.variance += squares.max(spare_wells as f64 / cells);
        self.spare_wells += spare_wells;
        self.groups.insert(
            group,
            GroupDensity { median: median_density, unharmed, mean_log, wells: sound.len() as f64, cells, fields },
        );
    }

    /// The probability that so many wells are as badly depleted by chance failures, or `None` if no well is depleted.
    fn chance_of_failures(&self, relative: &[f64]) -> Option<f64> {
        let depleted = || relative.iter().copied().filter(|&share| share < DEPLETED);
        let fullest = depleted().reduce(f64::max)?;
        let rate = self.background.partition_point(|&share| share <= fullest) as f64 / self.background.len() as f64;
        let (failed, wells) = (depleted().count() as u64, relative.len() as u64);
        // Any number of depleted wells could have been tested, so they share the significance level. A toxic treatment
        // depletes every well, so that case gets most of it.
        let level = if failed == wells { 0.9 } else { 0.1 / wells.div_ceil(2) as f64 };
        Some((Binomial::new(rate, wells).ok()?.sf(failed - 1) / level).min(1.0))
    }

    /// A well's cells per field, as a share of its reference's. `None` if it was not imaged.
    pub fn relative(&self, well: &TestedWell) -> Option<f64> {
        Some(well.imaging.density()? / self.groups.get(&well.group)?.median)
    }

    /// An upper bound on a well's cells per field, as a share of an unharmed well's.
    fn surviving(&self, well: &TestedWell) -> Option<f64> {
        let (group, density, fields) =
            (self.groups.get(&well.group)?, well.imaging.density()?, f64::from(well.imaging.fields));
        // Fields are missing that would not be empty by chance, so the export may end within the last one.
        let may_be_cut_short = fields < group.fields && density >= MIN_CELLS_IN_FIELD;
        let at_most = if may_be_cut_short {
            (density * fields / (fields - 1.0)).min(group.unharmed).max(density)
        } else {
            density
        };
        Some(at_most / group.unharmed)
    }

    /// The control groups in which even the fullest samples have far fewer cells than the controls, each with those
    /// samples' cells per field as a share of the controls'.
    pub fn sparse_libraries(&self) -> impl Iterator<Item = (usize, f64)> {
        let shares = self.groups.iter().map(|(&number, group)| (number, group.unharmed / group.median));
        shares.filter(|&(_, share)| share < 0.75)
    }

    /// Tests one treatment's `wells` for cell loss. Returns `None` if none of them was imaged and has a reference.
    pub fn test<'a>(&self, wells: impl Iterator<Item = &'a TestedWell>) -> Option<CellCount> {
        let imaged = wells.filter(|well| well.imaging.fields > 0);
        let wells = imaged.filter_map(|well| Some((well, self.groups.get(&well.group)?))).collect_vec();
        let surviving = wells.iter().filter_map(|(well, _)| self.surviving(well)).collect_vec();
        let mean = |of: &dyn Fn(&TestedWell, &GroupDensity) -> f64| {
            wells.iter().map(|(well, group)| of(well, group)).sum::<f64>() / wells.len() as f64
        };
        let difference = mean(&|well, group| log_density(well) - group.mean_log - (group.unharmed / group.median).ln());
        // Wells at one position on several plates may share their seeding, so they count as one.
        let positions: BTreeSet<_> = wells.iter().map(|(well, _)| well.position()).collect();
        let between_wells = self.variance * (1.0 / positions.len() as f64 + mean(&|_, group| 1.0 / group.wells));
        // A well of which few fields were imaged is counted less precisely than the reference wells.
        let expected = |well: &TestedWell, group: &GroupDensity| group.median * f64::from(well.imaging.fields);
        let counting = mean(&|well, group| (1.0 / expected(well, group) - 1.0 / group.cells).max(0.0));
        let t = difference / (between_wells + counting / wells.len() as f64).sqrt();
        let by_chance = self.chance_of_failures(&surviving).unwrap_or(0.0);
        let distribution = StudentsT::new(0.0, 1.0, self.spare_wells.min(5000) as f64).ok();
        Some(CellCount {
            is_mostly_depleted: is_mostly_depleted(&surviving),
            relative: median(wells.iter().filter_map(|(well, _)| self.relative(well)))?,
            p_value: distribution
                .filter(|_| self.spare_wells >= MIN_SPARE_WELLS)
                .map(|distribution| distribution.cdf(t).max(by_chance)),
        })
    }
}
