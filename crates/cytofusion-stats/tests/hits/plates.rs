//! Position effects, failed wells and atypical controls, as real plates have them.

use cytofusion_stats::plate_model::{Baselines, Failure, ModelOptions, Pattern, PositionCorrection, PositionDoubt};
use itertools::Itertools;

use crate::simulation::{ACTIVE, Contents, INACTIVE, Outcome, Place, Position, Screen, is_planted, treatments};

fn screen(is_active: impl Fn(Position) -> bool, artefact: impl Fn(Place) -> f64) -> Screen {
    Screen::new(1, 3, 12, |place| {
        let contents = if is_active(place.position()) && !place.is_control() { ACTIVE } else { INACTIVE };
        Contents { artefact: artefact(place), ..contents }
    })
}

fn depth(place: Place) -> f64 {
    (place.row - 1).min(16 - place.row).min(place.column - 1).min(24 - place.column).into()
}

fn doubt(outcome: &Outcome, position: Position) -> Option<PositionDoubt> {
    let wells = &outcome.sets[treatments().binary_search(&position).unwrap()];
    outcome.model.position_doubt(wells, outcome.hits.contains(&position))
}

#[test]
fn edges_gradients_stripes_and_patches_are_removed() {
    let artefacts: [fn(Place) -> f64; 5] = [
        |place| 0.8 * (-depth(place)).exp(),
        |place| 0.03 * f64::from(place.column) + 0.02 * f64::from(place.row),
        |place| 0.8 * f64::from([7, 8].contains(&place.row)),
        |place| 0.4 * f64::from(place.row % 2),
        |place| 0.8 * (-((f64::from(place.row) - 6.0).powi(2) + (f64::from(place.column) - 15.0).powi(2)) / 10.0).exp(),
    ];
    for artefact in artefacts {
        let screen = screen(is_planted, artefact);
        let outcome = screen.test();
        outcome.assert_finds(is_planted);
        assert_eq!(outcome.model.patterns().map(|(plate, _)| plate).dedup().count(), 3);
        assert!(
            screen
                .test_by(ModelOptions { position: PositionCorrection::Never, ..ModelOptions::default() })
                .model
                .patterns()
                .next()
                .is_none()
        );
    }
}

#[test]
fn nothing_is_taken_from_plates_that_show_no_pattern() {
    let found = screen(is_planted, |_| 0.0).test();
    assert!(found.model.patterns().count() <= 1 && found.library_shifts.is_empty());
    assert!(found.model.failures.iter().all(Option::is_none));
}

#[test]
fn a_row_of_actives_stays_unless_the_correction_is_insisted_on() {
    let is_active = |position: Position| position.0 == 5 || is_planted(position);
    let screen = screen(is_active, |_| 0.0);
    screen.test().assert_finds(is_active);
    let levelled = screen.test_by(ModelOptions { position: PositionCorrection::Always, ..ModelOptions::default() });
    assert!(levelled.hits.iter().filter(|hit| hit.0 == 5).count() < 3);
}

#[test]
fn a_library_that_is_mostly_active_by_one_mechanism_stays() {
    let is_active = |(row, column): Position| (row + 3 * column) % 4 > 0;
    let outcome = screen(is_active, |place| 0.4 * (-depth(place)).exp()).test();
    outcome.assert_finds(is_active);
    assert!(outcome.library_shifts.is_empty());
}

#[test]
fn a_column_without_controls_is_in_doubt_whether_it_is_removed_or_kept() {
    let column = Pattern::Columns { first: 9, last: 9 };
    let of_all_cells = screen(is_planted, |place| 0.8 * f64::from(place.column == 9)).test();
    of_all_cells.assert_finds(is_planted);
    assert_eq!(
        (doubt(&of_all_cells, (4, 9)), doubt(&of_all_cells, (4, 15))),
        (Some(PositionDoubt::Removed(column)), None)
    );

    let minority = Contents { effect: 3.0, responders: 0.15, moved_features: 12, ..INACTIVE };
    let of_some = Screen::new(1, 3, 12, |place| if place.column == 9 { minority } else { INACTIVE }).test();
    of_some.assert_finds(|(_, column)| column == 9);
    assert_eq!(doubt(&of_some, (4, 9)), Some(PositionDoubt::NothingInactiveIn(column)));
}

#[test]
fn a_difference_that_the_whole_library_shares_is_a_fact_about_the_controls() {
    // The actives go on past the library. A change back toward the controls counts as none.
    let screen = screen(is_planted, |place| -0.5 * f64::from(!place.is_control()));
    let outcome = screen.test();
    outcome.assert_finds(is_planted);
    let shifts = outcome.library_shifts.iter().map(|shift| (shift.plate, shift.measure / 2 % 2, shift.is_higher));
    assert_eq!(shifts.collect_vec(), [(0, 0, false), (1, 0, false), (2, 0, false)]);
    assert_eq!(
        screen.test_by(ModelOptions { baselines: Baselines::Controls, ..ModelOptions::default() }).hits.len(),
        352
    );
}

#[test]
fn a_few_treatments_that_all_respond_are_no_library() {
    let mut screen = screen(|_| true, |_| 0.0);
    screen.wells.iter_mut().for_each(|well| well.family = usize::from(well.row % 4));
    assert_eq!(screen.test().hits.len(), 352);
}

#[test]
fn one_failed_well_neither_makes_a_hit_nor_hides_one() {
    // An inactive treatment, an active one and a control, on the first of two plates.
    let failed = [(3, 4), (3, 11), (9, 2)];
    let screen = Screen::new(1, 2, 12, |place| {
        let contents = if is_planted(place.position()) { Contents { effect: -1.0, ..ACTIVE } } else { INACTIVE };
        if place.plate == 0 && failed.contains(&place.position()) {
            Contents { artefact: 4.0, ..INACTIVE }
        } else {
            contents
        }
    });
    let outcome = screen.test();
    outcome.assert_finds(is_planted);
    assert!(!outcome.hits.contains(&(3, 4)) && outcome.hits.contains(&(3, 11)));
    let set_aside = screen.wells.iter().zip(&outcome.model.failures).filter_map(|(well, &failure)| {
        Some((well.plate, (well.row, well.column), matches!(failure?, Failure::UnlikeControls { .. })))
    });
    assert_eq!(set_aside.collect_vec(), [(0, (3, 4), false), (0, (3, 11), false), (0, (9, 2), true)]);
    assert!(
        !screen.test_by(ModelOptions { keeps_failed_wells: true, ..ModelOptions::default() }).hits.contains(&(3, 4))
    );
}

#[test]
fn doses_that_rise_along_the_rows_are_no_gradient() {
    // Columns 3 to 22 hold two series of ten doses in each row.
    let dose = |column: u8| if (3..=22).contains(&column) { usize::from(column - 3) % 10 } else { 0 };
    let effect = |column: u8| if dose(column) < 5 { 0.0 } else { -0.1 * dose(column) as f64 };
    let mut screen = Screen::new(1, 3, 12, |place| Contents { effect: effect(place.column), ..ACTIVE });
    for well in &mut screen.wells {
        (well.family, well.dose) = (usize::from(2 * well.row + u8::from(well.column > 12)), dose(well.column));
    }
    screen.test().assert_finds(|(_, column)| effect(column) < 0.0);
}
