//! What is found, and how it is described.

use cytofusion_stats::hits::Change;
use itertools::Itertools;

use crate::simulation::{ACTIVE, Contents, INACTIVE, Screen, is_planted};

fn planted(plates: usize, features: usize, active: Contents, others: Contents) -> Screen {
    Screen::new(1, plates, features, |place| if is_planted(place.position()) { active } else { others })
}

#[test]
fn a_change_in_one_feature_of_hundreds_is_found() {
    let outcome = planted(3, 200, Contents { moved_features: 1, effect: -0.6, ..ACTIVE }, INACTIVE).test();
    outcome.assert_finds(is_planted);
    let leading = outcome.of((3, 11)).movements[0];
    assert_eq!((leading.measure, leading.change), (0, Change::Down));
}

#[test]
fn a_phenotype_of_one_cell_in_a_hundred_is_found() {
    let others = Contents { cells: 600, ..INACTIVE };
    let outcome =
        planted(4, 12, Contents { effect: 3.0, responders: 0.01, moved_features: 8, ..others }, others).test();
    outcome.assert_finds(is_planted);
}

#[test]
fn a_few_cells_that_go_far_are_told_as_one_tail() {
    let others = Contents { cells: 1000, ..INACTIVE };
    for (effect, tail) in [(5.0, Change::UpperTail), (-5.0, Change::LowerTail)] {
        let outcome = planted(3, 8, Contents { effect, responders: 0.04, moved_features: 8, ..others }, others).test();
        let active = crate::simulation::treatments().into_iter().filter(|&position| is_planted(position));
        let changes = active.map(|position| outcome.of(position).movements[0].change).collect_vec();
        assert!(changes.iter().filter(|&&change| change == tail).count() >= 40, "{changes:?}");
    }
}

#[test]
fn more_cells_never_mean_less_power_nor_a_larger_effect() {
    let by_cells = [25, 100, 400, 3000].map(|cells| {
        let outcome = planted(3, 12, Contents { cells, effect: -0.3, ..ACTIVE }, INACTIVE).test();
        let active = crate::simulation::treatments().into_iter().filter(|&position| is_planted(position)).collect_vec();
        let size = active.iter().map(|&position| outcome.of(position).effect_size().unwrap()).sum::<f64>()
            / active.len() as f64;
        (active.iter().filter(|position| outcome.hits.contains(position)).count(), size)
    });
    assert!(by_cells.iter().map(|(found, _)| found).is_sorted() && by_cells[3].0 == 44, "{by_cells:?}");
    assert!(by_cells[1..].iter().all(|(_, size)| (0.27..0.4).contains(size)), "{by_cells:?}");
}

#[test]
fn z_is_the_mean_wells_change_in_standard_deviations_of_inactive_wells() {
    let leading = planted(4, 12, ACTIVE, INACTIVE).test().of((3, 11)).movements[0];
    // A well of 100 cells varies by √(0.05² + 1/100) = 0.112, so a shift of 0.6 is 5.4 of those. The mean rank
    // moves by Φ(−0.6/√2) − ½ = −0.164.
    assert!((-6.3..-4.5).contains(&leading.z) && (leading.shift.unwrap() + 0.164).abs() < 0.035, "{leading:?}");
}

#[test]
fn duplicates_show_a_change_in_one_of_a_few_features() {
    planted(2, 8, Contents { moved_features: 1, effect: -0.8, ..ACTIVE }, INACTIVE).test().assert_finds(is_planted);
}
