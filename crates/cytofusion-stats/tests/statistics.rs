//! Cutoffs, bin counts, chi-square tests and stability, against plain computations and published values.

use cytofusion_stats::multiple_testing::{benjamini_hochberg, bonferroni};
use cytofusion_stats::{BinCount, ChiSquare, Comparer, Comparison, Cutoffs, Reference, Stability, Values, median_of};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn bins(count: i64) -> BinCount {
    BinCount::try_from(count).unwrap()
}

fn fit(wells: &[Vec<f64>], count: i64) -> Option<Reference> {
    Reference::fit(&wells.iter().map(|well| Values::F64(well)).collect::<Vec<_>>(), bins(count))
}

fn compare(reference: &Reference, well: Values) -> Option<Comparison> {
    Comparer::default().compare(well, Some(reference)).cloned()
}

#[track_caller]
fn assert_close(got: f64, want: f64) {
    assert!((got - want).abs() <= 1e-9 * want.abs(), "{got} is not {want}");
}

/// Continuous, tied, nearly equal or wildly unequal values, some of them missing.
fn awkward_values(rng: &mut ChaCha8Rng, kind: u32) -> Vec<f32> {
    let longest = [3, 40, 5000][rng.random_range(0..3)];
    let value = |rng: &mut ChaCha8Rng| match (rng.random_range(0..20), kind) {
        (0, _) => [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0][rng.random_range(0..4)],
        (_, 0) => rng.random_range(-1e3..1e3),
        (_, 3) => rng.random_range(-1.0..1.0) * 10.0_f32.powi(rng.random_range(-44..38)),
        (_, 1) => rng.random_range(-2..3) as f32,
        _ => f32::from_bits(1.0_f32.to_bits() + rng.random_range(0..50)),
    };
    (0..rng.random_range(0..longest)).map(|_| value(rng)).collect()
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn cutoffs_by_sorting(values: &[f64], bins: usize) -> Option<Vec<f64>> {
    let mut x: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    x.sort_by(f64::total_cmp);
    let n = x.len();
    let quantile = |i: usize| match (i * (n + 1) / bins, i * (n + 1) % bins) {
        (0, _) => x[0],
        (k, _) if k >= n => x[n - 1],
        (k, r) => x[k - 1] + r as f64 / bins as f64 * (x[k] - x[k - 1]),
    };
    (n > 0).then(|| (0..=bins).map(quantile).collect())
}

fn counts_one_by_one(values: &[f64], cutoffs: &[f64]) -> Vec<Option<u64>> {
    let existing: Vec<usize> = (1..cutoffs.len()).filter(|&i| cutoffs[i] > cutoffs[i - 1]).collect();
    let mut counts: Vec<Option<u64>> = (1..cutoffs.len()).map(|i| existing.contains(&i).then_some(0)).collect();
    for value in values.iter().filter(|value| value.is_finite()) {
        if let Some(bin) = existing.iter().find(|&&i| *value < cutoffs[i]).or(existing.last()) {
            *counts[bin - 1].as_mut().unwrap() += 1;
        }
    }
    counts
}

#[test]
fn selection_and_kernel_agree_with_sorting_and_scalar_counting_at_both_widths() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for case in 0..600 {
        let count = rng.random_range(2..=[7, 100][case as usize / 4 % 2]);
        let controls = awkward_values(&mut rng, case % 4);
        let well = awkward_values(&mut rng, case % 4);
        let cutoffs = Cutoffs::of(&[Values::F32(&controls)], bins(count));
        let want = cutoffs_by_sorting(&widen(&controls), count as usize);
        assert_eq!(cutoffs.as_ref().map(Cutoffs::as_slice), want.as_deref());
        let Some(cutoffs) = cutoffs else { continue };

        let want = counts_one_by_one(&widen(&well), cutoffs.as_slice());
        assert_eq!(cutoffs.counter().count(Values::F32(&well)), want);
        assert_eq!(cutoffs.counter().count(Values::F64(&widen(&well))), want);

        let reference = Reference::fit(&[Values::F32(&controls)], bins(count)).unwrap();
        let Some(compared) = compare(&reference, Values::F32(&well)) else { continue };
        assert!(compared.bins.iter().map(|bin| bin.count).eq(want.into_iter().flatten()));
        assert_eq!(compared.fine_counts.iter().sum::<u64>(), compared.cells);
        assert_eq!(Some(compared), compare(&reference, Values::F64(&widen(&well))));
    }
}

#[test]
fn quantiles_match_numpy() {
    let reference = fit(&[(1..=10).map(f64::from).collect()], 5).unwrap();
    for (bin, upper) in reference.bins.iter().zip([2.2, 4.4, 6.6, 8.8, 10.0]) {
        assert_close(bin.bin.upper, upper);
    }
    assert_close(reference.percentile_1, 1.09);
    assert_close(reference.percentile_99, 9.91);
}

#[test]
fn fine_edges_split_the_tails() {
    let reference = fit(&[(1..=99).map(f64::from).collect()], 5).unwrap();
    assert_eq!(reference.fine_edges(), [3.0, 20.0, 40.0, 60.0, 80.0, 97.0]);
}

#[test]
fn a_tied_value_has_an_interval_to_itself_even_in_constant_controls() {
    let reference = fit(&[vec![0.0; 50]], 5).unwrap();
    let well = compare(&reference, Values::F64(&[-1.0, 0.0, -0.0, 1.0, 2.0, 3.0])).unwrap();
    assert_eq!(well.fine_counts, [1, 2, 3]);
    assert_eq!((well.bins.len(), well.test, well.mean_z), (0, None, None));
}

#[test]
fn controls_without_a_value_give_no_reference() {
    assert!(fit(&[vec![], vec![f64::NAN, f64::INFINITY]], 5).is_none());
}

#[test]
fn the_z_of_a_mean_does_not_depend_on_its_unit() {
    for unit in [1e-200, 1e-15, 1.0, 1e200] {
        let reference = fit(&[vec![unit], vec![2.0 * unit], vec![3.0 * unit]], 2).unwrap();
        assert_close(compare(&reference, Values::F64(&[5.0 * unit])).unwrap().mean_z.unwrap(), 3.0);
    }
}

#[test]
fn rounding_error_is_not_spread() {
    let reference = fit(&[vec![1e9 + 0.1; 7], vec![1e9 + 0.1; 333], vec![1e9 + 0.1; 1001]], 5).unwrap();
    assert_eq!(compare(&reference, Values::F64(&[2.0])).unwrap().mean_z, None);
}

#[test]
fn the_largest_numbers_overflow_nothing() {
    let reference = fit(&[vec![f64::MIN], vec![f64::MAX]], 2).unwrap();
    assert_eq!(reference.bins[0].bin.upper, 0.0);
    assert_eq!(compare(&reference, Values::F64(&[f64::MAX; 4])).unwrap().mean, f64::MAX);
}

#[test]
fn chi_square_tails_match_fifty_digit_arithmetic() {
    // (statistic, df, log10 p) from mpmath's regularised gammainc.
    for (statistic, df, log10_p) in [
        (3.841458820694124, 1, -1.30102999566398),
        (9.487729036781154, 4, -1.30102999566398),
        (0.5, 3, -0.0367358075535487),
        (1200.0, 4, -257.797814669948),
        (1400.0, 1, -305.67757094697),
        (1500.0, 4, -322.845221490435),
        (1e4, 3, -2169.57042603184),
        (1e7, 99, -2171209.44736579),
        (9000.0, 4000, -383.518013831519),
    ] {
        // Every bin expects `statistic`; two are off by enough to give half of it each.
        let off = statistic / 2.0_f64.sqrt();
        let observed = (0..=df).map(|bin| statistic + [off, -off].get(bin).unwrap_or(&0.0));
        let test = ChiSquare::test(observed.map(|count| (count, 1.0))).unwrap();
        assert_eq!(test.df, df as u64);
        assert_close(test.statistic, statistic);
        assert_close(test.log10_p, log10_p);
    }
}

#[test]
fn the_count_of_a_bin_that_expects_nothing_is_left_out_of_the_total() {
    let test = |observed: [f64; 3]| {
        ChiSquare::test(observed.into_iter().zip([1.0, 1.0, 0.0])).map(|test| (test.statistic, test.df))
    };
    assert_eq!(test([10.0, 10.0, 80.0]), Some((0.0, 1)));
    // Each of the two bins expects 20, and (10² + 10²) / 20 = 10.
    assert_eq!(test([30.0, 10.0, 80.0]), Some((10.0, 1)));
    assert_eq!(test([0.0, 0.0, 80.0]), None);
}

#[test]
fn a_well_is_tested_on_all_its_cells_also_where_a_bin_has_no_control_cell() {
    // The bins are cut at 2 and 8, and no control cell lies between.
    let reference = fit(&[vec![0.0, 10.0]], 5).unwrap();
    assert_eq!(reference.bins.iter().map(|bin| bin.share).collect::<Vec<_>>(), [0.5, 0.0, 0.5]);
    let well = [vec![0.0; 10], vec![5.0; 80], vec![10.0; 10]].concat();
    let test = compare(&reference, Values::F64(&well)).unwrap().test.unwrap();
    // Each outer bin expects 50 of the 100 cells, and (40² + 40²) / 50 = 64.
    assert_eq!((test.statistic, test.df), (64.0, 1));
}

#[test]
fn degenerate_counts_have_no_test() {
    for bins in [vec![], vec![(3.0, 1.0)], vec![(3.0, 1.0), (2.0, 0.0)], vec![(0.0, 1.0), (0.0, 1.0)]] {
        assert_eq!(ChiSquare::test(bins.into_iter()), None);
    }
}

#[test]
fn overdispersion_finds_the_planted_correlation_at_any_cell_count() {
    // A well's share of low cells is 0.5 ± 0.1, so ρ = 0.1² / (0.5 · 0.5).
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for cells in [100, 2000] {
        let mut screen = Stability::default();
        for _plate in 0..5 {
            let mut well = |low: f64| -> Vec<f64> {
                (0..cells).map(|_| rng.random::<f64>() - f64::from(rng.random_bool(low))).collect()
            };
            let wells: Vec<_> = (0..60).map(|index| well([0.4, 0.6][index % 2])).collect();
            screen.merge(fit(&wells, 2).unwrap().stability);
        }
        assert_eq!(screen.control_wells, 300);
        assert!((screen.overdispersion().unwrap() - 0.04).abs() < 0.006, "{screen:?}");
    }
}

#[test]
fn one_control_well_is_stable_and_says_nothing_of_overdispersion() {
    let stability = fit(&[(0..20).map(f64::from).collect()], 5).unwrap().stability;
    assert_eq!((stability.stable_fraction(), stability.overdispersion()), (Some(1.0), None));
}

#[test]
fn adjustments_match_scipy() {
    let q_values = benjamini_hochberg(&[0.01, 0.04, 0.03, 0.005, 0.5, 0.04]);
    for (got, want) in q_values.into_iter().zip([0.03, 0.048, 0.048, 0.03, 0.5, 0.048]) {
        assert_close(got, want);
    }
    assert_eq!([bonferroni(0.01, 4), bonferroni(0.5, 4)], [0.04, 1.0]);
}

#[test]
fn controls_that_are_replayed_give_the_fit_of_those_held() {
    let mut random = ChaCha8Rng::seed_from_u64(6);
    let shapes: [fn(f64) -> f64; 5] = [
        |x| x - 0.5,
        |x| -(x * 4.0).floor(),
        |x| if x < 0.1 { f64::NAN } else { 1000.0 + x * 1e-11 },
        |x| (x - 0.5).signum() * (x * 1400.0 - 700.0).exp(),
        |x| if x < 0.9 { 0.0 } else { x },
    ];
    for (shape, cells, count) in shapes.iter().flat_map(|shape| [(shape, 1, 5), (shape, 37, 100), (shape, 9000, 7)]) {
        let wells: Vec<Vec<f64>> = (0..3).map(|_| (0..cells).map(|_| shape(random.random())).collect()).collect();
        let replayed =
            Reference::fit_replayed(&|visit| wells.iter().for_each(|well| visit(Values::F64(well))), bins(count));
        let held = Reference::fit(&wells.iter().map(|well| Values::F64(well)).collect::<Vec<_>>(), bins(count));
        assert_eq!(format!("{replayed:?}"), format!("{held:?}"));
    }
}

#[test]
fn a_median_is_the_middle_of_the_sorted_values_however_they_are_spread() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let shapes: [fn(f32) -> f32; 8] = [
        |x| x,
        |x| (20.0 * x).exp(),
        |x| (2.0 * x).round(),
        |x| x.max(0.0),
        |x| x * f32::MAX,
        |x| 1.0 + x * 1e-6,
        |x| if x > 0.8 { f32::NAN } else { x },
        |x| if x.abs() > 0.99 { x * f32::INFINITY } else { x },
    ];
    for case in 0..4000 {
        let count = random.random_range(1..300);
        let narrow: Vec<f32> =
            (0..count).map(|_| shapes[case % shapes.len()](random.random_range(-1.0..1.0))).collect();
        let wide: Vec<f64> = narrow.iter().map(|&value| value.into()).collect();
        let mut sorted: Vec<f64> = wide.iter().copied().filter(|value| value.is_finite()).collect();
        sorted.sort_by(f64::total_cmp);
        let expected = sorted.get(sorted.len() / 2).map(|high| {
            let low = sorted[(sorted.len() - 1) / 2];
            low + (high - low) / 2.0
        });
        assert_eq!([Values::F32(&narrow), Values::F64(&wide)].map(median_of), [expected; 2], "{narrow:?}");
    }
}
