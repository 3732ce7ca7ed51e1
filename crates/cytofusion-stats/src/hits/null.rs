//! What excess to expect of a unit that nothing has affected, from the reference wells alone.

use ndarray::Array2;
use statrs::distribution::{ContinuousCDF, FisherSnedecor, Normal, StudentsT};

use super::tally::{Tally, UnitSums};
use super::{Scorer, variance};

/// The fewest reference wells, beyond the first of each control group, that can support a p-value.
pub const FEWEST_SPARE_WELLS: usize = 5;

/// The skewness that an excess gains from being made of one cell; it falls as the cells grow in number.
const SKEW_OF_ONE_CELL: f64 = 8.0;

pub(super) struct Null {
    /// The reference's degrees of freedom.
    spare_wells: f64,
    /// The mean reference well.
    usual: UnitSums,
    /// The variance and the skewness of an excess whose residuals are normal.
    variance: f64,
    skewness: f64,
    /// What the reference wells' excesses vary beyond that.
    extra_variance: f64,
    /// The share of well-to-well noise that belongs to a position on every plate, and its standard error.
    positional: (f64, f64),
}

impl Null {
    pub fn fit(scorer: &Scorer, tally: &Tally) -> Option<Self> {
        let shown = scorer.noise_wells.iter().filter(|&&well| tally.units[well].df > 0.0);
        let spare_wells: f64 = shown.clone().map(|&well| scorer.units[well].terms[0].own.sqrt()).sum();
        if spare_wells.round() < FEWEST_SPARE_WELLS as f64 {
            return None;
        }
        let (sums, count) = (shown.clone().map(|&well| tally.units[well]), shown.count() as f64);
        let mean = |of: fn(UnitSums) -> f64| sums.clone().map(of).sum::<f64>() / count;
        let usual = UnitSums {
            excess: mean(|sums| sums.excess),
            df: mean(|sums| sums.df),
            between_wells: mean(|sums| sums.between_wells),
            sensitivity: mean(|sums| sums.sensitivity),
        };
        let deviations = sums.map(|sums| sums.excess - usual.excess * sums.sensitivity / usual.sensitivity);
        let seen_variance = deviations.map(|deviation| deviation * deviation).sum::<f64>() / (count - 1.0);

        // With Σ the covariance of a well's residuals, the cumulants of their square are 2·tr Σ² and 8·tr Σ³.
        // The products of different wells estimate those traces, and there are far more pairs than wells.
        let (products, independence) = independent_products(scorer, tally);
        let trace_2 = (products.mapv(|product| product * product).sum()
            / independence.mapv(|share| share * share).sum())
        .max(tally.least_variance);
        let cycles = |matrix: &Array2<f64>| (matrix.dot(matrix) * matrix).sum();
        let trace_3 = (cycles(&products) / cycles(&independence)).max(0.0);
        Some(Self {
            spare_wells,
            usual,
            variance: 2.0 * trace_2,
            skewness: 8.0 * trace_3 / (2.0 * trace_2).powf(1.5),
            extra_variance: (seen_variance - 2.0 * trace_2).max(0.0),
            positional: positional_share(scorer, &products, trace_2, usual.between_wells),
        })
    }

    pub fn p_value(&self, scorer: &Scorer, tally: &Tally, index: usize) -> Option<f64> {
        let (unit, sums) = (&scorer.units[index], tally.units[index]);
        let cells = unit.terms.iter().map(|term| scorer.wells[term.well].cells as f64);
        let (cells, wells) = (cells.sum::<f64>(), unit.terms.len() as f64);
        // A well of few cells is mostly sampling noise, which is known, so errors in ρ touch it little.
        let exposure = sums.sensitivity / self.usual.sensitivity;
        let at_stake = sums.between_wells * unit.shared_position;
        let from_position = self.positional.0 * at_stake;
        let deviation = sums.excess - exposure * self.usual.excess - from_position;

        let own_variance = self.variance * cells / (cells - 1.0) + self.extra_variance * exposure.powi(2) / wells;
        let variance = own_variance * (sums.df / self.usual.df) * (1.0 + from_position / sums.df).powi(2)
            + (self.positional.1 * at_stake).powi(2);
        // No sum of squares is less skewed than a chi-square of the same mean and variance, or more than one square.
        let mean = sums.df + (exposure * self.usual.excess + from_position).max(0.0);
        let skewness = (self.skewness + SKEW_OF_ONE_CELL / cells).max(2.0 * variance.sqrt() / mean);
        let shape = (8.0 / skewness.powi(2)).clamp(1.0, 500.0);

        // An F in place of the chi-square allows for the error of the mean, and then a t for that of the variance.
        let known = (shape * self.spare_wells / exposure.powi(2)).clamp(2.0, 20_000.0);
        let ratio = 1.0 + deviation / variance.sqrt() * (2.0 / shape).sqrt();
        let tail = FisherSnedecor::new(shape, known).ok().filter(|_| ratio.is_finite())?.sf(ratio.max(0.0));
        let z = -Normal::standard().inverse_cdf(tail.clamp(1e-300, 1.0 - 1e-15));
        let paired = self.spare_wells.min(scorer.paired_wells.len() as f64);
        Some(StudentsT::new(0.0, 1.0, (paired * paired / 2.0).min(5000.0)).ok()?.sf(z))
    }
}

/// The products of pairs of wells, less what comes of their being fitted together; and the share of
/// each pair's variance that this leaves.
fn independent_products(scorer: &Scorer, tally: &Tally) -> (Array2<f64>, Array2<f64>) {
    let (raw, wells, places) = (tally.products(), &scorer.paired_wells, &scorer.surfaces.places);
    let noise = |well: usize| variance(scorer.typical_rho, scorer.wells[well].cells as f64);
    let total = |well: usize| {
        let term = &scorer.units[well].terms[0];
        term.own * noise(well) + (1.0 - scorer.typical_rho) * term.others[0] + scorer.typical_rho * term.others[1]
    };
    let correlations = Array2::from_shape_fn(raw.dim(), |(a, b)| {
        let (first, second) = (&places[wells[a]], &places[wells[b]]);
        let Some(surface) = first.surface.filter(|_| first.surface == second.surface && a != b) else {
            return f64::from(u8::from(a == b));
        };
        let inverse = &scorer.surfaces.all[surface].inverse;
        let shared: f64 =
            first.parameters.iter().flat_map(|&a| second.parameters.iter().map(move |&b| inverse[[a, b]])).sum();
        let fitted = f64::from(u8::from(first.weight > 0.0) + u8::from(second.weight > 0.0));
        ((1.0 - fitted) * shared / (total(wells[a]) * total(wells[b])).sqrt()).clamp(-1.0, 1.0)
    });
    let products = Array2::from_shape_fn(raw.dim(), |(a, b)| {
        raw[[a, b]] - correlations[[a, b]] * (raw[[a, a]] + raw[[b, b]]) / 2.0
    });
    (products, correlations.mapv(|correlation| 1.0 - correlation * correlation))
}

fn positional_share(scorer: &Scorer, products: &Array2<f64>, trace_2: f64, between_wells: f64) -> (f64, f64) {
    // Nothing is known of a share but that it lies between 0 and 1.
    const UNKNOWN: (f64, f64) = (0.5, 0.3);
    let position = |index: usize| scorer.wells[scorer.paired_wells[index]].position();
    let pairs = products.indexed_iter().filter(|((a, b), _)| a < b && position(*a) == position(*b));
    let (count, sum) = pairs.fold((0.0, 0.0), |(count, sum), (_, product)| (count + 1.0, sum + product));
    if count == 0.0 || between_wells == 0.0 {
        return UNKNOWN;
    }
    ((sum / count / between_wells).clamp(0.0, 1.0), ((trace_2 / count).sqrt() / between_wells).min(UNKNOWN.1))
}
