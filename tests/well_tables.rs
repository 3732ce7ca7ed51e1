//! `run` on tables that have a row for each well, and the verdicts on their plates.

use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::lab::Lab;

const RUN: &str = "run wells --platemap map.csv --controls \"role = 'negative'\" --positive-controls \"role = 'positive'\" \
                   --treatment gene --out results";

/// A 96-well plate: column 1 is negative, column 12 has two kinds of positive control, and every other well a gene.
fn contents(row: u8, column: u8) -> (String, &'static str) {
    match column {
        1 => ("NT".into(), "negative"),
        12 => (if row < 4 { "UP" } else { "DOWN" }.into(), "positive"),
        _ => (format!("g{row}_{column}"), "sample"),
    }
}

/// The factor by which a well's contents change the signal. One gene in five lowers it.
fn effect(row: u8, column: u8) -> f64 {
    match (column, row) {
        (1, _) => 1.0,
        (12, ..4) => 2.0,
        (12, _) => 0.3,
        _ if (row * row + 3 * column).is_multiple_of(5) => 0.5,
        _ => 1.0,
    }
}

fn positions() -> impl Iterator<Item = (u8, u8)> + Clone {
    iproduct!(0..8, 1..=12)
}

fn name(row: u8, column: u8) -> String {
    format!("{}{column:02}", char::from(b'A' + row))
}

/// Writes a plate whose signal is 1,000 times `factor`, with 3% of noise. The gene in B03 kills its cells.
fn write_plate(lab: &Lab, plate: u64, factor: impl Fn(u8, u8) -> f64) {
    let mut random = ChaCha8Rng::seed_from_u64(plate);
    let mut noisy = |value: f64| value * (1.0 + 0.03 * random.sample::<f64, _>(StandardNormal));
    let rows = positions().map(|(row, column)| {
        let nuclei = noisy(if (row, column) == (1, 3) { 100.0 } else { 1000.0 }).round();
        format!("P{plate},{},{},{},{nuclei}", name(row, column), noisy(1000.0 * factor(row, column)), noisy(1.0) - 1.0)
    });
    lab.write(&format!("wells/P{plate}.csv"), format!("plate,well,signal,balance,seen\n{}", rows.format("\n")));
}

fn screen(plates: u64) -> Lab {
    let lab = Lab::new();
    let rows = positions().map(|(row, column)| {
        let (gene, role) = contents(row, column);
        format!("{},{gene},{role}", name(row, column))
    });
    lab.csv("map.csv", &format!("well,gene,role;{}", rows.format(";")));
    (1..=plates).for_each(|plate| write_plate(&lab, plate, effect));
    lab
}

fn lowering_genes() -> String {
    let genes = positions().filter(|&(row, column)| effect(row, column) == 0.5);
    genes.map(|(row, column)| contents(row, column).0).sorted().join("; ")
}

#[test]
fn a_table_of_wells_gets_hits_readouts_and_a_report() {
    let lab = screen(3);
    lab.succeeds(&format!("{RUN} --cell-count seen")).prints(&["3 plates: 288 wells", "2 features", "1 toxic"]);
    let lowered =
        "SELECT treatment FROM treatment_readouts WHERE readout = 'signal' AND is_significant AND library_z < -5
                   AND percent_of_control BETWEEN 46 AND 54 ORDER BY 1";
    assert_eq!(lab.results(lowered), lowering_genes());
    assert_eq!(
        lab.results("SELECT treatment FROM hits WHERE is_hit AND moved LIKE 'signal down%' AND score > 30 ORDER BY 1"),
        lowering_genes()
    );
    assert_eq!(lab.results("SELECT treatment, round(relative_cells, 1) FROM hits WHERE is_toxic"), "g1_3,0.1");
    // The balance of the controls is zero within noise.
    let percents = "SELECT readout, count(percent_of_control) FROM well_readouts GROUP BY 1 ORDER BY 1";
    assert_eq!(lab.results(percents), "balance,0; cells,288; signal,288");
    assert_eq!(
        lab.results("SELECT count(*) FROM plate_flags WHERE kind LIKE '%control' OR kind LIKE '%replicates'"),
        "0"
    );
    assert!(lab.text("results/report.html").contains("g1_3"));
    lab.succeeds("export results --out screen.xlsx");
    lab.succeeds("profiles results --out profiles.csv");

    lab.succeeds(&format!("{RUN} --cell-count seen --readouts cells --exclude signal,balance")).prints(&["0 features"]);
    assert_eq!(lab.results("SELECT DISTINCT readout FROM well_readouts"), "cells");
    assert_eq!(lab.results("SELECT treatment FROM hits WHERE is_toxic"), "g1_3");

    lab.succeeds(&format!("{RUN} --derive 'half: signal / 2'"));
    assert_eq!(lab.results("SELECT count(cells) FROM wells"), "0");
    assert_eq!(
        lab.results("SELECT round(value / 100) FROM treatment_readouts WHERE treatment = 'UP' AND readout = 'half'"),
        "10.0"
    );
}

#[test]
fn plates_of_wells_arrive_and_are_archived_one_by_one() {
    const HITS: &str = "SELECT treatment, round(score, 3), q_value FROM hits ORDER BY 1";
    let lab = screen(2);
    let at_once = screen(3);
    let run = format!("{RUN} --cell-count seen");
    lab.succeeds(&run);
    write_plate(&lab, 3, effect);
    lab.succeeds(&run).prints(&["Read 1 plate; 2 had not changed"]);
    at_once.succeeds(&run);
    assert_eq!(lab.results(HITS), at_once.results(HITS));

    lab.shell(&[], "rm wells/P1.csv").says(0, &[]);
    lab.succeeds(&run).prints(&["Kept as archived"]);
    assert_eq!(lab.results(HITS), at_once.results(HITS));
}

#[test]
fn one_control_on_each_plate_is_enough() {
    let lab = screen(3);
    lab.succeeds(&format!("{RUN} --exclude-wells \"role = 'negative' AND well <> 'D01'\""));
    let lowered = "SELECT treatment FROM treatment_readouts WHERE readout = 'signal' AND q_value < 0.01
                   AND percent_of_control BETWEEN 40 AND 60 ORDER BY 1";
    assert_eq!(lab.results(lowered), lowering_genes());
}

#[test]
fn each_kind_of_positive_control_is_judged_apart() {
    let lab = screen(8);
    write_plate(&lab, 2, |row, column| effect(if column == 12 { 7 - row } else { row }, column));
    write_plate(&lab, 4, |row, column| if column == 12 && row < 4 { 1.1 } else { effect(row, column) });
    let without_down =
        lab.text("wells/P6.csv").lines().filter(|line| !["E12", "F12", "G12", "H12"].contains(&&line[3..6])).join("\n");
    lab.write("wells/P6.csv", without_down);
    lab.succeeds(RUN).prints(&["P2: the positive control UP moves signal the wrong way"]);
    let flags =
        "SELECT plate, kind, split_part(message, ' ', 4) FROM plate_flags WHERE kind LIKE '%control' ORDER BY 1, 3";
    assert_eq!(
        lab.results(flags),
        "P2,reversed_control,DOWN; P2,reversed_control,UP; P4,weak_control,UP; P6,missing_control,DOWN"
    );
}

#[test]
fn a_plate_that_is_turned_round_or_unlike_its_replicates_is_flagged() {
    let lab = screen(5);
    let is_sample = |column: u8| (2..12).contains(&column);
    write_plate(
        &lab,
        2,
        |row, column| if is_sample(column) { effect(7 - row, 13 - column) } else { effect(row, column) },
    );
    write_plate(&lab, 4, |row, column| if is_sample(column) { 1.0 } else { effect(row, column) });
    lab.succeeds(RUN).prints(&["P2: it agrees with its replicates only when one of them is turned round"]);
    let flags = "SELECT plate, kind FROM plate_flags WHERE kind IN ('turned_round', 'unlike_replicates') ORDER BY 1";
    assert_eq!(lab.results(flags), "P2,turned_round; P4,unlike_replicates");
}

#[test]
fn two_plates_are_enough_to_show_that_one_is_out_of_order() {
    let lab = screen(2);
    write_plate(&lab, 2, |row, column| effect(if column == 12 { 7 - row } else { row }, column));
    lab.succeeds(RUN);
    let flags =
        "SELECT DISTINCT plate, kind FROM plate_flags WHERE kind NOT LIKE '%effect' AND kind <> 'no_window' ORDER BY 1";
    assert_eq!(lab.results(flags), "P1,reversed_control; P2,reversed_control");

    write_plate(
        &lab,
        2,
        |row, column| if (2..12).contains(&column) { effect(7 - row, 13 - column) } else { effect(row, column) },
    );
    lab.succeeds(RUN);
    assert_eq!(lab.results(flags), "P1,turned_round; P2,turned_round");
}

/// Writes plates that have one measurement.
fn write_signal(lab: &Lab, plates: u64, signal: impl Fn(u64, u8, u8, &mut ChaCha8Rng) -> f64) {
    for plate in 1..=plates {
        let mut random = ChaCha8Rng::seed_from_u64(plate);
        let rows = positions()
            .map(|(row, column)| format!("P{plate},{},{}", name(row, column), signal(plate, row, column, &mut random)));
        lab.write(&format!("wells/P{plate}.csv"), format!("plate,well,signal\n{}", rows.format("\n")));
    }
}

const SURE_HITS: &str = "SELECT treatment FROM hits WHERE is_hit AND q_value < 0.01 ORDER BY 1";

#[test]
fn a_plate_without_signal_is_flagged_and_hides_no_hit() {
    for level in [0.0, 65535.0] {
        let lab = screen(2);
        write_signal(&lab, 2, |plate, row, column, random| match plate {
            1 => effect(row, column) * random.random_range(950.0..1050.0),
            _ => level,
        });
        lab.succeeds(RUN).prints(&["P2: every well has the same signal"]);
        assert_eq!(lab.results("SELECT plate, kind FROM plate_flags WHERE plate = 'P2'"), "P2,no_signal");
        assert_eq!(lab.results(SURE_HITS), lowering_genes());
        let halved = "SELECT treatment FROM treatment_readouts WHERE value BETWEEN 450 AND 550
                      AND percent_of_control BETWEEN 45 AND 55 AND ssmd < -5 ORDER BY 1";
        assert_eq!(lab.results(halved), lowering_genes());
    }
}

#[test]
fn a_signal_that_the_controls_lack_is_found() {
    // Stray counts of 1 make most wells equal from plate to plate, but no plate a copy.
    for stray in [0.0, 0.3] {
        let lab = screen(3);
        write_signal(&lab, 3, |_, row, column, random| match effect(row, column) {
            1.0 => f64::from(u8::from(random.random_bool(stray))),
            _ => f64::from(random.random_range(20..40)),
        });
        lab.succeeds(RUN);
        assert_eq!(lab.results(SURE_HITS), lowering_genes());
        assert_eq!(lab.results("SELECT count(percent_of_control) FROM well_readouts"), "0");
    }
}

#[test]
fn skewed_noise_makes_no_hits() {
    let lab = screen(3);
    write_signal(&lab, 3, |_, _, _, random| (0.8 * random.sample::<f64, _>(StandardNormal)).exp());
    lab.succeeds(RUN);
    assert_eq!(lab.results("SELECT count(q_value), sum(is_hit::int) FROM hits"), "82,0");

    // Most wells have no spots at all, and there are no replicates.
    let lab = screen(1);
    write_signal(
        &lab,
        1,
        |_, row, column, random| if (row + column) % 3 == 1 { random.random_range(0.1..3.0) } else { 0.0 },
    );
    lab.succeeds(RUN);
    assert_eq!(lab.results("SELECT count(q_value), sum(is_hit::int) FROM hits"), "82,0");
}

#[test]
fn a_row_for_each_field_is_as_good_as_their_mean() {
    let lab = screen(0);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let rows = iproduct!(1..=2, positions(), 1..=2).map(|(plate, (row, column), site)| {
        format!("P{plate},{},{site},{}", name(row, column), effect(row, column) * random.random_range(950.0..1050.0))
    });
    lab.write("wells/all.csv", format!("plate,well,site,signal\n{}", rows.format("\n")));
    lab.succeeds(RUN);
    assert_eq!(lab.results(SURE_HITS), lowering_genes());
}

#[test]
fn what_a_table_of_wells_cannot_give_is_refused() {
    let lab = screen(3);
    lab.cytofusion(&format!("{RUN} --gate 'bright: signal > 5'"))
        .says(2, &["a row for each well", "--gate needs the cells"]);
    lab.cytofusion(&format!("{RUN} --cell-count sen")).says(2, &["--cell-count", "seen"]);
    lab.cytofusion(&format!("{RUN} --cell-count balance")).says(1, &["has a cell count of -"]);
    lab.write("wells/P2.csv", lab.text("wells/P2.csv") + "\nP2,C05,1,2,3");
    lab.cytofusion(RUN).says(2, &["P2.csv has 2 rows for P2 C05"]);
    lab.cytofusion(&RUN.replace("run wells", "run wells/P2.csv")).says(2, &["2 rows for P2 C05", "95 of the 96 wells"]);
}

#[test]
fn activity_says_where_position_may_be_all_that_differs() {
    let lab = Lab::new();
    let is_border = |row: u8, column: u8| [0, 7].contains(&row) || [1, 12].contains(&column);
    let gene =
        |row: u8, column: u8| if is_border(row, column) { "NT".into() } else { format!("g{}_{column}", row % 2) };
    lab.csv(
        "map.csv",
        &format!(
            "well,gene;{}",
            positions().map(|(row, column)| format!("{},{}", name(row, column), gene(row, column))).format(";")
        ),
    );
    (1..=2).for_each(|plate| write_plate(&lab, plate, |row, column| if is_border(row, column) { 1.0 } else { 1.5 }));
    let found =
        lab.succeeds("activity wells --platemap map.csv --controls \"gene = 'NT'\" --treatment gene --format csv");
    let found = found.says(0, &["position cannot be told from treatment", "the controls lie around the border"]);
    assert_eq!(found.stdout.matches("the controls lie around the border").count(), 20);
}
