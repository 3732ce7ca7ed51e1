//! The score and the p-value of one well or one treatment.

use itertools::Itertools;
use rayon::prelude::*;

use super::movement::{MeanChange, Movement};
use super::noise::{BaselineKind, Deviation, Noise};
use super::null::Null;
use super::replicates::Replicates;
use super::source::SourceError;
use super::well::WellRole;
use crate::significance::SIGNIFICANCE_LEVEL;

/// The most treatments whose changes are kept for comparison: as many as a heat map can show.
const MAX_LEADING: usize = 150;

/// Why there is no p-value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Untested {
    /// No well has the two cells that a profile needs.
    TooFewCells,
    /// There are no other reference wells to compare with, they have too few cells, or no feature varies.
    NothingToCompare,
    /// There are too few reference wells to estimate the noise; see [`MIN_SPARE_WELLS`](crate::hits::MIN_SPARE_WELLS).
    TooFewReferenceWells,
}

/// How far a well or a treatment is from the baseline, and how significant that is.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// The squared deviation as a multiple of what chance gives, so about 1 where nothing has changed.
    pub score: Option<f64>,
    pub p_value: Result<f64, Untested>,
}

/// The result of testing one treatment.
#[derive(Clone, Debug)]
pub struct TreatmentScore {
    pub score: Score,
    /// The number of wells that were tested.
    pub tested_wells: usize,
    /// The number of tested wells that are significant alone, changed as the others did, and bear out `movements`.
    pub agreeing_wells: usize,
    /// The features that moved most, the strongest first.
    pub movements: Vec<Movement>,
    /// The largest change among `movements`, in standard deviations of reference cells.
    pub effect_size: Option<f64>,
    /// The tested wells, each with the cosine between its change and that of the others.
    pub(super) similarities: Vec<(usize, f64)>,
}

pub(super) struct Tester<'a> {
    pub noise: &'a Noise<'a>,
    pub null: Option<&'a Null>,
}

impl Tester<'_> {
    /// A well's deviation from its block's main baseline, and any second deviation that must be significant too.
    fn deviations(&self, well: usize) -> Result<Option<(Deviation, Option<Deviation>)>, SourceError> {
        let Some(profiled) = self.noise.blocks.profiled(well) else { return Ok(None) };
        let profile = self.noise.blocks.profile(profiled)?;
        let from = |kind: BaselineKind| self.noise.deviation(well, &profile, kind);
        let is_control = self.noise.blocks.wells[well].role == WellRole::Control;
        let (main, second) = match self.noise.by_block[profiled.block].main {
            BaselineKind::Controls => (from(BaselineKind::Controls), from(BaselineKind::Library)),
            // The controls are known to differ from this library, and are tested among themselves.
            BaselineKind::Library if is_control => (from(BaselineKind::Controls), None),
            BaselineKind::Library => {
                let of_library = from(BaselineKind::Library);
                let beyond = of_library
                    .as_ref()
                    .zip(from(BaselineKind::Controls))
                    .map(|(one, other)| self.noise.beyond_both(one, &other));
                (of_library, beyond)
            }
        };
        Ok(main.map(|main| (main, second)))
    }

    fn untested(&self, wells: &[usize]) -> Score {
        let reason = match self.null {
            _ if self.noise.blocks.profiled_wells(wells).next().is_none() => Untested::TooFewCells,
            None if self.noise.weights.iter().any(|&weight| weight > 0.0)
                || self.noise.by_block.iter().all(|block| block.wells.is_empty()) =>
            {
                Untested::TooFewReferenceWells
            }
            _ => Untested::NothingToCompare,
        };
        Score { score: None, p_value: Err(reason) }
    }

    fn expected_square(&self, well: &Deviation) -> f64 {
        self.null.map_or(well.coordinates, |null| null.expected_square(well))
    }

    pub fn well(&self, well: usize) -> Result<Score, SourceError> {
        let Some((main, second)) = self.deviations(well)? else { return Ok(self.untested(&[well])) };
        let p_value = self
            .null
            .map(|null| second.iter().chain([&main]).map(|one| null.single_p(self.noise, one)).fold(0.0, f64::max));
        let score = main.square / self.expected_square(&main);
        Ok(Score { score: Some(score), p_value: p_value.ok_or(Untested::TooFewReferenceWells) })
    }

    /// The mean change of `wells`, or `None` if none can be tested.
    pub fn mean_change(&self, wells: &[usize]) -> Result<Option<MeanChange<'_>>, SourceError> {
        let mut change = None;
        for &well in wells {
            if let Some(own) = self.noise.main_deviation(well)? {
                change.get_or_insert_with(|| MeanChange::new(self.noise)).add(&own, self.expected_square(&own));
            }
        }
        Ok(change)
    }

    /// The mean changes of the significant treatments with the highest scores, each with its number.
    pub fn leading_changes(
        &self,
        treatments: &[Vec<usize>],
        scores: &[TreatmentScore],
    ) -> Result<Vec<(usize, Vec<f32>)>, SourceError> {
        let significant = (0..scores.len())
            .filter(|&one| scores[one].score.p_value.is_ok_and(|p_value| p_value < SIGNIFICANCE_LEVEL));
        let score = |one: &usize| scores[*one].score.score.unwrap_or(0.0);
        let leading =
            significant.k_largest_by(MAX_LEADING, |a, b| score(a).total_cmp(&score(b)).then(b.cmp(a))).collect_vec();
        let change = |one: usize| {
            Ok((one, self.mean_change(&treatments[one])?.map_or(Vec::new(), |change| change.weighted_z())))
        };
        leading.into_par_iter().map(change).collect()
    }

    /// Tests the treatment made up of `wells`. `scores` has the single-well score of every well in the screen.
    pub fn treatment(&self, wells: &[usize], scores: &[Score]) -> Result<TreatmentScore, SourceError> {
        let own_scores = || wells.iter().filter_map(|&well| scores[well].score);
        let unlimited = || Replicates::new(self.noise, f64::INFINITY, 1.0);
        let mut replicates =
            [(); 2].map(|()| self.null.map_or_else(unlimited, |null| null.replicates(self.noise, own_scores())));
        let (mut change, mut tested) = (MeanChange::new(self.noise), Vec::new());
        for &well in wells {
            let Some((main, second)) = self.deviations(well)? else { continue };
            replicates[0].add(&main);
            replicates[1].add(second.as_ref().unwrap_or(&main));
            change.add(&main, self.expected_square(&main));
            tested.push(well);
        }
        let mut similarities = Vec::new();
        let score = match *tested {
            [] => self.untested(wells),
            [well] => scores[well],
            _ => {
                for &well in &tested {
                    let deviation = self.noise.main_deviation(well)?;
                    similarities.extend(deviation.and_then(|one| Some((well, change.similarity_to_others(&one)?))));
                }
                let [main, second] = &replicates;
                change.add_correlation(self.null.map_or_else(|| main.correlation(0.0), |null| null.correlation(main)));
                let p_value = self.null.map(|null| null.replicates_p(main).max(null.replicates_p(second)));
                Score { score: Some(change.score()), p_value: p_value.ok_or(Untested::TooFewReferenceWells) }
            }
        };
        let movements = change.movements();
        let mut agreeing_wells = 0;
        for &well in
            tested.iter().filter(|&&well| scores[well].p_value.is_ok_and(|p_value| p_value < SIGNIFICANCE_LEVEL))
        {
            let is_like_others = similarities.iter().any(|&(other, cosine)| other == well && cosine > 0.0);
            let bears_out = |own: Deviation| change.is_borne_out(&movements, &own);
            if tested.len() == 1 || is_like_others && self.noise.main_deviation(well)?.is_some_and(bears_out) {
                agreeing_wells += 1;
            }
        }
        let effect_size = movements.iter().map(|movement| movement.size).reduce(f64::max);
        Ok(TreatmentScore { score, tested_wells: tested.len(), agreeing_wells, movements, effect_size, similarities })
    }
}
