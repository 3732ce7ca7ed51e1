//! The same test on tables of well means, from one measure to many.

use crate::simulation::{ACTIVE, Contents, INACTIVE, Place, Screen, is_planted};

#[test]
fn a_table_of_one_measure_or_many_finds_the_actives_through_an_artefact() {
    let artefacts: [fn(Place) -> f64; 3] =
        [|_| 0.0, |place| 0.03 * f64::from(place.column), |place| 0.8 * f64::from([7, 8].contains(&place.row))];
    for (seed, artefact) in (1..).zip(artefacts) {
        let screen = Screen::new(seed, 3, 24, |place| Contents {
            artefact: artefact(place),
            ..if is_planted(place.position()) { ACTIVE } else { INACTIVE }
        });
        for features in [1, 4, 24] {
            screen.test_means(features).assert_finds(is_planted);
        }
    }
}

#[test]
fn a_library_whose_members_all_differ_is_not_taken_for_noise() {
    // The effects run evenly from −1.5 to 1.5, and the mean of three wells varies by 0.065.
    let effect = |(row, column): (u8, u8)| f64::from((7 * u16::from(row) + 13 * u16::from(column)) % 31) / 10.0 - 1.5;
    let screen = Screen::new(1, 3, 1, |place| match place.is_control() {
        true => INACTIVE,
        false => Contents { effect: effect(place.position()), ..ACTIVE },
    });
    let outcome = screen.test_means(1);
    let clear = crate::simulation::treatments().into_iter().filter(|&position| effect(position).abs() > 0.55);
    let missed: Vec<_> = clear.filter(|position| !outcome.hits.contains(position)).collect();
    assert!(missed.is_empty(), "{missed:?}");
}
