//! The sums over features from which every score follows.

use ndarray::{Array2, ArrayView2};

use super::movement::Leaders;
use super::residuals::{FeatureCounts, Residuals, add_scaled, dot};
use super::unit::Unit;
use super::{Scorer, variance};

/// A feature's noise is drawn toward the typical one's as by this many degrees of freedom. It matters
/// only where the reference says next to nothing, as of a feature that is constant there.
const PRIOR_DF: f64 = 2.0;

/// The paired wells' residuals are multiplied once they have this many bins.
const PENDING_BINS: usize = 256;

/// The features may be shared out among several tallies, which are then merged.
pub struct Tally {
    pub(super) units: Vec<UnitSums>,
    pub(super) likeness: Vec<Likeness>,
    /// For each treatment, the square of the sum of its wells' standardised residuals.
    pub(super) treatment_squares: Vec<f64>,
    pub(super) leaders: Vec<Leaders>,
    pub(super) rhos: Vec<f64>,
    /// Σ weight²·df: half the variance of an excess, were no two bins correlated.
    pub(super) least_variance: f64,
    /// The products of the paired wells' standardised residuals, without `pending`.
    products: Array2<f64>,
    /// By bin, then paired well.
    pending: Vec<f64>,
    residuals: Residuals,
}

/// Each is a sum over the features, by their weights.
#[derive(Clone, Copy, Default)]
pub(super) struct UnitSums {
    /// The chi-square beyond what the noise explains.
    pub excess: f64,
    pub df: f64,
    /// The part of `df` that is well-to-well noise.
    pub between_wells: f64,
    /// What `excess` would gain if every ρ were too low by the variance of a typical well.
    pub sensitivity: f64,
}

/// Products of a well's standardised residuals.
#[derive(Clone, Copy, Default)]
pub(super) struct Likeness {
    pub itself: f64,
    /// With the sum over its treatment.
    pub treatment: f64,
    /// With the wells below it and to its right.
    pub neighbours: [f64; 2],
}

impl UnitSums {
    /// About 1 for an unaffected well; NaN with no feature to go by.
    pub fn score(&self) -> f64 {
        if self.df > 0.0 { 1.0 + self.excess / self.df } else { f64::NAN }
    }
}

/// One unit's square in one feature, and the parts of its variance.
#[derive(Clone, Copy, Default)]
struct Square {
    /// Less what sampling the cells explains.
    beyond_sampling: f64,
    /// How the expectation of that grows with ρ.
    per_rho: f64,
    /// The variance is (1 − ρ)·`of_cells` + ρ·`of_wells`.
    of_cells: f64,
    of_wells: f64,
    df: f64,
}

impl Square {
    /// Leaves the unit's weighted sum of residuals in `sum`.
    #[inline]
    fn of(unit: &Unit, residuals: &Residuals, sum: &mut [f64]) -> Option<Self> {
        let mut square = Self::default();
        sum.fill(0.0);
        for term in &unit.terms {
            let Some(noise) = residuals.wells[term.well] else { continue };
            add_scaled(sum, term.weight, residuals.of(term.well).iter().copied());
            let others_cells = term.others[0] * noise.gaps;
            square.beyond_sampling -= term.own * noise.sampling + noise.df * others_cells;
            square.per_rho += noise.df * (term.squares() - others_cells);
            square.of_cells += term.own * noise.per_cell + others_cells;
            square.of_wells += term.squares();
            square.df += noise.df * term.squares();
        }
        square.beyond_sampling += dot(sum, sum);
        square.df /= square.of_wells;
        (square.of_wells > 0.0).then_some(square)
    }
}

impl Tally {
    pub fn new(scorer: &Scorer) -> Self {
        let (wells, paired) = (scorer.wells.len(), scorer.paired_wells.len());
        Self {
            units: vec![UnitSums::default(); scorer.units.len()],
            likeness: vec![Likeness::default(); wells],
            treatment_squares: vec![0.0; scorer.units.len() - wells],
            leaders: vec![Leaders::default(); scorer.units.len() - wells],
            rhos: Vec::new(),
            least_variance: 0.0,
            products: Array2::zeros((paired, paired)),
            pending: Vec::new(),
            residuals: Residuals::default(),
        }
    }

    pub fn add(&mut self, scorer: &Scorer, feature: usize, counts: &FeatureCounts) {
        self.residuals.fill(scorer, counts);
        let (residuals, wells) = (&self.residuals, scorer.wells.len());
        let mut sum = vec![0.0; residuals.bins];
        let squares: Vec<Option<Square>> =
            scorer.units.iter().map(|unit| Square::of(unit, residuals, &mut sum)).collect();
        let (rho, own_rhos) = estimate_rho(scorer, &squares);
        // A feature that is noisier than most counts for less.
        let typical = variance(scorer.typical_rho, scorer.typical_cells);
        let noise_and_weight = |rho: f64| {
            let noise = variance(rho, scorer.typical_cells);
            (rho, noise, (typical / noise).min(1.0).powi(2))
        };
        let usual = noise_and_weight(rho);

        let mut scales = vec![0.0; wells];
        for (index, (sums, square)) in self.units.iter_mut().zip(&squares).enumerate() {
            let Some(square) = square else { continue };
            let (rho, noise, weight) = own_rhos.get(index).copied().flatten().map_or(usual, noise_and_weight);
            let precision = 1.0 / ((1.0 - rho) * square.of_cells + rho * square.of_wells);
            let excess = (square.beyond_sampling - rho * square.per_rho) * precision;
            let of_wells = weight * square.df * square.of_wells * precision;
            sums.excess += weight * excess;
            sums.df += weight * square.df;
            sums.between_wells += rho * of_wells;
            sums.sensitivity += noise * of_wells;
            match index.checked_sub(wells) {
                None => scales[index] = (weight * precision).sqrt(),
                Some(treatment) => self.leaders[treatment].consider(
                    feature,
                    excess,
                    square.df,
                    &scorer.units[index],
                    scorer,
                    residuals,
                ),
            }
        }

        let dfs = || scorer.noise_wells.iter().filter_map(|&well| Some(squares[well]?.df));
        self.least_variance += usual.2.powi(2) * dfs().sum::<f64>() / scorer.noise_wells.len().max(1) as f64;
        self.rhos.extend(dfs().any(|df| df > 0.0).then_some(rho));
        self.compare_wells(scorer, &scales, &mut sum);
    }

    /// `scales` standardise each well's residuals.
    fn compare_wells(&mut self, scorer: &Scorer, scales: &[f64], sum: &mut [f64]) {
        let residuals = &self.residuals;
        let product = |a: usize, b: usize| scales[a] * scales[b] * dot(residuals.of(a), residuals.of(b));
        for (well, (likeness, neighbours)) in self.likeness.iter_mut().zip(&scorer.neighbours).enumerate() {
            likeness.itself += product(well, well);
            for (total, neighbour) in likeness.neighbours.iter_mut().zip(neighbours) {
                *total += neighbour.map_or(0.0, |neighbour| product(well, neighbour));
            }
        }
        let treatments = scorer.units[scales.len()..].iter().zip(&mut self.treatment_squares);
        for (unit, square) in treatments.filter(|(unit, _)| unit.terms.len() > 1) {
            sum.fill(0.0);
            unit.terms
                .iter()
                .for_each(|term| add_scaled(sum, scales[term.well], residuals.of(term.well).iter().copied()));
            *square += dot(sum, sum);
            unit.terms.iter().for_each(|term| {
                self.likeness[term.well].treatment += scales[term.well] * dot(residuals.of(term.well), sum)
            });
        }

        for bin in 0..residuals.bins {
            self.pending.extend(scorer.paired_wells.iter().map(|&well| scales[well] * residuals.of(well)[bin]));
        }
        if self.pending.len() > PENDING_BINS * scorer.paired_wells.len() {
            self.products = self.products();
            self.pending.clear();
        }
    }

    pub(super) fn products(&self) -> Array2<f64> {
        let wells = self.products.nrows();
        match ArrayView2::from_shape((self.pending.len() / wells.max(1), wells), &self.pending) {
            Ok(pending) => pending.t().dot(&pending) + &self.products,
            Err(_) => self.products.clone(),
        }
    }

    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.products += &other.products();
        for (own, other) in self.units.iter_mut().zip(other.units) {
            own.excess += other.excess;
            own.df += other.df;
            own.between_wells += other.between_wells;
            own.sensitivity += other.sensitivity;
        }
        for (own, other) in self.likeness.iter_mut().zip(other.likeness) {
            own.itself += other.itself;
            own.treatment += other.treatment;
            add_scaled(&mut own.neighbours, 1.0, other.neighbours.into_iter());
        }
        add_scaled(&mut self.treatment_squares, 1.0, other.treatment_squares.into_iter());
        self.leaders.iter_mut().zip(other.leaders).for_each(|(own, other)| own.merge(other));
        self.rhos.extend(other.rhos);
        self.least_variance += other.least_variance;
        self
    }
}

/// The feature's intra-well correlation; and for each well that shows the noise, what it would be without that well.
fn estimate_rho(scorer: &Scorer, squares: &[Option<Square>]) -> (f64, Vec<Option<f64>>) {
    let shown = scorer.noise_wells.iter().filter_map(|&well| {
        let weight = 1.0 / variance(scorer.typical_rho, scorer.wells[well].cells as f64);
        squares[well].map(|square| (well, weight * square.beyond_sampling, weight * square.per_rho))
    });
    let prior = PRIOR_DF / variance(scorer.typical_rho, scorer.typical_cells);
    let (seen, scale) =
        shown.clone().fold((prior * scorer.typical_rho, prior), |sums, well| (sums.0 + well.1, sums.1 + well.2));
    let mut without = vec![None; scorer.wells.len()];
    for (well, own_seen, own_scale) in shown {
        // A fitted well is in the others' residuals too, and a sum of squares loses 1/(1 − leverage) of its own.
        let kept = scorer.units[well].terms[0].own.sqrt();
        without[well] = Some(((seen - own_seen / kept) / (scale - own_scale / kept).max(prior)).clamp(0.0, 1.0));
    }
    ((seen / scale.max(prior)).clamp(0.0, 1.0), without)
}
