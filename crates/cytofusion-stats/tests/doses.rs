//! Seeded properties of dose–response curves, and of the test for unlike replicates.

use cytofusion_stats::dose_response::{Curve, Plateaus, Point};
use cytofusion_stats::plate_model::Sketch;
use cytofusion_stats::unlike_parts::{WellInPart, are_unlike};
use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

const DOSES: [f64; 8] = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0];
const SERIES: usize = 400;

#[test]
fn the_interval_of_an_ic50_holds_the_truth_and_no_curve_ends_below_its_limit() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let free = Plateaus { least: Some(0.0), ..Plateaus::default() };
    for (plateaus, bottoms) in
        [(free, 0.0..=35.0), (Plateaus { at_zero: Some(100.0), at_infinity: Some(0.0), ..free }, 0.0..=0.0)]
    {
        let mut covered = 0;
        let mut widths = Vec::new();
        for _ in 0..SERIES {
            let (bottom, slope): (f64, f64) = (random.random_range(bottoms.clone()), random.random_range(0.7..2.0));
            let ec50 = random.random_range(-2.0..1.5_f64).exp();
            let point = |dose: f64| {
                let value = bottom + (100.0 - bottom) / (1.0 + (dose / ec50).powf(slope));
                Point { dose, value: value + 6.0 * random.sample::<f64, _>(StandardNormal), weight: 1.0 }
            };
            let points = DOSES.into_iter().chain([0.0; 4]).flat_map(|dose| [dose; 2]).map(point).collect_vec();
            let curve = Curve::fit_with_ic50(&points, plateaus, Some(50.0)).unwrap();
            let truth = ec50 * (50.0 / (50.0 - bottom)).powf(slope.recip());
            let low = curve.ic50_low.unwrap_or(0.0);
            let high = curve.ic50_high.unwrap_or(f64::INFINITY);
            covered += usize::from((low..high).contains(&truth));
            widths.push(high / low);
            assert!(curve.bottom.is_none_or(|bottom| bottom >= 0.0), "{curve:?}");
        }
        let width = cytofusion_stats::median(widths).unwrap();
        assert!((370..400).contains(&covered) && width < 2.5, "{covered} of {SERIES}, {width}");
    }
}

#[test]
fn parts_are_unlike_where_their_curves_lie_apart_and_not_for_noise_or_a_failed_well() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    // Two parts of one well at each dose, whose noise grows with their effect. The first well may have failed.
    let mut found = |shift: f64, failure: f64| {
        let is_unlike = |_: &usize| {
            let member = |(set, part): (usize, usize)| {
                let effect = 100.0 / (1.0 + [0.1, 0.1 * shift][part] / DOSES[set]);
                let noise = (3.0 + 0.1 * effect) * random.sample::<f64, _>(StandardNormal);
                let value = effect + noise + if set + part == 0 { failure } else { 0.0 };
                WellInPart { set, part, change: Sketch::of(&[value as f32]), weight: 1.0 }
            };
            are_unlike(&iproduct!(0..DOSES.len(), 0..2).map(member).collect_vec(), 9.0, 0.005)
        };
        (0..SERIES).filter(is_unlike).count()
    };
    let [alike, failed, unlike] = [(1.0, 0.0), (1.0, 200.0), (20.0, 0.0)].map(|(shift, failure)| found(shift, failure));
    assert!(alike <= 4 && failed <= 8 && unlike >= 360, "{alike} {failed} {unlike}");
}
