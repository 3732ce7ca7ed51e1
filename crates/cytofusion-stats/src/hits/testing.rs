//! The score and the p-value of one well or one treatment.

use super::movement::{MeanChange, Movement};
use super::noise::{Against, Deviation, Noise};
use super::null::Null;
use super::replicates::Replicates;
use super::{Role, SourceError};

/// The level at which a well, taken alone, has responded.
const WELL_ALPHA: f64 = 0.05;

/// Why there is no p-value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Untested {
    TooFewCells,
    /// It has no reference wells but its own, they have too few cells, or no feature varies.
    NothingToCompare,
    TooFewReferenceWells,
}

#[derive(Clone, Copy, Debug)]
pub struct Score {
    /// About 1 for what nothing has affected.
    pub score: Option<f64>,
    pub p_value: Result<f64, Untested>,
}

#[derive(Clone, Debug)]
pub struct TreatmentScore {
    pub score: Score,
    /// The wells that were tested, and those of them that responded in the direction of the others.
    pub tested_wells: usize,
    pub agreeing_wells: usize,
    /// The strongest first.
    pub movements: Vec<Movement>,
    /// The largest change among `movements`, in standard deviations of reference cells.
    pub effect_size: Option<f64>,
    /// Wells, each with the cosine between its change and that of the others.
    pub(super) similarities: Vec<(usize, f64)>,
}

pub(super) struct Tester<'a> {
    pub noise: &'a Noise<'a>,
    pub null: Option<&'a Null>,
}

impl Tester<'_> {
    /// A well's deviation from its plate's main baseline, and a second one that must be significant too.
    fn deviations(&self, well: usize) -> Result<Option<(Deviation, Option<Deviation>)>, SourceError> {
        let Some(member) = self.noise.blocks.member(well) else { return Ok(None) };
        let profile = self.noise.blocks.profile(member)?;
        let from = |against: Against| self.noise.deviation(well, &profile, against);
        let is_control = self.noise.blocks.wells[well].role == Role::Control;
        let (main, second) = match self.noise.plates[member.block].main {
            Against::Controls => (from(Against::Controls), from(Against::Library)),
            // The controls are known to differ from this library, and are tested among themselves.
            Against::Library if is_control => (from(Against::Controls), None),
            Against::Library => {
                let of_library = from(Against::Library);
                let beyond = of_library
                    .as_ref()
                    .zip(from(Against::Controls))
                    .map(|(one, other)| self.noise.beyond_both(one, &other));
                (of_library, beyond)
            }
        };
        Ok(main.map(|main| (main, second)))
    }

    fn untested(&self, wells: &[usize]) -> Score {
        let reason = match self.null {
            _ if self.noise.blocks.members(wells).next().is_none() => Untested::TooFewCells,
            None if self.noise.weights.iter().any(|&weight| weight > 0.0)
                || self.noise.plates.iter().all(|plate| plate.wells.is_empty()) =>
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

    /// `scores` has every well's own.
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
                change.allow_for(self.null.map_or_else(|| main.correlation(0.0), |null| null.correlation(main)));
                let p_value = self.null.map(|null| null.replicates_p(main).max(null.replicates_p(second)));
                Score { score: Some(change.score()), p_value: p_value.ok_or(Untested::TooFewReferenceWells) }
            }
        };
        let has_responded = |well: usize| scores[well].p_value.is_ok_and(|p_value| p_value < WELL_ALPHA);
        let agreeing_wells = match *tested {
            [well] => usize::from(has_responded(well)),
            _ => similarities.iter().filter(|&&(well, cosine)| has_responded(well) && cosine > 0.0).count(),
        };
        let movements = change.movements();
        let effect_size = movements.iter().map(|movement| movement.size).reduce(f64::max);
        Ok(TreatmentScore { score, tested_wells: tested.len(), agreeing_wells, movements, effect_size, similarities })
    }
}
