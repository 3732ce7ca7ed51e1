//! Doses and designs as people write them, and the numbers that are reported of their curves.

use itertools::{Itertools, iproduct};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::lab::Lab;

const DESIGN: &str = "--controls \"compound = 'DMSO'\" --treatment compound --dose dose";

/// A threefold series in µM, and the number of wells that each dose and the controls have in one row.
const DOSES: [f64; 9] = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0];
const COLUMNS: usize = 12;

/// One well of a plate that has a series in each row, and controls in its last three columns.
struct Well {
    name: String,
    row: usize,
    /// In µM; 0 for a control.
    dose: f64,
    /// A draw of standard normal noise.
    noise: f64,
}

impl Well {
    fn compound(&self) -> &'static str {
        if self.dose > 0.0 { "drug" } else { "DMSO" }
    }

    /// A signal that falls from 100 to `bottom`, with a noise of 1.5.
    fn signal(&self, ec50: f64, bottom: f64) -> f64 {
        bottom + (100.0 - bottom) * ec50 / (ec50 + self.dose) + 1.5 * self.noise
    }
}

fn wells(seed: u64, rows: usize) -> Vec<Well> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let well = |(row, column): (usize, usize)| Well {
        name: format!("{}{:02}", char::from(b'A' + row as u8), column + 1),
        row,
        dose: DOSES.get(column).copied().unwrap_or(0.0),
        noise: random.sample(StandardNormal),
    };
    iproduct!(0..rows, 0..COLUMNS).map(well).collect()
}

/// A lab with `wells.csv`, whose columns after `plate` and `well` are those of `header`.
fn table(header: &str, wells: &[Well], row: impl Fn(&Well) -> String) -> Lab {
    let lab = Lab::new();
    let rows = wells.iter().map(|well| format!("P1,{},{}", well.name, row(well)));
    lab.write("wells.csv", format!("plate,well,{header}\n{}", rows.format("\n")));
    lab
}

fn plain_table(ec50: f64, bottom: f64) -> Lab {
    table("compound,dose,signal", &wells(1, 3), |well| {
        format!("{},{},{}", well.compound(), well.dose, well.signal(ec50, bottom))
    })
}

/// The rows of `curves` for one readout.
fn curves(lab: &Lab, arguments: &str, readout: &str) -> Vec<Value> {
    let all: Vec<Value> =
        serde_json::from_str(&lab.succeeds(&format!("curves {arguments} --format json")).stdout).unwrap();
    all.into_iter().filter(|row| row["readout"] == readout).collect()
}

fn curve(lab: &Lab, options: &str) -> Value {
    curves(lab, &format!("wells.csv {DESIGN} {options}"), "signal").into_iter().exactly_one().unwrap()
}

#[track_caller]
fn assert_near(row: &Value, column: &str, expected: f64, tolerance: f64) {
    let found = row[column].as_f64().unwrap_or(f64::NAN);
    assert!((found - expected).abs() <= tolerance, "{column} is not {expected} in {row}");
}

#[test]
fn no_spelling_or_order_of_the_doses_changes_a_result() {
    let spell = |dose: f64, random: &mut ChaCha8Rng| {
        let units = [(1.0, "uM"), (1.0, " µM"), (1.0, " micromolar"), (1e3, "nM"), (1e3, " nmol/L"), (1e-6, " M")];
        let (factor, unit) = units.choose(random).unwrap();
        // A third of each dose has endless digits, of which people type any number.
        let number = format!("{:.*e}", random.random_range(4..12), dose / 3.0 * factor);
        let number = if random.random() { number } else { number.parse::<f64>().unwrap().to_string() };
        // Three decimals could be thousands.
        let number =
            if number.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3) { number + "0" } else { number };
        format!("\"{}{unit}\"", if random.random() { number } else { number.replace('.', ",") })
    };
    let analyse = |lab: Lab| {
        lab.succeeds(&format!("run wells.csv {DESIGN} --out results"));
        let treatments = "SELECT round(log10(3 * dose_amount), 2), wells, round(value, 6), round(p_value, 9) FROM treatment_readouts";
        [treatments, "SELECT round(ec50, 3), round(ic50, 3), doses FROM curves"].map(|sql| lab.results(sql))
    };
    let typed = |wells: &[Well], doses: &dyn Fn(&Well) -> String| {
        table("compound,dose,signal", wells, |well| {
            format!("{},{},{}", well.compound(), doses(well), well.signal(1.0, 20.0))
        })
    };
    let expected = analyse(typed(&wells(1, 3), &|well| format!("{} µM", well.dose / 3.0)));
    assert!(expected[0].starts_with("-2.0,3,") && expected[0].matches(';').count() == 8, "{expected:?}");
    for seed in 0..6 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut wells = wells(1, 3);
        wells.shuffle(&mut random);
        let doses: std::collections::HashMap<_, _> =
            wells.iter().map(|well| (well.name.clone(), spell(well.dose, &mut random))).collect();
        assert_eq!(analyse(typed(&wells, &|well| doses[&well.name].clone())), expected, "seed {seed}");
    }
}

#[test]
fn a_unit_may_stand_in_a_column_or_in_the_header() {
    let in_two_units = |well: &Well| {
        if well.dose < 1.0 { format!("{},nM", (well.dose * 1e3).round()) } else { format!("{},uM", well.dose) }
    };
    for (header, treatment) in [("dose,dose_unit", "compound"), ("dose,Units", "compound,dose,Units")] {
        let lab = table(&format!("compound,{header},signal"), &wells(1, 3), |well| {
            format!("{},{},{}", well.compound(), in_two_units(well), well.signal(1.0, 20.0))
        });
        let run = format!("wells.csv {}", DESIGN.replace("--treatment compound", &format!("--treatment {treatment}")));
        let found = &curves(&lab, &run, "signal")[0];
        assert_eq!((found["doses"].as_u64(), found["dose_unit"].as_str()), (Some(9), Some("µM")));
        assert_near(found, "ec50", 1.0, 0.15);
        lab.succeeds(&format!("run {run} --out results"));
        assert_eq!(lab.results("SELECT treatment, differs_in FROM hits ORDER BY dose_amount LIMIT 1"), "drug/10 nM,");
    }

    // One row gives its doses in nM, and the others leave the unit to the header.
    let lab = table("compound,conc (µM),signal", &wells(1, 3), |well| {
        let dose = if well.row == 0 { format!("{} nM", (well.dose * 1e3).round()) } else { well.dose.to_string() };
        format!("{},{dose},{}", well.compound(), well.signal(1.0, 20.0))
    });
    let found =
        &curves(&lab, &format!("wells.csv {}", DESIGN.replace("--dose dose", "--dose 'conc (µM)'")), "signal")[0];
    assert_eq!((found["doses"].as_u64(), found["dose_unit"].as_str()), (Some(9), Some("µM")));
}

#[test]
fn a_dose_that_is_missing_or_doubtful_is_named() {
    let lab = plain_table(1.0, 20.0);
    let whole = lab.text("wells.csv");
    lab.write("wells.csv", whole.replace("B05,drug,1,", "B05,drug,,"));
    lab.cytofusion(&format!("curves wells.csv {DESIGN}")).says(0, &["no dose in dose for 1 treated well: P1 B05"]);
    lab.cytofusion(&format!("run wells.csv {DESIGN} --out results")).says(0, &["1 treated well: P1 B05"]);
    lab.write("wells.csv", whole.replace("B05,drug,1,", "B05,drug,\"3,125 uM\","));
    lab.cytofusion(&format!("curves wells.csv {DESIGN}")).says(2, &["'3,125 uM' in P1 B05"]);
}

/// Rows A to C are of one kind and D to F of another, whose EC50 is `ec50` and whose signal is `gain` times as high.
fn two_kinds(column: &str, ec50: f64, gain: f64) -> Lab {
    table(&format!("compound,dose,{column},signal"), &wells(2, 6), |well| {
        let (kind, signal) =
            if well.row < 3 { (2, well.signal(0.1, 20.0)) } else { (24, gain * well.signal(ec50, 20.0)) };
        format!("{},{},T{kind},{signal}", well.compound(), well.dose)
    })
}

#[test]
fn unlike_wells_get_no_number_whatever_their_column_is_called() {
    for (ec50, gain) in [(10.0, 1.0), (1.0, 1.0), (1.0, 2.0)] {
        let lab = two_kinds("flask", ec50, gain);
        lab.cytofusion(&format!("run wells.csv {DESIGN} --out results")).says(0, &["differ in flask"]);
        let named =
            "SELECT count(ec50), count(ic50), count(auc), bool_and(reason LIKE '%differ in flask%') FROM curves";
        assert_eq!(lab.results(named), "0,0,0,true", "{ec50} {gain}");
        let halfway = "WHERE treatment = 'drug/0.3'";
        assert_eq!(
            lab.results(&format!(
                "SELECT value, percent_of_control, reason LIKE '%flask%' FROM treatment_readouts {halfway}"
            )),
            ",,true"
        );
        assert_eq!(lab.results(&format!("SELECT differs_in, remark LIKE '%flask%' FROM hits {halfway}")), "flask,true");
    }
    // Batches whose EC50s differ by a half are replicates.
    let lab = two_kinds("batch", 0.15, 1.0);
    assert_near(&curve(&lab, ""), "ec50", 0.122, 0.02);
}

#[test]
fn unlike_wells_are_noticed_without_replicates_or_shared_doses_and_by_a_column_of_numbers() {
    // The second kind is ten or a hundred times less sensitive.
    for (rows, ec50, factor, kinds) in
        [(2, 3.0, 1.0, ["a", "b"]), (6, 30.0, 1.5, ["a", "b"]), (6, 30.0, 1.0, ["0", "2.5"])]
    {
        let lab = table("compound,dose,template,signal", &wells(7, rows), |well| {
            let (factor, ec50, kind) =
                if 2 * well.row < rows { (1.0, 0.3, kinds[0]) } else { (factor, ec50, kinds[1]) };
            format!("{},{},{kind},{}", well.compound(), well.dose * factor, well.signal(ec50 / factor, 0.0))
        });
        let found = curve(&lab, "--readouts signal");
        assert!(
            found["ic50"].is_null() && found["reason"].as_str().is_some_and(|why| why.contains("template")),
            "{found}"
        );
    }
}

#[test]
fn a_number_that_is_the_same_all_over_each_plate_may_be_a_condition() {
    let lab = Lab::new();
    let wells = wells(9, 6);
    let rows = wells.iter().map(|well| {
        let (hours, ec50) = if well.row < 3 { (24, 3.0) } else { (72, 0.03) };
        format!("P{hours},{},{},{},{hours},{}", well.name, well.compound(), well.dose, well.signal(ec50, 0.0))
    });
    lab.write("wells.csv", format!("plate,well,compound,dose,exposure,signal\n{}", rows.format("\n")));
    assert!(curve(&lab, "--readouts signal")["reason"].as_str().unwrap().contains("differ in exposure"));
}

#[test]
fn only_the_doses_own_unit_counts_and_logarithms_are_refused() {
    for (header, unit) in [("conc_uM,stock_unit,unit", "uM"), ("conc,stock_unit,unit", "nM")] {
        let lab = table(&format!("compound,{header},signal"), &wells(1, 3), |well| {
            format!("{},{},mM,nM,{}", well.compound(), well.dose, well.signal(1.0, 20.0))
        });
        let design = DESIGN.replace("--dose dose", &format!("--dose {}", header.split(',').next().unwrap()));
        assert_eq!(curves(&lab, &format!("wells.csv {design}"), "signal")[0]["dose_unit"], unit);
    }
    let lab = plain_table(1.0, 20.0);
    lab.write("wells.csv", lab.text("wells.csv").replace("dose", "log10_dose"));
    lab.cytofusion(&format!("curves wells.csv {}", DESIGN.replace("--dose dose", "--dose log10_dose")))
        .says(2, &["holds logarithms"]);
}

#[test]
fn each_medium_has_its_own_blanks() {
    let lab = table("compound,dose,medium,signal", &wells(8, 8), |well| {
        let (medium, background) = if well.row < 4 { ("RPMI", 20.0) } else { ("DMEM", 100.0) };
        match well.row % 4 {
            3 => format!("blank,,{medium},{}", background + well.noise),
            _ => format!("{},{},{medium},{}", well.compound(), well.dose, background + well.signal(0.3, 0.0)),
        }
    });
    let design = DESIGN.replace("--treatment compound", "--treatment compound,medium");
    let found = curves(&lab, &format!("wells.csv {design} --blanks \"compound = 'blank'\""), "signal");
    assert_eq!(found.len(), 2);
    found.iter().for_each(|row| assert_near(row, "ic50", 0.3, 0.03));
}

#[test]
fn each_part_of_a_plate_has_its_own_controls_and_its_own_units() {
    let lab = two_kinds("line", 10.0, 2.0);
    let design = DESIGN.replace("--treatment compound", "--treatment compound,line");
    let found = curves(&lab, &format!("wells.csv {design}"), "signal");
    for (row, (ec50, top)) in found.iter().zip_eq([(0.1, 100.0), (10.0, 200.0)]) {
        assert_near(row, "ec50", ec50, 0.15 * ec50);
        assert_near(row, "top", top, 0.02 * top);
    }
    lab.succeeds(&format!("run wells.csv {design} --out results"));
    assert_eq!(lab.results("SELECT DISTINCT control_group FROM wells ORDER BY 1"), "P1/T2; P1/T24");
    assert_eq!(curves(&lab, "results", "signal"), found);
    lab.succeeds(&format!("run wells.csv {design} --control-group plate --out results"));
    assert_eq!(lab.results("SELECT DISTINCT control_group FROM wells"), "P1");
}

#[test]
fn the_plate_map_may_give_the_time_points() {
    let wells = wells(3, 6);
    let hours = |well: &Well| if well.row < 3 { 2.0 } else { 24.0 };
    let lab = table("signal", &wells, |well| (well.signal(2.0 / hours(well), 20.0) * hours(well)).to_string());
    let rows = wells.iter().map(|well| format!("{},{},{},{}", well.name, well.compound(), well.dose, hours(well)));
    lab.csv("map.csv", &format!("well,compound,dose,hours;{}", rows.format(";")));
    lab.succeeds(&format!("run wells.csv --platemap map.csv {DESIGN} --time-point hours --out results"));
    let potencies = "SELECT series, round(1 / ec50 / CASE WHEN series LIKE '%24' THEN 12 ELSE 1 END) FROM curves WHERE readout = 'signal'";
    assert_eq!(lab.results(potencies), "drug@2,1.0; drug@24,1.0");
    assert_eq!(lab.results("SELECT DISTINCT time FROM treatment_readouts ORDER BY 1"), "2.0; 24.0");
    // The controls' signal is 100 for each hour.
    assert_eq!(lab.results("SELECT round(slope / 10) FROM time_courses WHERE treatment = 'DMSO/0'"), "10.0");
}

#[test]
fn two_screens_that_share_a_plate_number_are_not_averaged() {
    let lab = plain_table(0.1, 20.0);
    let other = plain_table(10.0, 20.0);
    let first = lab.text("wells.csv");
    let second = other.text("wells.csv");
    lab.write("a/wells.csv", &first);
    lab.write("b/wells.csv", &second);
    lab.cytofusion(&format!("curves a b {DESIGN}")).says(2, &["the same wells of plate P1", "--plate-from path"]);
    let named = |text: &str, name: &str| text.lines().skip(1).map(|line| format!("{name},{line}")).join("\n");
    lab.write(
        "wells.csv",
        format!("study,plate,well,compound,dose,signal\n{}\n{}", named(&first, "x"), named(&second, "y")),
    );
    for command in ["curves", "run --out results"] {
        lab.cytofusion(&format!("{command} wells.csv {DESIGN}")).says(2, &["the column study divides the wells"]);
    }
}

#[test]
fn the_simplest_tables_give_their_curves() {
    let all = wells(4, 3);
    let signal = |well: &Well| format!("{},{},{}", well.compound(), well.dose, well.signal(1.0, 20.0));
    let one_control = all.iter().filter(|well| well.dose > 0.0 || well.name == "A12").map(signal).join("\n");
    let typed_100 = all.iter().map(|well| if well.dose > 0.0 { signal(well) } else { "DMSO,0,100".into() }).join("\n");
    let singles = all.iter().filter(|well| well.row == 0 && well.name != "A10").map(signal).join("\n");
    let lab = Lab::new();
    for rows in [one_control, typed_100, singles] {
        lab.write("wells.csv", format!("compound,dose,signal\n{rows}"));
        for readout in ["signal", "phenotype"] {
            let found = &curves(&lab, &format!("wells.csv {DESIGN}"), readout)[0];
            assert!(found["is_active"] == true && found["q_value"].as_f64() < Some(0.001), "{found}");
            assert_near(found, "ec50", 1.0, 0.25);
        }
    }

    // A count may rise, as it does with a growth factor.
    let lab = table("compound,dose,cell.count", &all, |well| {
        format!("{},{},{}", well.compound(), well.dose, (10.0 * well.signal(1.0, 300.0)).round())
    });
    for options in ["", "--readouts cell.count"] {
        let found = &curves(&lab, &format!("wells.csv {DESIGN} {options}"), "cells")[0];
        assert_near(found, "ec50", 1.0, 0.1);
        assert_near(found, "top", 300.0, 6.0);
    }
}

#[test]
fn a_table_without_wells_may_have_more_rows_than_a_plate() {
    let lab = Lab::new();
    let series = (0..150).flat_map(|drug| wells(drug, 3).into_iter().map(move |well| (drug, well)));
    let rows = series.filter(|(drug, well)| well.dose > 0.0 || *drug == 0).map(|(drug, well)| {
        let compound = if well.dose > 0.0 { format!("drug{drug}") } else { "DMSO".into() };
        format!("{compound},{},{}", well.dose, well.signal(if drug % 4 == 0 { 1.0 } else { 1e9 }, 20.0))
    });
    lab.write("wells.csv", format!("compound,dose,signal\n{}", rows.format("\n")));
    let found = curves(&lab, &format!("wells.csv {DESIGN}"), "signal");
    assert_eq!(found.len(), 150);
    found.iter().step_by(4).for_each(|row| assert_near(row, "ec50", 1.0, 0.25));
}

#[test]
fn the_ic50_is_where_half_of_the_controls_signal_is_left() {
    // 20 + 80/(1 + dose) is 50 at a dose of 5/3.
    let found = curve(&plain_table(1.0, 20.0), "");
    assert_near(&found, "ic50", 5.0 / 3.0, 0.15);
    assert!(found["ic50_low"].as_f64() < Some(5.0 / 3.0) && found["ic50_high"].as_f64() > Some(5.0 / 3.0), "{found}");
    assert_near(&found, "max_effect_percent", -79.2, 2.0);
    // The curve is symmetric about the middle of the log doses, where it is at 60%.
    assert_near(&found, "auc", 0.6, 0.015);

    let partial = curve(&plain_table(1.0, 60.0), "");
    assert!(partial["ic50"].is_null() && partial["ic50_low"] == 100.0 && !partial["ec50"].is_null(), "{partial}");
    let potent = curve(&plain_table(0.001, 5.0), "");
    assert!(potent["ic50"].is_null() && potent["ic50_low"].is_null() && potent["ic50_high"] == 0.01, "{potent}");
}

#[test]
fn blanks_are_subtracted_and_a_viability_stops_at_zero() {
    // The signal falls in a straight line over the top doses, to 2% above a background of 500.
    let viability = |well: &Well| {
        if well.dose > 3.0 { 100.0 - 98.0 * (well.dose / 3.0).ln() / (100.0_f64 / 3.0).ln() } else { 100.0 }
    };
    let lab = table("compound,dose,signal", &wells(5, 4), |well| match well.row {
        3 => format!("medium,,{}", 500.0 + 15.0 * well.noise),
        _ => format!("{},{},{}", well.compound(), well.dose, 500.0 + 10.0 * viability(well) + 15.0 * well.noise),
    });
    let blanks = "--blanks \"compound = 'medium'\"";
    let found = curve(&lab, blanks);
    assert_near(&found, "ic50", 18.0, 2.0);
    assert_near(&found, "ec50", 18.0, 2.0);
    assert_near(&found, "bottom", 0.0, 0.0);
    assert_near(&found, "top", 1000.0, 20.0);
    lab.succeeds(&format!("run wells.csv {DESIGN} {blanks} --out results"));
    assert_eq!(lab.results("SELECT count(*) FROM hits WHERE treatment LIKE 'medium%'"), "0");
    assert_eq!(
        lab.results("SELECT percent_of_control BETWEEN -1 AND 5 FROM treatment_readouts WHERE treatment = 'drug/100'"),
        "true"
    );
    assert_near(&curves(&lab, "results", "signal")[0], "ic50", found["ic50"].as_f64().unwrap(), 1e-3);
    lab.cytofusion(&format!("curves wells.csv {DESIGN} --blanks 'dose IS NULL OR dose = 0'"))
        .says(2, &["--controls and --blanks both match"]);
}

#[test]
fn either_plateau_may_be_fixed() {
    // The doses stop short of the lower plateau.
    let lab = plain_table(60.0, 0.0);
    assert!(curve(&lab, "")["ec50"].is_null());
    for fixed in ["bottom=0", "bottom=0,top=100", "100,0", "top=100%,bottom=0%"] {
        let found = curve(&lab, &format!("--plateaus {fixed}"));
        assert_near(&found, "ec50", 60.0, 6.0);
        assert_near(&found, "bottom", 0.0, 0.0);
    }
    assert_near(&curve(&lab, "--plateaus top=101"), "top", 101.0, 0.0);
    assert_near(&curve(&plain_table(1.0, 200.0), "--plateaus top=100%"), "top", 200.0, 4.0);
    assert!(curve(&lab, "--plateaus 0,1")["reason"].as_str().unwrap().contains("do not suit its controls"));
    lab.cytofusion(&format!("curves wells.csv {DESIGN} --plateaus low=0")).says(2, &["--plateaus cannot be 'low=0'"]);
}

#[test]
fn a_neighbour_is_right_if_it_shares_any_label() {
    let labels = ["EGFR|SRC", "EGFR", "ERBB2 | EGFR", "HDAC1|HDAC2", "HDAC2|HDAC1", "HDAC2"];
    let lab = table("compound,target,a,b", &wells(6, 7), |well| match labels.get(well.row) {
        Some(label) => format!(
            "c{},{label},{},{}",
            well.row,
            if well.row < 3 { 20.0 } else { -20.0 } + well.noise,
            well.dose.sin()
        ),
        None => format!("DMSO,,{},{}", well.noise, well.dose.cos()),
    });
    let design = "--controls \"compound = 'DMSO'\" --treatment compound --label target --compound compound --kind mean";
    let rows: Vec<Value> =
        serde_json::from_str(&lab.succeeds(&format!("evaluate wells.csv {design} --format json")).stdout).unwrap();
    // Two of a compound's five others share a target with it.
    let strictest =
        rows.iter().find(|row| row["level"] == "treatments" && row["neighbours"] == "other compound").unwrap();
    assert_near(strictest, "correct", 6.0, 0.0);
    assert_near(strictest, "chance", 6.0 * 0.4, 1e-9);
}
