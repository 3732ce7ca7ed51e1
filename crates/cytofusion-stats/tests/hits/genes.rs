//! A gene's verdict, where reagents also act off their targets.

use cytofusion_stats::hits::{GeneTest, Reagent};
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use cytofusion_stats::plate_model::Sketch;
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

const GENES: usize = 1000;

/// Three reagents of each gene. Each moves one readout by a t of standard deviation 5, and those of the first
/// `real` genes by `effect` more.
fn test(seed: u64, real: usize, effect: f64) -> GeneTest {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let reagent = |place: usize| {
        let t = 5.0 * random.sample::<f64, _>(StandardNormal) + if place < 3 * real { effect } else { 0.0 };
        let p_value = (-t * t / 2.0).exp();
        let direction = Sketch::of(&[t as f32]);
        Some(Reagent { p_value, score: t * t, is_significant: t.abs() > 5.0, direction })
    };
    let reagents = (0..3 * GENES).map(reagent).collect_vec();
    GeneTest::new(&reagents, &(0..GENES).map(|gene| 3 * gene..3 * gene + 3).collect_vec())
}

fn called(test: &GeneTest) -> Vec<usize> {
    let q_values = benjamini_hochberg_of_some(test.genes.iter().map(|gene| gene.p_value));
    q_values.into_iter().positions(|q_value| q_value.is_some_and(|q_value| q_value < 0.05)).collect()
}

#[test]
fn off_target_effects_confirm_genes_as_often_as_is_said_and_make_no_hits() {
    // A reagent is significant one way with a chance of 0.159, so two of three are, either way, with one of 0.135.
    let test = test(1, 0, 0.0);
    let confirmed = test.genes.iter().filter(|gene| gene.is_confirmed()).count();
    assert!((105..165).contains(&confirmed), "{confirmed}");
    assert!((115.0..165.0).contains(&test.confirmed_by_chance), "{}", test.confirmed_by_chance);
    assert!(called(&test).len() <= 1);
}

#[test]
fn genes_whose_reagents_all_stand_out_are_hits() {
    let (real, wrong): (Vec<usize>, Vec<usize>) = called(&test(2, 20, 25.0)).into_iter().partition(|&gene| gene < 20);
    assert!(real.len() == 20 && wrong.len() <= 3, "{real:?} {wrong:?}");
}

#[test]
fn a_third_reagent_that_agrees_adds_evidence() {
    // Among 200 genes of four reagents, the first has the strongest two or three.
    let p_value = |strong: usize| {
        let reagent = |place: usize| {
            let p_value = if place < strong { 1e-12 } else { (place + 1) as f64 / 800.0 };
            let direction = Sketch::of(&[if place < strong || place.is_multiple_of(2) { 1.0 } else { -1.0 }]);
            Some(Reagent { p_value, score: 1.0, is_significant: place < strong, direction })
        };
        let genes = (0..200).map(|gene| 4 * gene..4 * gene + 4).collect_vec();
        let mut reagents = (0..800).map(reagent).collect_vec();
        reagents.swap(strong, 799);
        reagents.swap(3, 797);
        GeneTest::new(&reagents, &genes).genes[0].p_value.unwrap()
    };
    // Six pairs of 319,600 hold the best two, and four triples of 85 million the best three.
    let [of_two, of_three] = [2, 3].map(p_value);
    assert!((1e-5..1e-4).contains(&of_two) && (1e-8..1e-6).contains(&of_three), "{of_two} {of_three}");
}
