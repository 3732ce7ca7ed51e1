//! Boosting, enrichment, feature selection and similarity of profiles.

use cytofusion_stats::boosting::train;
use cytofusion_stats::enrichment::{ClassPrior, Prior};
use cytofusion_stats::quality::Ranks;
use cytofusion_stats::{Directions, L1Logistic, median};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// J of the first round, straight from its definition. A cell without a value is predicted as 0.
fn cost(values: &[f64], classes: &[usize], class_count: usize, threshold: f64) -> f64 {
    let weight = |cell: usize| 1.0 / classes.iter().filter(|&&class| class == classes[cell]).count() as f64;
    let mut cost = 0.0;
    for class in 0..class_count {
        let y = |cell: usize| if classes[cell] == class { 1.0 } else { -1.0 };
        for side in [Some(false), Some(true), None] {
            let cells =
                (0..values.len()).filter(|&cell| (!values[cell].is_nan()).then(|| values[cell] > threshold) == side);
            let mean =
                cells.clone().map(|cell| weight(cell) * y(cell)).sum::<f64>() / cells.clone().map(weight).sum::<f64>();
            cost += cells.map(|cell| weight(cell) * (y(cell) - side.map_or(0.0, |_| mean)).powi(2)).sum::<f64>();
        }
    }
    cost
}

#[test]
fn the_first_rule_is_the_best_split_also_with_ties_and_gaps() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for trial in 0..200 {
        let class_count = 2 + trial % 3;
        let classes: Vec<usize> =
            (0..90).map(|cell| if cell < class_count { cell } else { random.random_range(0..class_count) }).collect();
        let mut value = || if random.random_bool(0.1) { f64::NAN } else { f64::from(random.random_range(0..5)) };
        let features: Vec<Vec<f64>> = (0..3).map(|_| (0..90).map(|_| value()).collect()).collect();
        let columns: Vec<&[f64]> = features.iter().map(Vec::as_slice).collect();
        let stump = train(&columns, &classes.iter().copied().map(Some).collect::<Vec<_>>(), class_count, 1).remove(0);
        let splits = features
            .iter()
            .flat_map(|values| [0.0, 1.0, 2.0, 3.0].map(|threshold| cost(values, &classes, class_count, threshold)));
        assert!(
            cost(&features[stump.feature], &classes, class_count, stump.threshold)
                < splits.fold(f64::MAX, f64::min) + 1e-9
        );
    }
}

#[test]
fn equal_splits_go_to_the_lower_threshold_and_the_earlier_feature() {
    let values = [1.0, 2.0, 3.0];
    let stump = train(&[&values, &values], &[Some(0), Some(1), Some(0)], 2, 1).remove(0);
    assert_eq!((stump.feature, stump.threshold), (0, 1.0));
    assert_eq!(train(&[&[7.0, 7.0]], &[Some(0), Some(1)], 2, 5), []);
}

#[test]
fn scores_stay_finite_and_in_order_with_ten_million_cells() {
    const CELLS: u64 = 10_000_000;
    for (alpha, beta) in [(0.001, 0.002), (0.3, 40.0), (5.0, 5.0), (200.0, 1e4), (1e5, 9.9e6)] {
        let prior = ClassPrior::new(alpha, beta).unwrap();
        let counts = [0, 1, 2, 100, 74_000, 99_000, 100_000, 100_100, 196_000, CELLS / 2, CELLS - 1, CELLS];
        let scores = counts.map(|count| prior.score(count, CELLS));
        assert!(
            scores.iter().all(|score| score.is_finite()) && scores.is_sorted_by(|a, b| a < b),
            "{alpha} {beta}: {scores:?}"
        );
    }
    // Under a flat prior, the odds are (count + 1) to (cells − count + 1).
    let flat = ClassPrior::new(1.0, 1.0).unwrap();
    assert!((flat.score(99, CELLS) - (100.0 / (CELLS - 98) as f64).log10()).abs() < 1e-6);
}

#[test]
fn two_samples_give_a_prior_and_one_does_not() {
    let prior = Prior::fit(&[vec![1, 99], vec![30, 70], vec![0, 0]]).unwrap().of_class(0).unwrap();
    assert!(prior.score(1, 100) < 0.0 && prior.score(30, 100) > 0.0);
    assert_eq!(Prior::fit(&[vec![1, 99], vec![0, 0]]), None);
}

#[test]
fn one_separating_column_gets_the_coefficient_that_calculus_gives() {
    // With x = y = ±1 on n rows, the optimum has n·C / (1 + exp(w)) = 1.
    let (columns, rows): ([&[f64]; 2], _) = ([&[5.0, 5.0, 9.0, 9.0], &[0.0, 1.0, 0.0, 1.0]], [0, 1, 2, 3]);
    let path = L1Logistic::new(&columns, &rows).path(&[false, false, true, true], &[0.4, 1.0, 10.0]);
    for (weights, expected) in path.iter().zip([0.0, 3_f64.ln(), 39_f64.ln()]) {
        assert!((weights[0] - expected).abs() < 2e-3 && weights[1] == 0.0, "{path:?}");
    }
}

#[test]
fn a_profile_with_a_missing_value_is_never_compared() {
    let mut pairs = Vec::new();
    Directions::new(&[&[3.0, f64::NAN, 0.0, 0.0], &[4.0, 1.0, 2.0, 0.0]], &[0, 1, 2, 3])
        .compare(0..4, |a, b, cosine| pairs.push((a, b, cosine)));
    assert_eq!(pairs, [(0, 2, 0.8), (2, 0, 0.8)]);
}

#[test]
fn ranks_and_medians_are_scipys() {
    // scipy.stats.kruskal([1, 1, 1], [2, 2, 2], [2, 2])
    let test = Ranks::of([1.0, 1.0, 1.0, 2.0, 2.0, f64::NAN, 2.0, 2.0, 2.0].into_iter())
        .test(&[0, 0, 0, 1, 1, 1, 1, 2, 2])
        .unwrap();
    assert!((test.statistic - 7.0).abs() < 1e-12 && (test.p_value - 0.030197383422).abs() < 1e-11);
    assert_eq!([median([4.0, f64::NAN, 1.0, 9.0, 2.0]), median([3.0]), median([])], [Some(3.0), Some(3.0), None]);
}
