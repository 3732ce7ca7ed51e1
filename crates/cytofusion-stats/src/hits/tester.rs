//! The score and the p-value of one well or one treatment.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::contrast::Contrast;
use super::mocks::{ReplicateLayout, disjoint};
use super::movement::Description;
use super::null::{Null, Statistics};
use crate::plate_model::{Corrected, Deviation, Sketch, StorageError};
use crate::subsample::evenly;

/// The fewest wells that can support a p-value: controls beyond the first of each group, or replicates beyond the
/// first of each treatment.
pub const MIN_SPARE_WELLS: usize = 5;

/// Of a treatment with more values than this, such as a column of unlabelled controls on every plate, only so many
/// wells are tested.
const MAX_VALUES: usize = 1 << 22;

/// At most this many treatments of a layout are sampled to show how widely its treatments spread.
const MAX_SURVEYED: usize = 256;

/// A change's direction goes by how far each t is beyond this, so that the noise of many measures does not hide it.
const NOISE_T: f32 = 1.5;

/// Why there is no p-value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Untested {
    /// No well has any value.
    TooFewCells,
    /// There are no other reference wells to compare with, they have too few cells, or no feature varies.
    NothingToCompare,
    /// There are too few wells to estimate the noise; see [`MIN_SPARE_WELLS`].
    TooFewReferenceWells,
}

/// How far a well or a treatment is from the baseline, and how significant that is.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// The squared change as a multiple of what chance gives, so about 1 where nothing has changed.
    pub score: Option<f64>,
    pub p_value: Result<f64, Untested>,
    /// The mean well's distance from the library's inactive wells, in standard deviations of wells; for a single
    /// measure, on its scale and with its sign.
    pub size: Option<f64>,
    /// For a single measure, its t. That is 0 between the controls and the library's inactive wells.
    pub t: f64,
}

/// Tests sets of wells in some corrected measures.
pub struct Tester<'a> {
    corrected: &'a Corrected<'a>,
    nulls: BTreeMap<ReplicateLayout, Null>,
    /// The layout that most treatments have.
    usual: ReplicateLayout,
}

impl<'a> Tester<'a> {
    /// Measures the null of each layout that `treatments` have.
    pub fn new(corrected: &'a Corrected<'a>, treatments: &[Vec<usize>]) -> Result<Self, StorageError> {
        let model = corrected.model;
        let with_values =
            |wells: &Vec<usize>| wells.iter().copied().filter(|&well| model.changes[well].is_some()).collect_vec();
        let treatments = treatments.iter().map(with_values).filter(|wells| !wells.is_empty()).collect_vec();
        let mut by_layout = BTreeMap::from([(ReplicateLayout::SINGLE, Vec::new())]);
        treatments
            .iter()
            .for_each(|wells| by_layout.entry(ReplicateLayout::of(model, wells)).or_default().push(&wells[..]));
        let usual = by_layout
            .iter()
            .max_by_key(|(_, treatments)| treatments.len())
            .map_or(ReplicateLayout::SINGLE, |(layout, _)| *layout);

        let mut tester = Self { corrected, nulls: BTreeMap::new(), usual };
        for (layout, treatments) in by_layout {
            let null = tester.measure_null(layout, &treatments)?;
            tester.nulls.insert(layout, null);
        }
        Ok(tester)
    }

    fn measure_null(&self, layout: ReplicateLayout, treatments: &[&[usize]]) -> Result<Null, StorageError> {
        let test = |wells: Vec<usize>| {
            let deviations = self.deviations(&wells)?;
            let contrast = (!deviations.is_empty()).then(|| Contrast::new(self.corrected, &deviations));
            Ok(contrast.map(|contrast| (wells, Statistics::of(&contrast, &contrast.t_values()))))
        };
        let test_all = |sets: Vec<Vec<usize>>| {
            let tested: Vec<_> = sets.into_par_iter().map(test).collect::<Result<_, StorageError>>()?;
            Ok::<(Vec<_>, Vec<_>), StorageError>(tested.into_iter().flatten().unzip())
        };
        let (mocks, of_mocks) = test_all(layout.mocks(self.corrected, treatments))?;
        let controls = mocks.iter().flatten().unique().count();
        // A single measure has no presumed null that the treatments could limit.
        let surveyed = if self.corrected.measures().len() > 1 { evenly(treatments, MAX_SURVEYED) } else { Vec::new() };
        let (_, of_treatments) = test_all(surveyed.into_iter().map(<[usize]>::to_vec).collect())?;
        Ok(Null::fit(self.corrected, layout, &of_mocks, controls, &disjoint(&mocks), &of_treatments))
    }

    fn deviations(&self, wells: &[usize]) -> Result<Vec<Deviation>, StorageError> {
        let chosen = evenly(wells, (MAX_VALUES / self.corrected.measures().len().max(1)).max(1));
        chosen.into_iter().filter_map(|well| self.corrected.deviation(well).transpose()).collect()
    }

    /// Tests the replicates `wells`.
    pub fn score(&self, wells: &[usize]) -> Result<Score, StorageError> {
        let deviations = self.deviations(wells)?;
        if deviations.is_empty() {
            return self.untested(wells);
        }
        let contrast = Contrast::new(self.corrected, &deviations);
        self.score_of(&contrast, &contrast.t_values())
    }

    /// Like [`Self::score`], and also says what changed. `is_significant` says whether a well is significant by itself.
    pub fn describe(
        &self,
        wells: &[usize],
        is_significant: impl Fn(usize) -> bool,
    ) -> Result<(Score, Description), StorageError> {
        let deviations = self.deviations(wells)?;
        if deviations.is_empty() {
            return Ok((self.untested(wells)?, Description::default()));
        }
        let contrast = Contrast::new(self.corrected, &deviations);
        let t_values = contrast.t_values();
        let beyond_noise = t_values.iter().map(|t| t - t.clamp(-NOISE_T, NOISE_T)).collect_vec();
        let description = Description::of(&contrast, Sketch::of(&beyond_noise), is_significant)?;
        Ok((self.score_of(&contrast, &t_values)?, description))
    }

    /// The p-values of mock treatments that have the commonest layout of the real ones, and share no well.
    pub fn mock_p_values(&self) -> Vec<f64> {
        if self.has_enough_wells() { self.nulls[&self.usual].mock_p_values() } else { Vec::new() }
    }

    fn has_enough_wells(&self) -> bool {
        self.corrected.spare_wells().round() >= MIN_SPARE_WELLS as f64
    }

    fn score_of(&self, contrast: &Contrast, t_values: &[f32]) -> Result<Score, StorageError> {
        let measures = self.corrected.is_testable().iter().filter(|&&is| is).count() as f64;
        let squares = contrast
            .change()
            .into_iter()
            .zip(contrast.variances())
            .map(|(change, variance)| change * change / variance);
        let profile_size = || {
            let change = izip!(&contrast.mean, &contrast.library).map(|(mean, library)| mean - library).collect_vec();
            Some((crate::dot(&change, &change) / measures).sqrt() * f64::from(contrast.per_well()))
        };
        let wells = contrast.wells.iter().map(|well| well.well).collect_vec();
        // A layout has no null only if wells that lack this measure were dropped. A single well's null is then used, as
        // the most cautious.
        let null = self
            .nulls
            .get(&ReplicateLayout::of(self.corrected.model, &wells))
            .unwrap_or(&self.nulls[&ReplicateLayout::SINGLE]);
        let p_value = self.has_enough_wells().then(|| null.p_value(&Statistics::of(contrast, t_values)));
        Ok(Score {
            score: Some(f64::from(squares.sum::<f32>()) / measures),
            p_value: p_value.ok_or(Untested::TooFewReferenceWells),
            size: self.readout_size(&wells)?.or_else(profile_size),
            t: t_values[0].into(),
        })
    }

    /// The [`Score::size`] of a single measure. It does not depend on the noise, so untested wells can have one too.
    fn readout_size(&self, wells: &[usize]) -> Result<Option<f64>, StorageError> {
        let mut sum = 0.0;
        let mut count = 0.0;
        for &well in wells.iter().filter(|_| self.corrected.measures().len() == 1) {
            let distance = self.corrected.distances(well)?[0] - self.corrected.to_library(well)[0];
            if distance.is_finite() {
                sum += f64::from(distance);
                count += 1.0;
            }
        }
        Ok((count > 0.0).then(|| sum / count))
    }

    fn untested(&self, wells: &[usize]) -> Result<Score, StorageError> {
        let model = self.corrected.model;
        let reason = if wells.iter().all(|&well| model.changes[well].is_none() && model.wells[well].cells < 2.0) {
            Untested::TooFewCells
        } else if self.corrected.spare_wells() == 0.0 && wells.iter().any(|&well| model.changes[well].is_some()) {
            Untested::TooFewReferenceWells
        } else {
            Untested::NothingToCompare
        };
        Ok(Score { score: None, p_value: Err(reason), size: self.readout_size(wells)?, t: 0.0 })
    }
}
