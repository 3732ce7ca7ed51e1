//! A gene's verdict, from the tests of its reagents. Any reagent may act off its target, so two must agree, and do so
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
    /// Tests every gene. `genes` has each gene's range of `reagents`. A reagent that could not be tested is `None`.
    pub fn new(reagents: &[Option<Reagent>], genes: &[Range<usize>]) -> Self {
        let tested = |places: &Range<usize>| places.clone().filter_map(|place| Some((place, reagents[place]?)));
        let mut ranked = genes.iter().flat_map(tested).collect_vec();
        ranked.sort_by(|(_, a), (_, b)| a.p_value.total_cmp(&b.p_value).then(b.score.total_cmp(&a.score)));
        let mut ranks = vec![0; reagents.len()];
        ranked.iter().enumerate().for_each(|(rank, &(place, _))| ranks[place] = rank);
        let library = ReagentLibrary {
            ranks,
            tested: ranked.len(),
            chances: chances_of_pairs(&ranked.iter().map(|(_, reagent)| reagent).collect_vec()),
            has_pairs: 2 * genes.iter().filter(|own| own.len() > 1).count() > genes.len(),
        };
        let last_significant = ranked.iter().rposition(|(_, reagent)| reagent.is_significant);
        let chance = last_significant.map_or(0.0, |last| library.chances[last]);
        Self {
            genes: genes.iter().map(|own| library.score(tested(own).collect())).collect(),
            confirmed_by_chance: genes.iter().map(|own| chance_of_any_set(chance, tested(own).count(), 2)).sum(),
        }
    }
}

/// What all the tested reagents of a screen say of any one gene's.
struct ReagentLibrary {
    /// Each reagent's rank by strength, from 0.
    ranks: Vec<usize>,
    tested: usize,
    /// For each rank, the chance that two reagents drawn at random agree, and are both at least that strong.
    chances: Vec<f64>,
    /// Whether most genes have several reagents. If not, nothing can tell a gene from its reagent.
    has_pairs: bool,
}

impl ReagentLibrary {
    /// Tests one gene. `own` has its tested reagents, each with its place.
    fn score(&self, mut own: Vec<(usize, Reagent)>) -> GeneScore {
        own.sort_by_key(|&(place, _)| self.ranks[place]);
        let mut pairs =
            (0..own.len().min(MAX_COMPARED)).flat_map(|second| (0..second).map(move |first| (first, second)));
        let pair = pairs.find(|&(first, second)| own[first].1.agrees_with(&own[second].1));
        let p_value = match (pair, own.as_slice()) {
            (Some((first, second)), _) => self.p_value_from_pair(&own, first, second),
            (None, [(_, only)]) if !self.has_pairs => only.p_value,
            (None, [(place, only)]) => only.p_value.max(self.share_as_strong(*place)),
            (None, []) => return GeneScore::default(),
            (None, _) => 1.0,
        };
        let leading = pair.map_or(vec![0], |(first, second)| vec![first, second]);
        let confirmed_pair = pair.filter(|&(_, second)| own[second].1.is_significant);
        let (leaders_place, leader) = own[confirmed_pair.map_or(0, |(first, _)| first)];
        let agreeing = own
            .iter()
            .filter(|(place, other)| other.is_significant && (*place == leaders_place || other.agrees_with(&leader)));
        GeneScore {
            p_value: Some(p_value),
            leading: leading.into_iter().map(|one| own[one].0).collect(),
            agreeing: agreeing.map(|&(place, _)| place).collect(),
        }
    }

    /// The p-value of a gene whose best agreeing reagents are `first` and `second`: by those two, or with a third.
    fn p_value_from_pair(&self, own: &[(usize, Reagent)], first: usize, second: usize) -> f64 {
        let joins = |&third: &usize| [first, second].iter().all(|&one| own[one].1.agrees_with(&own[third].1));
        let third = (second + 1..own.len()).find(joins);
        let of_three = third.map_or(1.0, |third| self.p_value_of_set(own, third, 3));
        let share = if own.len() > 2 { SHARE_OF_PAIRS } else { 1.0 };
        (self.p_value_of_set(own, second, 2) / share).min(of_three / (1.0 - share)).min(1.0)
    }

    /// Benjamini and Heller's partial conjunction: that at least `size` of a gene's reagents have an effect. It is
    /// never below the chance that so many agree though they are of different genes.
    fn p_value_of_set(&self, own: &[(usize, Reagent)], weakest: usize, size: usize) -> f64 {
        let (place, reagent) = own[weakest];
        let chance = self.chances[self.ranks[place]] * self.share_as_strong(place).powi(size as i32 - 2);
        (reagent.p_value * (own.len() + 1 - size) as f64).max(chance_of_any_set(chance, own.len(), size as u64))
    }

    /// The share of the library that is at least as strong as the reagent at `place`.
    fn share_as_strong(&self, place: usize) -> f64 {
        (self.ranks[place] + 1) as f64 / self.tested as f64
    }
}

/// The chance that some set of `size` among so many `reagents` agrees, where each set does with this `chance`.
fn chance_of_any_set(chance: f64, reagents: usize, size: u64) -> f64 {
    1.0 - (1.0 - chance).powf(binomial(reagents as u64, size))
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
