//! One feature: each well's shares of the bins, less those expected of it.

use super::Scorer;

/// A rarer bin is scaled as if it had this share, or two stray cells in it would outweigh a phenotype.
const LEAST_SHARE: f64 = 0.02;

/// A feature's counts in every well.
#[derive(Default)]
pub struct FeatureCounts {
    bins: usize,
    counts: Vec<u32>,
}

impl FeatureCounts {
    /// `bins` is the most that any well has.
    pub fn new(wells: usize, bins: usize) -> Self {
        Self { bins: bins.max(1), counts: vec![0; wells * bins.max(1)] }
    }

    pub fn set(&mut self, well: usize, counts: &[u32]) {
        self.counts[well * self.bins..][..counts.len()].copy_from_slice(counts);
    }

    fn of(&self, well: usize) -> &[u32] {
        &self.counts[well * self.bins..][..self.bins]
    }
}

/// Kept from feature to feature for its memory.
#[derive(Default)]
pub(super) struct Residuals {
    pub bins: usize,
    /// By well, then bin; each over the root of the bin's share.
    values: Vec<f64>,
    pub wells: Vec<Option<WellNoise>>,
    /// By surface, then bin.
    shares: Vec<f64>,
}

/// Of a well with at least two values.
#[derive(Clone, Copy)]
pub(super) struct WellNoise {
    pub per_cell: f64,
    /// The squared length of a single cell's residual: the degrees of freedom, were no bin rare.
    pub df: f64,
    /// What sampling adds to the squared residual, estimated from the well's own cells. Taking this
    /// away leaves only the products of different cells, so no single odd cell can make a hit.
    pub sampling: f64,
    /// The fitted wells' cells, over those that have a value.
    pub gaps: f64,
}

impl Residuals {
    pub fn of(&self, well: usize) -> &[f64] {
        &self.values[well * self.bins..][..self.bins]
    }

    pub fn shares(&self, surface: usize) -> &[f64] {
        &self.shares[surface * self.bins..][..self.bins]
    }

    /// The residual as a difference of shares.
    pub fn unscaled(&self, well: usize, surface: usize) -> impl Iterator<Item = f64> {
        self.of(well).iter().zip(self.shares(surface)).map(|(residual, share)| residual * share.max(LEAST_SHARE).sqrt())
    }

    pub fn fill(&mut self, scorer: &Scorer, counts: &FeatureCounts) {
        let (bins, places) = (counts.bins, &scorer.surfaces.places);
        self.bins = bins;
        self.values.clear();
        self.values.resize(counts.counts.len(), 0.0);
        self.wells.clear();
        self.wells.resize(places.len(), None);
        self.shares.clear();
        self.shares.resize(scorer.surfaces.all.len() * bins, 0.0);
        let cells = |well: usize| Some(f64::from(counts.of(well).iter().sum::<u32>())).filter(|&cells| cells > 1.0);

        for (surface, shares) in scorer.surfaces.all.iter().zip(self.shares.chunks_mut(bins)) {
            let fitted = || {
                surface
                    .wells
                    .iter()
                    .filter(|&&well| places[well].weight > 0.0)
                    .filter_map(|&well| Some((well, cells(well)?)))
            };
            let (mut weights, mut all_cells, mut present_cells) = (0.0, 0.0, 0.0);
            for (well, cells) in fitted() {
                add_scaled(shares, places[well].weight / cells, counts.of(well).iter().map(|&count| count.into()));
                weights += places[well].weight;
                all_cells += places[well].weight * scorer.wells[well].cells as f64;
                present_cells += places[well].weight * cells;
            }
            if weights == 0.0 {
                continue;
            }
            shares.iter_mut().for_each(|share| *share /= weights);
            let scales: Vec<f64> = shares.iter().map(|share| 1.0 / share.max(LEAST_SHARE).sqrt()).collect();
            let df = shares.iter().zip(&scales).map(|(share, scale)| share * (1.0 - share) * scale * scale).sum();

            for (well, cells) in surface.wells.iter().filter_map(|&well| Some((well, cells(well)?))) {
                let (per_cell, mut spread) = (1.0 / cells, 0.0);
                let residuals = &mut self.values[well * bins..][..bins];
                for (((residual, &count), share), scale) in
                    residuals.iter_mut().zip(counts.of(well)).zip(&*shares).zip(&scales)
                {
                    let own = f64::from(count) * per_cell;
                    *residual = (own - share) * scale;
                    spread += own * (1.0 - own) * scale * scale;
                }
                self.wells[well] =
                    Some(WellNoise { per_cell, df, sampling: spread / (cells - 1.0), gaps: all_cells / present_cells });
            }

            if surface.inverse.nrows() > 1 {
                let mut loads = ndarray::Array2::<f64>::zeros((surface.inverse.nrows(), bins));
                for (well, _) in fitted() {
                    let residuals = ndarray::aview1(&self.values[well * bins..][..bins]);
                    places[well]
                        .parameters
                        .iter()
                        .for_each(|&parameter| loads.row_mut(parameter).scaled_add(places[well].weight, &residuals));
                }
                let effects = surface.inverse.dot(&loads);
                for &well in &surface.wells {
                    let residuals = &mut self.values[well * bins..][..bins];
                    places[well]
                        .parameters
                        .iter()
                        .for_each(|&parameter| add_scaled(residuals, -1.0, effects.row(parameter).iter().copied()));
                }
            }
        }
    }
}

#[inline]
pub(super) fn add_scaled(totals: &mut [f64], scale: f64, values: impl Iterator<Item = f64>) {
    totals.iter_mut().zip(values).for_each(|(total, value)| *total += scale * value);
}

#[inline]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
