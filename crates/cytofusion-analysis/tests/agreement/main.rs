//! Hits, readouts, curves and the tables that the report draws all say the same of a troubled well.

mod screen;

use cytofusion_core::{Config, Result};

use self::screen::{Contents, FEATURES, ORDINARY, PLATES, Place, Results, analyse};

/// The compound that really acts, by which each screen shows that it could find one; and the one in trouble.
const ACTIVE: usize = 0;
const TROUBLED: usize = 5;

fn with_trouble(config: Config, trouble: impl Fn(Place) -> Option<Contents>) -> Result<Results> {
    analyse(config, |place| {
        let own = trouble(place).unwrap_or(ORDINARY);
        Contents { shift: own.shift + f64::from(place.is_upper_dose_of(ACTIVE)), ..own }
    })
}

fn uncorrected() -> Config {
    Config { no_corrections: true, ..Config::default() }
}

/// Whether a compound acts, going by its top dose's hit call, that dose's readout, and its curves.
fn verdicts(results: &Results, compound: usize) -> [bool; 4] {
    let series = format!("c{compound}");
    let top = format!("c{compound}/128");
    let is_active = |readout| results.number("curves", "is_active", &[("series", &series), ("readout", readout)]);
    let readout = [("treatment", top.as_str()), ("readout", "size")];
    [
        results.number("hits", "is_hit", &readout[..1]),
        results.number("treatment_readouts", "is_significant", &readout),
        is_active("size"),
        is_active("phenotype"),
    ]
    .map(|flag| flag == 1.0)
}

fn percent_of_control(results: &Results, readout: &str) -> f64 {
    results.number("treatment_readouts", "percent_of_control", &[("treatment", "c5/128"), ("readout", readout)])
}

#[test]
fn a_blurred_field_counts_nowhere() -> Result<()> {
    let blurred = |place: Place| place.is_upper_dose_of(TROUBLED).then_some(Contents { blur: -8.0, ..ORDINARY });
    let results = with_trouble(Config::default(), blurred)?;
    assert_eq!([verdicts(&results, ACTIVE), verdicts(&results, TROUBLED)], [[true; 4], [false; 4]]);
    assert!((percent_of_control(&results, "size") - 100.0).abs() < 3.0);
    assert_eq!(percent_of_control(&results, "cells"), 100.0);
    assert_eq!(results.texts("set_aside", "field").len(), 4 * PLATES);

    // A quarter of the cells at 2 and the others at 10 make 8.
    let results = with_trouble(uncorrected(), blurred)?;
    assert_eq!(verdicts(&results, TROUBLED), [true; 4]);
    assert!((percent_of_control(&results, "size") - 80.0).abs() < 3.0);
    assert!(results.texts("set_aside", "field").is_empty());
    Ok(())
}

#[test]
fn a_failed_well_counts_nowhere() -> Result<()> {
    let is_failed = |place: Place| place.plate == 1 && place.holds == Some((TROUBLED, 7));
    let results =
        with_trouble(Config::default(), |place| is_failed(place).then_some(Contents { shift: -6.0, ..ORDINARY }))?;
    assert_eq!([verdicts(&results, ACTIVE), verdicts(&results, TROUBLED)], [[true; 4], [false; 4]]);
    assert_eq!(results.texts("set_aside", "treatment"), ["c5/128"]);
    let keys = [("treatment", "c5/128"), ("readout", "size")];
    assert_eq!(results.numbers("well_scores", "is_set_aside", &keys[..1]), [0.0, 1.0, 0.0]);
    assert_eq!(results.numbers("well_readouts", "is_set_aside", &keys), [0.0, 1.0, 0.0]);
    assert_eq!(results.number("treatment_readouts", "wells", &keys), 2.0);
    assert_eq!(results.numbers("curve_points", "wells", &[("series", "c5"), ("readout", "size")])[7..], [3.0, 2.0]);
    Ok(())
}

#[test]
fn a_corrected_plate_is_corrected_everywhere() -> Result<()> {
    let striped = |place: Place| [7, 8].contains(&place.row).then_some(Contents { shift: 1.0, ..ORDINARY });
    let in_stripe = |results: &Results, column: &str| {
        let wells = (3..23).map(|column| format!("G{column:02}"));
        let values =
            wells.flat_map(|well| results.numbers("well_readouts", column, &[("well", &well), ("readout", "size")]));
        cytofusion_stats::median(values).unwrap()
    };
    for config in [Config::default(), Config { correct_position: true, ..Config::default() }] {
        let results = with_trouble(config, striped)?;
        let count = |table, column| results.numbers(table, column, &[]).iter().sum::<f64>() as usize;
        assert_eq!(verdicts(&results, ACTIVE), [true; 4]);
        // The stripe has 44 treatments, and four others are active.
        let found = [count("hits", "is_hit"), count("treatment_readouts", "is_significant") / FEATURES.len()];
        assert!(found.iter().all(|found| (4..=6).contains(found)), "{found:?}");
        assert!(count("curves", "is_active") <= FEATURES.len() + 2);
        assert!((in_stripe(&results, "percent_of_control") - 100.0).abs() < 1.0);
        assert!((in_stripe(&results, "value") - 11.0).abs() < 0.1);
        let corrected = results.texts("corrections", "plate");
        assert!((0..PLATES).all(|plate| corrected.contains(&format!("P{plate}"))));
    }
    let results = with_trouble(uncorrected(), striped)?;
    assert!((in_stripe(&results, "percent_of_control") - 110.0).abs() < 1.0);
    assert!(results.texts("corrections", "plate").is_empty());
    Ok(())
}

#[test]
fn a_filtered_cell_is_not_a_dead_one() -> Result<()> {
    for (grown, blur, is_toxic) in [(30, 0.0, false), (30, -8.0, false), (6, 0.0, true)] {
        let thinned =
            |place: Place| place.is_upper_dose_of(TROUBLED).then_some(Contents { grown, blur, kept: 6, ..ORDINARY });
        let results = with_trouble(Config::default(), thinned)?;
        let top = [("treatment", "c5/128")];
        let curve = [("series", "c5"), ("readout", "cells")];
        let share = grown as f64 / 30.0;
        assert!((results.number("hits", "relative_cells", &top) - share).abs() < 0.01);
        assert!((percent_of_control(&results, "cells") - 100.0 * share).abs() < 1.0);
        assert!(results.numbers("well_scores", "relative_cells", &top).iter().all(|own| (own - share).abs() < 0.01));
        assert_eq!(results.number("hits", "is_toxic", &top) == 1.0, is_toxic);
        assert_eq!(results.number("curves", "toxic_dose", &curve).is_finite(), is_toxic);
    }
    Ok(())
}
