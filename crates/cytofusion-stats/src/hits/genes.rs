//! A gene's verdict from those of its reagents. Any reagent may act off its target, so two must agree, and do so
//! better than reagents of different genes do by chance.

use std::ops::Range;

use itertools::Itertools;
use statrs::function::factorial::binomial;

use crate::plate_model::Sketch;
use crate::subsample::evenly;

/// Two reagents agree if the cosine between their directions is at least this.
const MIN_SIMILARITY: f64 = 0.5;

/// Pairs are sought among this many of a gene's reagents, and a reagent's chance of agreeing is measured on this many
/// that are stronger.
const MAX_COMPARED: usize = 128;

/// A gene of three or more reagents may be found by its best two or by its best three. The two get this share of the
/// significance level.
const SHARE_OF_PAIRS: f64 = 0.8;

/// What the test of one reagent found.
#[derive(Clone, Copy, Debug)]
pub struct Reagent {
    pub p_value: f64,
    /// Orders reagents whose p-values are equal.
    pub score: f64,
    pub is_significant: bool,
    pub direction: Sketch,
}

/// The result of testing a gene.
#[derive(Clone, Debug, Default)]
pub struct GeneScore {
    pub p_value: Option<f64>,
    /// The best two reagents that agree, the stronger first; or else the strongest alone.
    pub leading: Vec<usize>,
    /// The significant reagents that move as the first of `leading` does, the strongest first.
    pub agreeing: Vec<usize>,
}

/// The genes of a screen, tested in one readout or in the whole profile.
pub struct GeneTest {
    pub genes: Vec<GeneScore>,
    /// How many genes would have two significant reagents that agree, if the reagents were dealt out at random.
    pub confirmed_by_chance: f64,
}

impl GeneScore {
    /// Whether at least two reagents are significant, and agree.
    pub fn is_confirmed(&self) -> bool {
        self.agreeing.len() >= 2
    }
}

impl Reagent {
    fn agrees_with(&self, other: &Self) -> bool {
        self.direction.cosine(other.direction) >= MIN_SIMILARITY
    }
}

impl GeneTest {
    /// `genes` has the places among `reagents` of each gene's. A reagent that could not be tested is `None`.
    pub fn new(reagents: &[Option<Reagent>], genes: &[Range<usize>]) -> Self {
        let tested = |places: Range<usize>| places.filter_map(|place| Some((place, reagents[place]?)));
        let by_strength = |a: &(usize, Reagent), b: &(usize, Reagent)| {
            a.1.p_value.total_cmp(&b.1.p_value).then(b.1.score.total_cmp(&a.1.score))
        };
        let ranked = genes.iter().cloned().flat_map(tested).sorted_by(by_strength).collect_vec();
        let mut ranks = vec![0; reagents.len()];
        ranked.iter().enumerate().for_each(|(rank, &(place, _))| ranks[place] = rank);
        let chances = chances_of_pairs(&ranked.iter().map(|(_, reagent)| reagent).collect_vec());
        // The chance that among so many reagents there is a set of this size, where each set has this chance.
        let among =
            |chance: f64, reagents: usize, size: u64| 1.0 - (1.0 - chance).powf(binomial(reagents as u64, size));
        // In a library of single reagents, nothing can tell a gene from its reagent.
        let has_pairs = 2 * genes.iter().filter(|own| own.len() > 1).count() > genes.len();

        let score = |places: &Range<usize>| {
            let own = tested(places.clone()).sorted_by_key(|&(place, _)| ranks[place]).collect_vec();
            let mut pairs =
                (0..own.len().min(MAX_COMPARED)).flat_map(|second| (0..second).map(move |first| (first, second)));
            let pair = pairs.find(|&(first, second)| own[first].1.agrees_with(&own[second].1));
            let p_value = match (pair, own.as_slice()) {
                (Some((first, second)), _) => {
                    // Benjamini and Heller's partial conjunction: at least so many of the reagents have an effect.
                    let p_value = |weakest: usize, size: usize| {
                        let rank = ranks[own[weakest].0];
                        let reagent = own[weakest].1;
                        let chance = chances[rank] * ((rank + 1) as f64 / ranked.len() as f64).powi(size as i32 - 2);
                        (reagent.p_value * (own.len() + 1 - size) as f64).max(among(chance, own.len(), size as u64))
                    };
                    let joins =
                        |&third: &usize| [first, second].iter().all(|&one| own[one].1.agrees_with(&own[third].1));
                    let of_three = (second + 1..own.len()).find(joins).map_or(1.0, |third| p_value(third, 3));
                    let share = if own.len() > 2 { SHARE_OF_PAIRS } else { 1.0 };
                    (p_value(second, 2) / share).min(of_three / (1.0 - share)).min(1.0)
                }
                (None, [(_, only)]) if !has_pairs => only.p_value,
                (None, [(place, only)]) => only.p_value.max((ranks[*place] + 1) as f64 / ranked.len() as f64),
                (None, []) => return GeneScore::default(),
                (None, _) => 1.0,
            };
            let leading = pair.map_or(vec![0], |(first, second)| vec![first, second]);
            let leader = &own[pair.filter(|&(_, second)| own[second].1.is_significant).map_or(0, |(first, _)| first)];
            let agrees = |other: &&(usize, Reagent)| {
                other.1.is_significant && (other.0 == leader.0 || other.1.agrees_with(&leader.1))
            };
            GeneScore {
                p_value: Some(p_value),
                leading: leading.into_iter().map(|one| own[one].0).collect(),
                agreeing: own.iter().filter(agrees).map(|&(place, _)| place).collect(),
            }
        };
        let of_significant =
            ranked.iter().rposition(|(_, reagent)| reagent.is_significant).map_or(0.0, |last| chances[last]);
        Self {
            genes: genes.iter().map(score).collect(),
            confirmed_by_chance: genes.iter().map(|own| among(of_significant, tested(own.clone()).count(), 2)).sum(),
        }
    }
}

/// For each of the `ranked` reagents, the chance that two drawn at random agree, and are both at least as strong.
fn chances_of_pairs(ranked: &[&Reagent]) -> Vec<f64> {
    let all_pairs = (ranked.len() * ranked.len().saturating_sub(1) / 2).max(1) as f64;
    let mut agreeing_pairs = 0.0;
    let chance = |(rank, reagent): (usize, &&Reagent)| {
        let stronger = evenly(&ranked[..rank], MAX_COMPARED);
        let agreeing = stronger.iter().filter(|other| reagent.agrees_with(other)).count();
        agreeing_pairs += (agreeing * rank) as f64 / stronger.len().max(1) as f64;
        agreeing_pairs / all_pairs
    };
    ranked.iter().enumerate().map(chance).collect()
}
