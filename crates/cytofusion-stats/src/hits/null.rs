//! What inactive wells of one layout give in the test, as measured on mock treatments.
//!
//! A profile has three statistics, which share the significance level: of all features together, of the one that
//! moved most, and of unusual cells. Each is put on a scale on which it is nearly symmetric, and referred to the mocks'
//! by Student's t. A single measure has its own t alone.

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::contrast::{Contrast, WELL_DF};
use super::mocks::ReplicateLayout;
use crate::plate_model::{Corrected, Measure};
use crate::quantiles::{median, quantile};
use crate::student::two_sided_p;

/// The shares of the significance level for all features together, the one that moved most, and unusual cells.
const SHARES: [f64; 3] = [0.6, 0.2, 0.2];

/// With at most this many measures, the largest t is referred to Student's t, as a readout's is. The mocks are used
/// instead only for replicates, and only if there are enough typical controls.
const MAX_FEW_MEASURES: usize = 40;

/// The degrees of freedom of the tail beyond the mocks, which is as heavy as that of real control wells. Replicates
/// average an odd well away once there are more than two, so each independent pair has this many.
const TAIL_DF: f64 = 8.0;

/// Among real control wells, the logarithms of the mean square and of the largest square have about these standard
/// deviations beyond what normal noise gives. That is presumed until the screen's own controls show otherwise.
const REAL_SPREADS: [f64; 2] = [0.8, 1.2];

/// The presumed spreads weigh as much as this many control wells. The controls at one position, on however many plates,
/// count as at most `PLATES_FOR_A_POSITION` wells.
const PRIOR_CONTROLS: f64 = 16.0;
const PLATES_FOR_A_POSITION: usize = 4;

/// Noise cannot spread wider than the real treatments do, so their spread limits the presumed one if there are at least
/// this many of them.
const MIN_TREATMENTS: usize = 48;

/// The upper quartile of the standard normal distribution.
const QUARTILE_Z: f64 = 0.6745;

/// Most wells of few cells have no unusual one, so their t seems to vary little. One failed duplicate can give a t of
/// 2.8, which this standard deviation keeps from being a hit.
const MIN_UNUSUAL_SD: f64 = 0.75;

/// Fewer mocks than this show nothing of a distribution.
const MIN_MOCKS: usize = 4;

/// A mock counts as at most this many robust standard deviations above the others.
const MAX_MOCK_Z: f64 = 4.0;

/// The share of a normal distribution that lies below its mean plus one standard deviation.
const ONE_SD_SHARE: f64 = 0.84;

/// No p-value is below the share of mocks that go as far. This many are forgiven, as wells that failed.
const FORGIVEN_MOCKS: usize = 2;

/// The statistics of one set of wells.
#[derive(Clone, Copy)]
pub(super) struct Statistics {
    /// The F-ratio of all features, the largest squared t of one, and the t of unusual cells.
    values: [f64; 3],
    wells: usize,
}

/// The centre of a statistic among inactive wells, and its standard deviation above that.
#[derive(Clone, Copy)]
struct NullSpread {
    centre: f64,
    sd: f64,
}

pub(super) struct Null {
    /// The null spread of each of the three statistics; `None` for one that is not referred to the mocks.
    spreads: [Option<NullSpread>; 3],
    /// The power that makes a square nearly symmetric: a root for one dimension, and nearly a logarithm for many.
    power: f64,
    /// The number of features' measures that can be tested.
    measures: usize,
    spare_wells: f64,
    tail_df: f64,
    /// The ascending tail probabilities of mocks that share no well.
    mock_tails: Vec<f64>,
}

impl Statistics {
    /// Computes the statistics of a `contrast`, given its `t_values`.
    pub fn of(contrast: &Contrast, t_values: &[f32]) -> Self {
        let has_unusual = contrast.corrected.measures().last() == Some(&Measure::Unusual);
        let (of_features, unusual) = t_values.split_at(t_values.len() - usize::from(has_unusual));
        let largest = of_features.iter().fold(0.0, |largest, t| t.abs().max(largest));
        let agreement = if t_values.len() > 1 { contrast.agreement() } else { 0.0 };
        let values = [agreement, f64::from(largest).powi(2), unusual.first().map_or(0.0, |&t| t.into())];
        Self { values, wells: contrast.wells.len() }
    }
}

impl Null {
    /// Fits the null of a `layout` to its `mocks`. `controls` is the number of wells that the mocks are made of, and
    /// `independent` lists mocks that share no well. `treatments` are some real treatments of that layout.
    pub fn fit(
        corrected: &Corrected,
        layout: ReplicateLayout,
        mocks: &[Statistics],
        controls: usize,
        independent: &[usize],
        treatments: &[Statistics],
    ) -> Self {
        let testable = corrected.measures().iter().zip(corrected.is_testable()).filter(|(_, is)| **is);
        let (unusual, features): (Vec<&Measure>, Vec<_>) =
            testable.map(|(measure, _)| measure).partition(|&&measure| measure == Measure::Unusual);
        let dimensions = corrected.dimensions();
        let power = 0.5 / dimensions.sqrt();
        let wells = layout.wells as f64;
        let independent_wells = wells / (1.0 + (wells / layout.places() - 1.0) * corrected.positional_share());
        let mut null = Self {
            spreads: [None; 3],
            power,
            measures: features.len(),
            spare_wells: corrected.spare_wells(),
            tail_df: TAIL_DF * (independent_wells / 2.0).max(1.0),
            mock_tails: Vec::new(),
        };

        // Samples are at least as noisy as their replicates show. A ratio of replicates allows for that by itself.
        let excess = corrected.replicate_excess();
        let factors = [if layout.wells == 1 { excess } else { 1.0 }, excess, excess.sqrt()];
        let measured = [0, 1, 2].map(|kind| {
            NullSpread::of(
                &mocks.iter().map(|mock| null.symmetric(kind, mock.values[kind] * factors[kind])).collect_vec(),
            )
        });
        let trust = |positions: usize| {
            let evidence = (positions * PLATES_FOR_A_POSITION).min(controls) as f64;
            evidence / (evidence + PRIOR_CONTROLS)
        };
        let typical = [trust(corrected.typical_positions()); 2];
        // Replicates are measured against their own scatter, so even atypical controls show how that ratio spreads.
        let of_ratio = if layout.wells > 1 { [typical[0], trust(corrected.control_positions())] } else { typical };
        let widest = [0, 1, 2].map(|kind| {
            NullSpread::of_treatments(
                &treatments.iter().map(|own| null.symmetric(kind, own.values[kind])).collect_vec(),
            )
        });
        if null.measures > 1 {
            let sd = power * (REAL_SPREADS[0].powi(2) / (wells * layout.positions as f64) + 2.0 / dimensions).sqrt();
            null.spreads[0] = Some(NullSpread { centre: 1.0, sd }.updated(measured[0], of_ratio, widest[0]));
        }
        let can_vouch = layout.wells > 1 && typical[0] >= 0.5;
        let is_as_readouts = null.measures <= 1 || null.measures <= MAX_FEW_MEASURES && !can_vouch;
        if let Some(own) = measured[1].filter(|_| !is_as_readouts) {
            let sd = power * own.centre * REAL_SPREADS[1] / wells.sqrt();
            null.spreads[1] = Some(NullSpread { sd, ..own }.updated(measured[1], typical, widest[1]));
        }
        if !unusual.is_empty() {
            let spread = NullSpread { centre: 0.0, sd: 1.0 }.updated(measured[2], typical, widest[2]);
            null.spreads[2] = Some(NullSpread { sd: spread.sd.max(MIN_UNUSUAL_SD), ..spread });
        }
        null.mock_tails = independent.iter().map(|&mock| null.tail(&mocks[mock])).sorted_by(f64::total_cmp).collect();
        null
    }

    fn symmetric(&self, kind: usize, value: f64) -> f64 {
        if kind < 2 { value.powf(self.power) } else { value }
    }

    /// The probability of such statistics in the fitted tails.
    fn tail(&self, statistics: &Statistics) -> f64 {
        let student = StudentsT::new(0.0, 1.0, self.tail_df).expect("the degrees of freedom are above zero");
        let [together, largest, unusual] = [0, 1, 2].map(|kind| {
            let NullSpread { centre, sd } = self.spreads[kind]?;
            Some((self.symmetric(kind, statistics.values[kind]) - centre) / sd)
                .filter(|z| !z.is_nan())
                .map(|z| student.sf(z))
        });
        // The largest of many is never surer than it would be alone, or one odd well could make a hit among few
        // measures.
        let df = (WELL_DF + statistics.wells as f64 - 1.0).min(self.spare_wells);
        let alone = two_sided_p(statistics.values[1].sqrt(), df);
        let largest = match largest {
            Some(p_value) => Some(p_value.max(alone.unwrap_or(0.0))),
            None => alone.map(|p_value| sidak(p_value, self.measures.max(1) as f64)),
        };
        let tests =
            [together, largest, unusual].into_iter().zip(SHARES).filter_map(|(p_value, share)| Some((p_value?, share)));
        let total: f64 = tests.clone().map(|(_, share)| share).sum();
        tests.map(|(p_value, share)| sidak(p_value, total / share)).fold(1.0, f64::min)
    }

    pub fn p_value(&self, statistics: &Statistics) -> f64 {
        self.measured(self.tail(statistics))
    }

    fn measured(&self, tail: f64) -> f64 {
        let as_far = self.mock_tails.partition_point(|&other| other <= tail);
        tail.max(as_far.saturating_sub(FORGIVEN_MOCKS) as f64 / self.mock_tails.len().max(1) as f64)
    }

    /// The p-values of the mocks that share no well.
    pub fn mock_p_values(&self) -> Vec<f64> {
        self.mock_tails.iter().map(|&tail| self.measured(tail)).collect()
    }
}

impl NullSpread {
    /// Estimates the spread of the mocks' `values` from their upper half alone, since only that tail makes hits.
    fn of(values: &[f64]) -> Option<Self> {
        let centre = median(values.iter().copied()).filter(|_| values.len() >= MIN_MOCKS)?;
        let limit = MAX_MOCK_Z * (quantile(values.iter().copied(), ONE_SD_SHARE)? - centre);
        let squares: f64 = values.iter().map(|value| (value - centre).min(limit).max(0.0).powi(2)).sum();
        Some(Self { centre, sd: (2.0 * squares / (values.len() - 1) as f64).sqrt() })
    }

    /// Estimates the spread of real treatments' `values` from their median and upper quartile, since higher values may
    /// be real effects.
    fn of_treatments(values: &[f64]) -> Option<Self> {
        let centre = median(values.iter().copied()).filter(|_| values.len() >= MIN_TREATMENTS)?;
        Some(Self { centre, sd: (quantile(values.iter().copied(), 0.75)? - centre) / QUARTILE_Z })
    }

    /// Updates this presumed spread with the one `measured` on the mocks. The mocks can always widen it, and narrow its
    /// centre and its standard deviation only as far as they have `trust`. The presumption reaches no further than
    /// `widest`.
    fn updated(self, measured: Option<Self>, trust: [f64; 2], widest: Option<Self>) -> Self {
        let Some(own) = measured else { return self };
        let centre = (trust[0] * own.centre + (1.0 - trust[0]) * self.centre).max(own.centre);
        let sd = (trust[1] * own.sd.powi(2) + (1.0 - trust[1]) * self.sd.powi(2)).sqrt();
        let limit = widest.map_or(sd, |widest| widest.sd + (widest.centre - centre).max(0.0));
        Self { centre, sd: sd.min(limit).max(own.sd) }
    }
}

/// Šidák's correction: the chance that the smallest of `tests` independent p-values is as low as `p_value`.
fn sidak(p_value: f64, tests: f64) -> f64 {
    -(tests * (-p_value).ln_1p()).exp_m1()
}
