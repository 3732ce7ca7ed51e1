//! The mean profile of some inactive wells, and how uncertain it is.

use super::block::{Block, Blocks};
use super::source::SourceError;

/// Controls cannot show how wells with far more cells vary, so no well counts as having over twice their cells. Below
/// this number of cells, sampling noise hides even how the controls vary, and that factor falls towards 1.
const MIN_INFORMATIVE_CELLS: f64 = 100.0;

/// A variance in two parts: a multiple of that between wells, and a multiple of that between cells.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variance {
    pub of_wells: f64,
    pub of_cells: f64,
}

/// The precision-weighted mean profile of some wells.
pub(super) struct Baseline {
    mean: Vec<f32>,
    /// The wells that make up the baseline, in ascending order.
    pub wells: Vec<usize>,
    /// The sum of the wells' weights, and the variance of the weighted sum of their profiles.
    weight: f64,
    sum_variance: Variance,
}

/// A well's profile minus a baseline from which the well itself has been left out.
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
    let Some(profiled) = blocks.profiled(well) else { return Variance::default() };
    let typical = blocks.all[profiled.block].typical_cells;
    let cells = (blocks.wells[well].cells as f64).min(typical * (1.0 + (typical / MIN_INFORMATIVE_CELLS).min(1.0)));
    Variance { of_wells: 1.0, of_cells: profiled.heterogeneity / cells }
}

impl Baseline {
    /// Averages the profiles of `wells`. Returns `None` if none of them was profiled.
    pub fn of(blocks: &Blocks, mut wells: Vec<usize>) -> Result<Option<Self>, SourceError> {
        wells.sort_unstable();
        let weight: f64 = blocks.profiled_wells(&wells).map(|(_, profiled)| profiled.precision).sum();
        let (mut mean, mut sum_variance) = (vec![0.0; blocks.coordinates.all()], Variance::default());
        for (well, profiled) in blocks.profiled_wells(&wells) {
            let share = (profiled.precision / weight) as f32;
            mean.iter_mut().zip(blocks.profile(profiled)?).for_each(|(mean, value)| *mean += share * value);
            sum_variance.of_wells += profiled.precision.powi(2);
            sum_variance.of_cells += profiled.precision.powi(2) * own_variance(blocks, well).of_cells;
        }
        Ok((weight > 0.0).then_some(Self { mean, wells, weight, sum_variance }))
    }

    pub fn mean(&self) -> &[f32] {
        &self.mean
    }

    /// Subtracts the mean of the baseline's other wells from `profile`. Returns `None` if there are no others.
    pub fn difference(&self, blocks: &Blocks, well: usize, profile: &[f32]) -> Option<Difference> {
        let (own, profiled) = (own_variance(blocks, well), blocks.profiled(well)?);
        let own_weight = if self.wells.binary_search(&well).is_ok() { profiled.precision } else { 0.0 };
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
    /// The well's weight in the baseline over that of the other wells. Two wells of one baseline are each measured from
    /// a mean that holds the other, which correlates them by minus the root of the product of their odds.
    pub fn odds(&self) -> f64 {
        self.leverage / (1.0 - self.leverage)
    }

    pub fn variance(&self) -> Variance {
        Variance {
            of_wells: self.own.of_wells + self.of_baseline.of_wells,
            of_cells: self.own.of_cells + self.of_baseline.of_cells,
        }
    }

    /// For each tested coordinate, this well's estimate of the variance between wells. Large squares are clipped, so
    /// that a well that is active in one feature does not hide other active wells.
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
