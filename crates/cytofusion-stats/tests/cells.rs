//! Outlier scores, and the check of fields.

use cytofusion_stats::fields::{FieldCounter, find_bad};
use cytofusion_stats::outliers::OutlierScores;
use cytofusion_stats::{BinCount, Reference, Values};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

fn normal(random: &mut ChaCha8Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| random.sample(StandardNormal)).collect()
}

fn fit(wells: &[Vec<f64>], bins: i64) -> Reference {
    Reference::fit(&wells.iter().map(|well| Values::F64(well)).collect_vec(), BinCount::try_from(bins).unwrap())
        .unwrap()
}

fn scores(reference: &Reference, values: &[f64]) -> Vec<f64> {
    let mut scores = OutlierScores::new(values.len());
    scores.add(0, Values::F64(values), reference.scale.as_ref());
    (0..values.len()).map(|cell| scores.of(cell, 1)).collect()
}

#[test]
fn the_outlier_score_is_the_squared_normal_score_also_when_a_control_well_has_failed() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut wells =
        (0..32).map(|_| normal(&mut random, 2000).iter().map(|z| 1e6 + 5.0 * z).collect_vec()).collect_vec();
    let z = [-3.0, -1.0, 0.0, 2.0, 3.0];
    for tolerance in [0.05, 0.2] {
        let found = scores(&fit(&wells, 5), &z.map(|z| 1e6 + 5.0 * z));
        assert!(
            found
                .iter()
                .zip(z)
                .all(|(score, z): (_, f64)| (score.sqrt() - z.abs()).abs() <= tolerance * z.abs().max(1.0)),
            "{found:?}"
        );
        wells[0].iter_mut().for_each(|value| *value += 25.0);
    }
}

#[test]
fn extreme_missing_and_constant_values_have_their_stated_scores() {
    let varying = fit(&[normal(&mut ChaCha8Rng::seed_from_u64(1), 500)], 5);
    assert_eq!(scores(&varying, &[f64::MAX, f64::MIN, f64::NAN, f64::INFINITY]), [16.0, 16.0, 1.0, 1.0]);
    assert_eq!(scores(&fit(&[vec![3.0; 50]], 5), &[3.0, 9.0]), [1.0, 1.0]);
}

#[test]
fn fields_are_counted_as_comparing_each_value_with_each_edge_would() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for _ in 0..100 {
        let step = [1e-9, 0.5][random.random_range(0..2)];
        let mut values = normal(&mut random, 1500)
            .iter()
            .map(|value| f64::from(((value / step).round() * step) as f32))
            .collect_vec();
        let reference = fit(&[values.clone()], random.random_range(2..=100));
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY]
            .into_iter()
            .for_each(|odd| values[random.random_range(0..1500)] = odd);
        let fields = [0..3, 3..random.random_range(4..200), 200..1500];
        let expected = fields.iter().flat_map(|field| {
            let mut counts = vec![0; reference.fine_edges().len() + 1];
            for value in values[field.clone()].iter().filter(|value| value.is_finite()) {
                counts[reference.fine_edges().iter().filter(|&edge| edge <= value).count()] += 1;
            }
            counts
        });
        let expected = expected.collect_vec();
        let narrow = values.iter().map(|&value| value as f32).collect_vec();
        for values in [Values::F64(&values), Values::F32(&narrow)] {
            let mut counts = Vec::new();
            FieldCounter::new(&reference).count(values, &fields, &mut counts, &mut Vec::new());
            assert_eq!(counts, expected);
        }
    }
}

#[test]
fn a_blurred_field_is_found_and_a_phenotype_of_all_fields_is_left() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let wells = 200;
    let fields = 4;
    let cells = 30;
    let reference = fit(&[normal(&mut random, 5000)], 5);
    let runs = (0..fields).map(|field| field * cells..(field + 1) * cells).collect_vec();
    let mut ranks = vec![Vec::new(); 12];
    for of_feature in &mut ranks {
        for well in 0..wells {
            let shift = |cell: usize| match well {
                7 if cell / cells == 2 => 1.5,
                8 => 1.5,
                9 if cell.is_multiple_of(3) => 4.0,
                _ => 0.0,
            };
            let values = normal(&mut random, fields * cells)
                .iter()
                .enumerate()
                .map(|(cell, value)| value + shift(cell))
                .collect_vec();
            FieldCounter::new(&reference).count(Values::F64(&values), &runs, &mut Vec::new(), of_feature);
        }
    }
    let of_wells = (0..wells).map(|well| well * fields..(well + 1) * fields).collect_vec();
    let bad = find_bad(&ranks.iter().map(Vec::as_slice).collect_vec(), &vec![cells; wells * fields], &of_wells);
    assert_eq!(bad.iter().map(|bad| bad.field).collect_vec(), [7 * fields + 2]);
}
