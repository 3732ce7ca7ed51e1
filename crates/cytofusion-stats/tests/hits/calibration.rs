//! Whether p-values and the self-check say what they claim.

use cytofusion_stats::hits::{SelfCheck, SelfCheckVerdict, Untested};
use itertools::Itertools;

use crate::simulation::{Contents, INACTIVE, Place, Screen};

fn share_below(p_values: &[f64], level: f64) -> f64 {
    p_values.iter().filter(|&&p_value| p_value < level).count() as f64 / p_values.len() as f64
}

#[test]
fn inactive_wells_and_treatments_are_significant_no_more_often_than_they_should_be() {
    let mut of_wells = Vec::new();
    let mut of_treatments = Vec::new();
    let mut with_hits = 0;
    for seed in 0..10 {
        let outcome = Screen::new(seed, 3, 12, |_| INACTIVE).test();
        of_wells.extend(outcome.wells.iter().map(|well| well.p_value.unwrap()));
        of_treatments.extend(outcome.treatments.iter().map(|one| one.p_value.unwrap()));
        with_hits += usize::from(!outcome.hits.is_empty());
    }
    assert!((0.005..0.06).contains(&share_below(&of_wells, 0.05)), "{}", share_below(&of_wells, 0.05));
    assert!((0.005..0.06).contains(&share_below(&of_treatments, 0.05)), "{}", share_below(&of_treatments, 0.05));
    assert!(share_below(&of_treatments, 0.001) < 0.002 && with_hits <= 2);
}

#[test]
fn a_noisy_plate_gets_honest_p_values_beside_quiet_ones() {
    let mut noisy = Vec::new();
    let mut quiet = Vec::new();
    for seed in 0..6 {
        let screen = Screen::new(seed, 4, 12, |place| Contents {
            well_noise: if place.plate == 0 { 0.3 } else { 0.03 },
            ..INACTIVE
        });
        let p_values = screen.test().wells.iter().map(|well| well.p_value.unwrap()).collect_vec();
        noisy.extend(&p_values[..384]);
        quiet.extend(&p_values[384..]);
    }
    let [noisy, quiet] = [noisy, quiet].map(|p_values| share_below(&p_values, 0.05));
    assert!(noisy < 0.08 && quiet > 0.0025, "{noisy} {quiet}");
}

#[test]
fn a_plate_with_hardly_any_control_cells_gets_no_p_values() {
    let cells = |place: Place| match (place.plate, place.is_control()) {
        (0, true) => 2 * usize::from(place.row < 4),
        _ => 30,
    };
    let outcome = Screen::new(1, 2, 6, |place| Contents { cells: cells(place), ..INACTIVE }).test();
    assert_eq!(outcome.wells[0].p_value, Err(Untested::NothingToCompare));
    assert!(outcome.wells[384].p_value.is_ok());
}

#[test]
fn mock_treatments_are_made_as_the_real_ones_are_and_keep_a_fault_of_some_positions_from_making_hits() {
    let sound = Screen::new(1, 3, 12, |_| INACTIVE).test().mock_p_values;
    assert_eq!((sound.len(), SelfCheck::of(&sound, 352, 40).verdict), (32, SelfCheckVerdict::BorneOut));

    // Scattered positions go wrong on every plate, which no replicate and no pattern can show.
    let is_spoilt = |place: Place| (7 * place.row + 3 * place.column).is_multiple_of(9);
    let spoilt =
        Screen::new(1, 3, 12, |place| Contents { artefact: 2.0 * f64::from(is_spoilt(place)), ..INACTIVE }).test();
    let check = SelfCheck::of(&spoilt.mock_p_values, 352, spoilt.hits.len());
    assert!(
        spoilt.hits.is_empty() || check.verdict == SelfCheckVerdict::Refuted,
        "{} hits, {check:?}",
        spoilt.hits.len()
    );
}

#[test]
fn the_verdict_follows_the_binomial_distribution() {
    // Forty hits among 400 are called at p < 0.005. Of 40 mocks, 2 reach that with a chance of 0.017, and 3 with 0.001.
    let check = |called: usize, mocks: usize| {
        SelfCheck::of(&(0..mocks).map(|mock| if mock < called { 0.001 } else { 0.5 }).collect_vec(), 400, 40)
    };
    assert_eq!((check(2, 40).verdict, check(2, 40).false_discovery_rate), (SelfCheckVerdict::BorneOut, Some(0.05)));
    assert_eq!(check(3, 40).verdict, SelfCheckVerdict::Refuted);
    // 3 in 40 of 400 treatments are 30 of the 40 hits.
    assert!((check(3, 40).false_discovery_rate.unwrap() - 0.75).abs() < 1e-9);
    assert_eq!((check(0, 4).verdict, check(0, 4).false_discovery_rate), (SelfCheckVerdict::TooFewControls, None));
}
