//! A gene's verdict from those of its reagents. Any one reagent may act off its target, so two must agree.

use itertools::Itertools;

use super::source::SourceError;
use super::testing::{Score, Tester, TreatmentScore};
use crate::significance::SIGNIFICANCE_LEVEL;

/// Two reagents move the same way if the cosine between their changes is at least this.
const MIN_SIMILARITY: f64 = 0.5;

/// Pairs are sought among this many of a gene's reagents, the most significant first.
const MAX_COMPARED: usize = 32;

/// The result of testing a gene.
#[derive(Clone, Debug)]
pub struct GeneScore {
    /// That of the second of the best two reagents that agree, with the features that both moved. A gene with one
    /// tested reagent has that reagent's.
    pub score: TreatmentScore,
    /// For each reagent, whether it is significant and moves as the gene's leading reagent does.
    pub agreeing: Vec<bool>,
    /// The effect size of the second-best reagent among those.
    pub second_best_effect: Option<f64>,
}

impl Tester<'_> {
    /// Tests a gene whose reagents have these `wells` and `scores`.
    pub(super) fn gene(&self, wells: &[Vec<usize>], scores: &[TreatmentScore]) -> Result<GeneScore, SourceError> {
        let p_value = |reagent: usize| scores[reagent].score.p_value.unwrap_or(1.0);
        let tested = (0..scores.len()).filter(|&reagent| scores[reagent].score.p_value.is_ok());
        let ranked = tested.sorted_by(|&a, &b| p_value(a).total_cmp(&p_value(b))).collect_vec();
        let mut changes = Vec::new();
        for &reagent in ranked.iter().take(MAX_COMPARED) {
            changes.extend(self.mean_change(&wells[reagent])?.map(|change| (reagent, change)));
        }
        let agree = |a: usize, b: usize| changes[a].1.similarity_to(&changes[b].1) >= MIN_SIMILARITY;
        let mut pairs = (0..changes.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        let pair = pairs.find(|&(first, second)| agree(first, second));

        let mut agreeing = vec![false; scores.len()];
        let leader =
            pair.map(|(first, _)| first).filter(|&first| p_value(changes[first].0) < SIGNIFICANCE_LEVEL).unwrap_or(0);
        for (place, (reagent, _)) in changes.iter().enumerate() {
            agreeing[*reagent] = p_value(*reagent) < SIGNIFICANCE_LEVEL && (place == leader || agree(leader, place));
        }
        let of_agreeing = || scores.iter().zip(&agreeing).filter(|(_, agrees)| **agrees).map(|(score, _)| score);
        let second_best_effect =
            of_agreeing().filter_map(|score| score.effect_size).k_largest_by(2, f64::total_cmp).nth(1);

        let mut score = scores[ranked.first().copied().unwrap_or(0)].clone();
        score.tested_wells = scores.iter().map(|reagent| reagent.tested_wells).sum();
        score.agreeing_wells = of_agreeing().map(|reagent| reagent.agreeing_wells).sum();
        match pair {
            Some((first, second)) => {
                // Benjamini and Heller's partial conjunction: at least two of the reagents have an effect.
                let p_value = (p_value(changes[second].0) * (ranked.len() - 1) as f64).min(1.0);
                score.score = Score { p_value: Ok(p_value), ..scores[changes[second].0].score };
                score.movements = changes[first].1.shared_with(&changes[second].1).movements();
                score.effect_size = scores[changes[first].0].effect_size;
            }
            None if ranked.len() > 1 => score.score = Score { p_value: Ok(1.0), ..scores[ranked[1]].score },
            None => {}
        }
        Ok(GeneScore { score, agreeing, second_best_effect })
    }
}
