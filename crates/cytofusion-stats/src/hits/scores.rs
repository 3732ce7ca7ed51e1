//! What a pass over the features has found.

use super::null::Null;
use super::unit::Unit;
use super::{Movement, Scorer, Tally};

/// The level at which a well, taken alone, has responded.
const ALPHA: f64 = 0.05;

/// Why there is no p-value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Untested {
    TooFewCells,
    /// It has no reference wells but its own, or no feature varies in them.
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
    /// Its wells that have responded, and in the direction of its others.
    pub agreeing_wells: usize,
    pub movements: Vec<Movement>,
    /// The neighbours on at least two sides show half of its effect or more.
    pub is_shared_by_neighbours: bool,
}

#[derive(Debug)]
pub struct Scores {
    pub wells: Vec<Score>,
    /// For each well, the cosine between its residuals and those of its treatment's other wells.
    pub replicate_similarities: Vec<Option<f64>>,
    pub treatments: Vec<TreatmentScore>,
}

impl Scorer {
    pub fn scores(&self, tally: &Tally) -> Scores {
        let null = Null::fit(self, tally);
        let mut has_cells: Vec<bool> = self.wells.iter().map(|well| well.cells > 1).collect();
        has_cells.resize(self.units.len(), false);
        for well in self.wells.iter().filter(|well| well.cells > 1) {
            well.treatment.into_iter().for_each(|treatment| has_cells[self.wells.len() + treatment] = true);
        }
        let score = |unit: usize| {
            let score = Some(tally.units[unit].score()).filter(|score| score.is_finite());
            let p_value = match (score, &null) {
                _ if !has_cells[unit] => Err(Untested::TooFewCells),
                (_, None) => Err(Untested::TooFewReferenceWells),
                (score, Some(null)) => {
                    score.and_then(|_| null.p_value(self, tally, unit)).ok_or(Untested::NothingToCompare)
                }
            };
            Score { score, p_value }
        };
        let wells: Vec<Score> = (0..self.wells.len()).map(score).collect();

        let similarity = |well: usize| {
            let (likeness, treatment) = (tally.likeness[well], self.wells[well].treatment?);
            let others = tally.treatment_squares[treatment] - 2.0 * likeness.treatment + likeness.itself;
            let cosine = (likeness.treatment - likeness.itself) / (likeness.itself * others).sqrt();
            (self.units[self.wells.len() + treatment].terms.len() > 1 && cosine.is_finite()).then_some(cosine)
        };
        let replicate_similarities: Vec<Option<f64>> = (0..wells.len()).map(similarity).collect();
        let agrees = |well: usize| {
            wells[well].p_value.is_ok_and(|p| p < ALPHA)
                && replicate_similarities[well].is_none_or(|cosine| cosine > 0.0)
        };
        let sides = self.products_by_side(tally);
        let treatment = |(index, (unit, leaders)): (usize, (&Unit, &super::movement::Leaders))| TreatmentScore {
            score: score(self.wells.len() + index),
            agreeing_wells: unit.terms.iter().filter(|term| agrees(term.well)).count(),
            movements: leaders.0.clone(),
            is_shared_by_neighbours: is_shared(unit, &sides, tally),
        };
        let treatments = self.units[wells.len()..].iter().zip(&tally.leaders).enumerate().map(treatment).collect();
        Scores { wells, replicate_similarities, treatments }
    }

    /// Each well's products with those below it, to its right, above it and to its left.
    fn products_by_side(&self, tally: &Tally) -> Vec<[Option<f64>; 4]> {
        let mut sides = vec![[None; 4]; self.wells.len()];
        for (well, (neighbours, likeness)) in self.neighbours.iter().zip(&tally.likeness).enumerate() {
            for (side, neighbour) in
                neighbours.iter().enumerate().filter_map(|(side, neighbour)| Some((side, (*neighbour)?)))
            {
                sides[well][side] = Some(likeness.neighbours[side]);
                sides[neighbour][side + 2] = Some(likeness.neighbours[side]);
            }
        }
        sides
    }
}

/// One neighbour with the same mechanism is no pattern, but a stripe or an edge has two.
fn is_shared(unit: &Unit, sides: &[[Option<f64>; 4]], tally: &Tally) -> bool {
    let shares = |side: &usize| {
        let wells =
            unit.terms.iter().filter_map(|term| Some((sides[term.well][*side]?, tally.units[term.well].excess)));
        let own = wells.clone().map(|(_, own)| own).sum::<f64>() / wells.clone().count() as f64;
        // Capped, or one replicate beside a strong hit would decide for all.
        own > 0.0 && wells.map(|(shared, _)| shared.min(own) - own / 2.0).sum::<f64>() > 0.0
    };
    (0..4).filter(shares).count() >= 2
}
