//! The mean profile of some inactive wells, and how uncertain it is.

use super::SourceError;
use super::block::{Block, Blocks};

/// Controls cannot show how much fuller wells vary, so no well counts as having over twice their cells.
/// If they have fewer than this, sampling hides even how they vary, and the limit falls towards their own number.
const TELLING_CELLS: f64 = 100.0;

/// A variance in two parts: a multiple of that between wells, and a multiple of that between cells.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variance {
    pub of_wells: f64,
    pub of_cells: f64,
}

pub(super) struct Baseline {
    mean: Vec<f32>,
    /// In ascending order.
    pub wells: Vec<usize>,
    /// The sum of their weights, and the variance of the weighted sum of their profiles.
    weight: f64,
    sum_variance: Variance,
}

/// A profile less a baseline that it is no part of.
#[derive(Clone)]
pub(super) struct Difference {
    pub values: Vec<f32>,
    /// The well's own variance, and the baseline's.
    pub own: Variance,
    pub of_baseline: Variance,
    /// The share that the well would have had in the baseline.
    pub leverage: f64,
}

fn own_variance(blocks: &Blocks, well: usize) -> Variance {
    let Some(member) = blocks.member(well) else { return Variance::default() };
    let typical = blocks.all[member.block].typical_cells;
    let cells = (blocks.wells[well].cells as f64).min(typical * (1.0 + (typical / TELLING_CELLS).min(1.0)));
    Variance { of_wells: 1.0, of_cells: member.heterogeneity / cells }
}

impl Baseline {
    /// `None` without any wells.
    pub fn of(blocks: &Blocks, mut wells: Vec<usize>) -> Result<Option<Self>, SourceError> {
        wells.sort_unstable();
        let weight: f64 = blocks.members(&wells).map(|(_, member)| member.precision).sum();
        let (mut mean, mut sum_variance) = (vec![0.0; blocks.coordinates.all()], Variance::default());
        for (well, member) in blocks.members(&wells) {
            let share = (member.precision / weight) as f32;
            mean.iter_mut().zip(blocks.profile(member)?).for_each(|(mean, value)| *mean += share * value);
            sum_variance.of_wells += member.precision.powi(2);
            sum_variance.of_cells += member.precision.powi(2) * own_variance(blocks, well).of_cells;
        }
        Ok((weight > 0.0).then_some(Self { mean, wells, weight, sum_variance }))
    }

    pub fn mean(&self) -> &[f32] {
        &self.mean
    }

    /// `None` if the well is all that the baseline has.
    pub fn difference(&self, blocks: &Blocks, well: usize, profile: &[f32]) -> Option<Difference> {
        let (own, member) = (own_variance(blocks, well), blocks.member(well)?);
        let own_weight = if self.wells.binary_search(&well).is_ok() { member.precision } else { 0.0 };
        let others = Some(self.weight - own_weight).filter(|&others| others > 1e-9 * self.weight)?;
        let stretch = (self.weight / others) as f32;
        Some(Difference {
            values: profile.iter().zip(&self.mean).map(|(value, mean)| (value - mean) * stretch).collect(),
            own,
            of_baseline: Variance {
                of_wells: (self.sum_variance.of_wells - own_weight.powi(2)) / others.powi(2),
                of_cells: (self.sum_variance.of_cells - own_weight.powi(2) * own.of_cells) / others.powi(2),
            },
            leverage: own_weight / self.weight,
        })
    }
}

impl Difference {
    /// Two wells of one baseline are each measured from a mean that holds the other. The root of the
    /// product of their odds is the size of the negative correlation that this gives.
    pub fn odds(&self) -> f64 {
        self.leverage / (1.0 - self.leverage)
    }

    pub fn variance(&self) -> Variance {
        Variance {
            of_wells: self.own.of_wells + self.of_baseline.of_wells,
            of_cells: self.own.of_cells + self.of_baseline.of_cells,
        }
    }

    /// For each tested coordinate, its estimate of the variance between wells. The square of a
    /// gross outlier is cut short, so that a well that is active in one feature does not hide others.
    pub fn between_well_variances<'a>(&'a self, block: &'a Block, precision: f64) -> impl Iterator<Item = f32> + 'a {
        const MAX_SQUARE: f64 = 20.0;
        let (variance, limit) = (self.variance(), (MAX_SQUARE / precision) as f32);
        let (of_cells, per_well) = (variance.of_cells as f32, variance.of_wells.recip() as f32);
        itertools::izip!(&self.values, &block.scales, &block.cell_variances).map(
            move |(value, scale, cell_variance)| {
                ((value * value).min(limit * scale * scale) - cell_variance * of_cells) * per_well
            },
        )
    }
}
