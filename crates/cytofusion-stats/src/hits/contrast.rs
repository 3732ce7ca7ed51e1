//! The mean change of some replicates, and its standard error.

use itertools::{Itertools, izip};

use crate::plate_model::{Corrected, Deviation, Measure, WellRole};

/// Wells' variances differ as much as estimates with this many degrees of freedom do. That gives Student's t its heavy
/// tails, and says how much replicates that disagree raise their own variance.
pub(super) const WELL_DF: f64 = 7.0;

/// A position has some noise of its own on every plate. Without controls to show how much, this share of a well's
/// variance is added for it. With controls at this many positions, at least half as much is.
const MIN_POSITIONAL: f32 = 0.25;
const PRIOR_POSITIONS: f32 = 8.0;

/// In the sum over all measures, a well counts as at most this many standard deviations in one.
const MAX_Z: f32 = 8.0;

/// The weighted mean of some wells' deviations.
pub(super) struct Contrast<'a> {
    pub corrected: &'a Corrected<'a>,
    pub wells: &'a [Deviation],
    /// Each well's share in the mean.
    shares: Vec<f32>,
    /// For each measure, the distance from the controls to the wells' mean, and to the library's inactive wells.
    pub mean: Vec<f32>,
    pub library: Vec<f32>,
    /// The parts of the mean's variance, as multiples of one well's: from the wells' own noise, from their baselines
    /// and from their positions.
    of_wells: f32,
    of_baselines: f32,
    of_positions: f32,
    min_positional: f32,
}

impl<'a> Contrast<'a> {
    /// Takes the weighted mean of `wells`, of which there must be at least one.
    pub fn new(corrected: &'a Corrected<'a>, wells: &'a [Deviation]) -> Self {
        let total: f64 = wells.iter().map(|well| well.weight.powi(2)).sum();
        let shares = wells.iter().map(|well| (well.weight / total) as f32).collect_vec();
        let of_wells: f32 = shares.iter().map(|share| share * share).sum();

        let model = corrected.model;
        let by_block = sums_by(wells, &shares, |well| model.block_of[well]);
        let of_baseline = |(well, &share, in_block): (&Deviation, &f32, f32)| {
            share * (share * well.added_variance as f32 + (in_block - share) * well.shared_variance as f32)
        };
        let by_position = sums_by(wells, &shares, |well| model.wells[well].position());
        // A profile's statistics are referred to the mocks', which takes out whatever margin is put in here.
        let positions = if corrected.measures().len() == 1 { corrected.typical_positions() } else { 0 };
        Self {
            mean: weighted_sum(&shares, wells.iter().map(|well| &well.z[..])),
            library: weighted_sum(&shares, wells.iter().map(|well| &well.library[..])),
            // Wells that are part of their own baseline have less variance, but at most half of it is taken off.
            of_baselines: izip!(wells, &shares, by_block).map(of_baseline).sum::<f32>().max(-of_wells / 2.0),
            of_positions: shares.iter().zip(by_position).map(|(share, at_position)| share * at_position).sum(),
            min_positional: MIN_POSITIONAL * PRIOR_POSITIONS / (PRIOR_POSITIONS + positions as f32),
            corrected,
            wells,
            shares,
            of_wells,
        }
    }

    /// The factor that turns a value of [`Self::mean`] into standard deviations of an ordinary well.
    pub fn per_well(&self) -> f32 {
        self.shares.iter().sum::<f32>().recip()
    }

    /// The mean's distance from the baseline that changes are reported from: the library where the controls are
    /// atypical, and otherwise the controls.
    pub fn change(&self) -> Vec<f32> {
        let is_from_library = |well: &&Deviation| {
            self.corrected.has_atypical_controls(well.well)
                && self.corrected.model.wells[well.well].role == WellRole::Sample
        };
        let shifts =
            self.wells.iter().map(|well| Some(well).filter(is_from_library).map_or(&[][..], |well| &well.library));
        let shift = weighted_sum(&self.shares, shifts);
        self.mean.iter().enumerate().map(|(measure, mean)| mean - shift.get(measure).unwrap_or(&0.0)).collect()
    }

    /// The variance of the mean in one measure. `positional` is the share of a well's variance that comes from its
    /// position, and `own` is the rest.
    fn variance(&self, own: f32, positional: f32) -> f32 {
        let shared = positional * (self.of_positions + self.of_baselines);
        own * self.of_wells
            + (1.0 - positional) * self.of_baselines
            + shared.max(self.min_positional * self.of_positions)
    }

    /// The variance that the mean of inactive wells has in each measure, without any margin.
    pub fn variances(&self) -> impl Iterator<Item = f32> {
        let of =
            |positional: &f32| self.of_wells + positional * (self.of_positions - self.of_wells) + self.of_baselines;
        self.corrected.positional_shares().iter().map(of)
    }

    /// Each measure's moderated t. Anything between the controls and the library's inactive wells counts as no change.
    pub fn t_values(&self) -> Vec<f32> {
        let level = |well: &Deviation| well.z.iter().zip(&well.library).map(|(z, library)| z - library).collect();
        let squares = match self.wells {
            [only] => vec![0.0; only.z.len()],
            wells => self.squares_about_mean(&wells.iter().map(level).collect_vec()),
        };
        let df = WELL_DF as f32 + self.wells.len() as f32 - 1.0;
        let t = |(&mean, &library, &positional, squares): (&f32, &f32, &f32, f32)| {
            let own = (WELL_DF as f32 * (1.0 - positional) + squares) / df;
            (mean - mean.clamp(library.min(0.0), library.max(0.0))) / self.variance(own, positional).sqrt()
        };
        izip!(&self.mean, &self.library, self.corrected.positional_shares(), squares).map(t).collect()
    }

    /// An F-ratio over all features: the square of the mean, over the scatter of the replicates around it. Each well
    /// is first shortened to the length that most of them reach, so that one well cannot make a hit.
    pub fn agreement(&self) -> f64 {
        let counted = izip!(self.corrected.is_testable(), self.corrected.measures());
        let counted = counted.map(|(&is, &measure)| f32::from(is && measure != Measure::Unusual)).collect_vec();
        let measures = f64::from(counted.iter().sum::<f32>().max(1.0));
        // In each measure, the point between the two baselines that is nearest to the mean.
        let between =
            |(mean, &library): (&f32, &f32)| if library == 0.0 { 0.0 } else { (mean / library).clamp(0.0, 1.0) };
        let nearest = self.mean.iter().zip(&self.library).map(between).collect_vec();
        let beyond = |well: &Deviation| {
            let parts = izip!(&well.z, &well.library, &nearest, &counted);
            parts.map(|(z, library, share, counted)| counted * (z - share * library).clamp(-MAX_Z, MAX_Z)).collect_vec()
        };
        let mut rows = self.wells.iter().map(beyond).collect_vec();

        // The more independent measures there are, the better the replicates alone show their own noise.
        let prior = WELL_DF / self.corrected.dimensions();
        let squares = rows.iter().map(|row| crate::dot(row, row) / measures).collect_vec();
        let limit = squares
            .iter()
            .sorted_by(|a, b| a.total_cmp(b))
            .nth((rows.len() - 1) / 2)
            .map_or(prior, |most| most.max(prior));
        for (row, square) in rows.iter_mut().zip(squares).filter(|(_, square)| *square > limit) {
            let factor = (limit / square).sqrt() as f32;
            row.iter_mut().for_each(|z| *z *= factor);
        }

        let positional = self.corrected.positional_shares();
        let mean = weighted_sum(&self.shares, rows.iter().map(Vec::as_slice));
        let standardised =
            izip!(&mean, positional).map(|(mean, &share)| mean / self.variance(1.0 - share, share)).collect_vec();
        let own = 1.0 - crate::dot(positional, &counted) / measures;
        let scatter =
            if rows.len() > 1 { crate::dot(&self.squares_about_mean(&rows), &counted) / measures } else { 0.0 };
        let noise = (prior + scatter / own.max(f64::from(MIN_POSITIONAL))) / (prior + rows.len() as f64 - 1.0);
        crate::dot(&standardised, &mean) / measures / noise
    }

    /// For each measure, the sum of the squared distances of `rows`, one for each well, from their mean.
    fn squares_about_mean(&self, rows: &[Vec<f32>]) -> Vec<f32> {
        let mean = weighted_sum(&self.shares, rows.iter().map(Vec::as_slice));
        let mut squares = vec![0.0; mean.len()];
        for (row, well) in rows.iter().zip(self.wells) {
            let weight = well.weight as f32;
            izip!(&mut squares, row, &mean).for_each(|(sum, z, mean)| *sum += (z - weight * mean).powi(2));
        }
        squares
    }
}

fn weighted_sum<'a>(weights: &[f32], rows: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
    let mut sums = Vec::new();
    for (weight, row) in weights.iter().zip(rows) {
        sums.resize(sums.len().max(row.len()), 0.0);
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}

/// For each well, the sum of the `shares` of all that have its `key`.
fn sums_by<K: Ord>(wells: &[Deviation], shares: &[f32], key: impl Fn(usize) -> K) -> Vec<f32> {
    let mut sums = shares.to_vec();
    let order = (0..wells.len()).sorted_by_key(|&place| key(wells[place].well)).collect_vec();
    for same in order.chunk_by(|&a, &b| key(wells[a].well) == key(wells[b].well)) {
        let sum = same.iter().map(|&place| shares[place]).sum();
        same.iter().for_each(|&place| sums[place] = sum);
    }
    sums
}
