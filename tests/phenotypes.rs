//! Training, drawing and scoring.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::lab::Lab;
use crate::simulation::{shift_some, simulate};

const LARGE: &str = "IF (area > 10.0, [1.0, -1.0], [-1.0, 1.0])\n";

fn small_screen() -> Lab {
    let lab = Lab::new();
    lab.parquet(
        "cells.parquet",
        "plate,well,ImageNumber,ObjectNumber,area,dna; P,A1,1,1,1,5; P,A1,1,2,2,6; P,A1,1,3,,5; P,A2,2,1,3,6; P,A2,2,2,20,5;
         P,A3,3,1,30,6; P,A3,3,2,40,5",
    );
    lab.csv("map.csv", "well,gene; A1,none; A2,PLK1; A3,PLK1; A4,dead");
    lab.write("large.txt", LARGE);
    lab
}

#[test]
fn every_form_of_labels_gives_the_same_rule() {
    let lab = small_screen();
    for labels in [
        "plate,well,ImageNumber,ObjectNumber,class\nP,A1,1,2,small\nP,A02,2,1,small\nP,A2,2,2,large\nP,A3,3,1,large\nP,A1,1,1,",
        "\u{feff}My labels\r\n\r\nClass; imagenumber ;ObjectNumber;area\r\nsmall;1;2;0,5\r\nsmall;2;1;0\r\nlarge;2;2;0\r\nlarge;3;1;0\r\nlarge;3;1;0",
        "# Training set\nlabel small large\nsmall 1 2 10 10\nsmall 2 1 10 10\nlarge 2 2 10 10\nlarge 3 1 10 10\n# gANjcG9zaXgK",
        "label small large\nsmall 0 1 2 10 10\nsmall 0 2 1 10 10\nlarge 0 2 2 10 10\nlarge 0 3 1 10 10",
        "ImageNumber,ObjectNumber,class\n1.0,2.00E+00,small\n2,1,Small\n2,2,large\n3,1,LARGE.",
        "source_row,class\n1,small\n3,small\n4,large\n5,large",
    ] {
        lab.write("labels.txt", labels);
        let outcome = lab.succeeds("train cells.parquet --labels labels.txt --out size.txt");
        assert!(
            outcome.stdout.starts_with("IF (area > 3.0, [-1.0, 1.0], [1.0, -1.0])\n\n"),
            "{labels}\n{}",
            outcome.stdout
        );
        outcome.prints(&["small (2 cells), large (2 cells)", "holding out whole wells"]);
    }
    let saved =
        "# cytofusion rules, format 1\n# classes: [\"small\",\"large\"]\nIF (area > 3.0, [-1.0, 1.0], [1.0, -1.0])\n";
    assert_eq!(fs::read_to_string(lab.path("size.txt")).unwrap(), saved);
}

#[test]
fn faulty_labels_and_rules_are_named() {
    let lab = small_screen();
    for (labels, status, phrase) in [
        ("ObjectNumber,class; 1,a; 2,b", 1, "line 2 fits 3 cells"),
        ("ImageNumber,ObjectNumber,class; 1,1,a; 1,1,b", 1, "a on line 2 and b on line 3"),
        ("ImageNumber,ObjectNumber,class; 1,1,a; 9,9,b", 2, "left out 1 label"),
        ("area,class; 1,a", 1, "which cell is meant"),
        ("ImageNumber,ObjectNumber; 1,1", 1, "no column named class"),
    ] {
        lab.csv("labels.csv", labels);
        lab.cytofusion("train cells.parquet --labels labels.csv").says(status, &["labels.csv", phrase]);
    }
    lab.cytofusion("train cells.parquet --class well --out map.csv").says(2, &["does not hold rules"]);
    for (rules, status, phrase) in [
        ("IF (area > big, [1, 0], [0, 1])", 1, "line 1 is not a rule"),
        ("IF (area > 1, [1, 0], [0, 1])\nIF (area > 1, [1, 0, 0], [0, 1, 0])", 1, "line 2 does not have 2 scores"),
        ("IF (aera > 1, [1, 0], [0, 1])", 2, "nearest first: area"),
        ("# cytofusion rules, format 2", 1, "upgrade"),
        ("", 1, "no rules"),
        ("IF (area > 1, [1, 0], [0, 1]) IF (area > 2, [1, 0], [0, 1])", 1, "one a line"),
    ] {
        lab.write("bad.txt", rules);
        lab.cytofusion("score cells.parquet --rules bad.txt --out results").says(status, &["bad", phrase]);
    }
}

#[test]
fn a_class_column_or_condition_is_never_a_feature() {
    let lab = small_screen();
    lab.succeeds("train cells.parquet --class 'area > 2' --max-rules 1")
        .prints(&["IF (dna >", "positive (4 cells), negative (3 cells)"]);
    lab.succeeds("train cells.parquet --platemap map.csv --class gene --where 'area < 35'")
        .prints(&["IF (area > 2.0,", "PLK1 (3 cells), none (2 cells)"]);
}

#[test]
fn wells_and_treatments_are_counted_and_abstentions_apart() {
    let lab = small_screen();
    lab.write("never.txt", " if(dna>1e3,[1,0],[0,1])");
    lab.succeeds("score cells.parquet --platemap map.csv --treatment gene --rules large.txt --rules never.txt --cell-classes --out results")
        .prints(&["Scored large in 4 wells (1: 3 cells; 2: 3 cells; unclassified: 1 cell)"]);
    let of_large = "WHERE phenotype = 'large' AND class = '1'";
    assert_eq!(
        lab.results(&format!(
            "SELECT well, cells, count, unclassified, signum(round(score, 6)) FROM enrichment {of_large}"
        )),
        "A01,2,0,1,-1.0; A02,2,1,0,0.0; A03,2,2,0,1.0; A04,0,0,0,0.0"
    );
    assert_eq!(
        lab.results(&format!("SELECT treatment, wells, cells, count FROM treatment_enrichment {of_large}")),
        "none,1,2,0; PLK1,2,4,3; dead,1,0,0"
    );
    assert_eq!(
        lab.results("SELECT DISTINCT score, reason FROM enrichment WHERE phenotype = 'never' AND class = '1'"),
        ",the class never occurs in the prior's samples"
    );
    let classes = "A01,1,2; A01,2,2; A01,3,; A02,1,2; A02,2,1; A03,1,1; A03,2,1";
    assert_eq!(lab.results("SELECT well, ObjectNumber, class FROM cell_classes WHERE phenotype = 'large'"), classes);
    for source in ["--results results", "--rules large.txt"] {
        assert_eq!(
            lab.query(
                &format!("--cells cells.parquet {source}"),
                "SELECT well, ObjectNumber, class FROM classify('large') ORDER BY 1, 2"
            ),
            classes
        );
    }
}

#[test]
fn run_and_score_keep_each_others_tables() {
    let lab = small_screen();
    lab.write("second.txt", LARGE);
    let run = "run cells.parquet --controls \"well = 'A01'\" --out results";
    let phenotypes = "SELECT DISTINCT phenotype FROM enrichment ORDER BY 1";
    lab.succeeds("score cells.parquet --rules large.txt --out results");
    lab.succeeds(run);
    assert_eq!(lab.results(phenotypes), "large");
    lab.succeeds("score cells.parquet --rules second.txt --out results");
    lab.succeeds(&format!("{run} --rules large.txt"));
    lab.succeeds("score cells.parquet --rules second.txt --out results");
    assert_eq!(lab.results(phenotypes), "large; second");
    assert_eq!((lab.read_rows("results/wells").num_rows(), lab.read_rows("results/enrichment").num_rows()), (3, 12));
    assert_eq!(lab.results("SELECT count(*) FROM means"), "6");
}

#[test]
fn a_plate_that_now_fails_keeps_its_scores_as_stale() {
    for command in ["run", "score"] {
        let lab = Lab::with_sample();
        let command = format!("{command} --config screen.toml");
        lab.succeeds(&command);
        let counts = "SELECT plate, sum(count) FROM enrichment WHERE class = 'mitotic' GROUP BY 1 ORDER BY 1";
        let before = lab.results(counts);
        lab.write("cells/SIM02.parquet", "PAR1");
        lab.cytofusion(&command).says(3, &["SIM02.parquet"]);
        assert_eq!(lab.results(counts), before);
        assert_eq!(lab.results("SELECT DISTINCT plate FROM enrichment WHERE reason LIKE 'stale%'"), "SIM02");
    }
}

#[test]
fn sql_gives_the_scores_of_score_with_each_prior() {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    let fitted = |window: &str| {
        format!(
            "SELECT score, fitted_enrichment_score(count, cells) OVER ({window}) AS again FROM enrichment WHERE class = 'mitotic'"
        )
    };
    let of_controls = "SELECT score, enrichment_score(count, e.cells, p['alpha'], p['beta']) AS again FROM enrichment e,
        (SELECT enrichment_prior(count, e.cells) AS p FROM enrichment e JOIN wells USING (plate, well) WHERE is_control AND class = 'mitotic')
        WHERE class = 'mitotic'";
    for (prior, sql) in
        [("screen", fitted("")), ("plate", fitted("PARTITION BY plate")), ("controls", of_controls.into())]
    {
        lab.succeeds(&format!("score --config screen.toml --prior {prior}"));
        assert_eq!(
            lab.results(&format!("SELECT count(again), max(abs(score - again)) < 1e-9 FROM ({sql})")),
            "384,true",
            "{prior}"
        );
    }
    assert_eq!(
        lab.results("SELECT treatment, agreeing_wells FROM (SELECT * FROM treatment_enrichment WHERE class = 'mitotic' ORDER BY score DESC LIMIT 2) ORDER BY 1"),
        "cpd13/10,4; cpd14/10,4"
    );
}

fn draw(lab: &Lab, options: &str) -> Vec<Value> {
    serde_json::from_str(&lab.succeeds(&format!("sample cells.parquet --format json {options}")).stdout).unwrap()
}

#[test]
fn draws_are_seeded_filtered_and_never_of_labelled_cells() {
    let lab = small_screen();
    let rows = |options: &str| draw(&lab, options).iter().map(|cell| &cell["source_row"]).join(",");
    assert_eq!(rows("-n 3 --threads 1"), rows("-n 3 --threads 4"));
    assert!((2..6).map(|seed| rows(&format!("-n 3 --seed {seed}"))).unique().count() > 1);
    assert_eq!(rows("--where \"well = 'A02'\""), "3,4");
    lab.csv("labels.csv", "ImageNumber,ObjectNumber,class; 3,1,large; 3,2,");
    assert_eq!(rows("--rules large.txt --predicted 1 --labels labels.csv"), "4,6");
    lab.write("two.txt", format!("{LARGE}IF (area > 2.5, [0.9, -0.9], [-0.9, 0.9])"));
    assert_eq!(rows("--rules two.txt --uncertain -n 1"), "3");
    lab.cytofusion("sample cells.parquet --uncertain").says(2, &["--rules"]);
}

/// The simulation's truth answers for the user. Returns the F1 score over all cells.
fn learn(lab: &Lab, seed: u64, is_guided: bool) -> f64 {
    let truth =
        lab.json("--cells cells.parquet", "SELECT plate, well, ObjectNumber FROM cells WHERE truth = 'positive'");
    let key = |cell: &Value| ["plate", "well", "ObjectNumber"].map(|name| cell[name].to_string()).join(",");
    let positives = truth.iter().map(key).collect_vec();
    let mut labels = vec!["plate,well,ObjectNumber,class".to_owned()];
    for round in 0..12 {
        lab.write("labels.csv", labels.join("\n"));
        let has_rules = lab.cytofusion("train cells.parquet --labels labels.csv --out model.txt").status == Some(0);
        let wanted = if is_guided && has_rules {
            ["--rules model.txt --predicted positive", "--rules model.txt --uncertain"][round % 2]
        } else {
            ""
        };
        let cells = draw(lab, &format!("-n 25 --seed {} --labels labels.csv {wanted}", 100 * seed + round as u64));
        labels.extend(
            cells
                .iter()
                .map(key)
                .map(|key| format!("{key},{}", if positives.contains(&key) { "positive" } else { "negative" })),
        );
    }
    assert_eq!(labels.len(), 301);
    lab.write("labels.csv", labels.join("\n"));
    if lab.cytofusion("train cells.parquet --labels labels.csv --out model.txt").status != Some(0) {
        return 0.0;
    }
    let count = |condition: &str| format!("count(*) FILTER (WHERE {condition})");
    let right = count("class = truth AND class = 'positive'");
    let called = count("class = 'positive'");
    let real = count("truth = 'positive'");
    lab.query(
        "--cells cells.parquet --rules model.txt",
        &format!("SELECT 2.0 * {right} / ({called} + {real}) FROM classify('model')"),
    )
    .parse()
    .unwrap()
}

#[test]
fn the_loop_learns_a_rare_phenotype_better_than_as_many_random_labels() {
    let lab = simulate(1, 1, |_| 400, |_, cell, random| shift_some(cell, random, 0.01, 3.5));
    let [guided, random] =
        [true, false].map(|is_guided| (1..=3).map(|seed| learn(&lab, seed, is_guided)).sum::<f64>() / 3.0);
    println!("F1 with the loop {guided:.2}, with random labels {random:.2}");
    assert!(guided > 0.8 && guided > random + 0.15, "{guided} against {random}");
}

#[test]
fn two_treatments_are_scored_against_the_controls_that_the_results_record() {
    let lab = Lab::new();
    let cells = itertools::iproduct!(['A', 'B'], 1..=6, 1..=50).map(|(row, column, cell)| {
        let is_large = row == 'B' || (cell == 1 && column < 3);
        format!("{row}{column},{},{}", if row == 'A' { "failing" } else { "healthy" }, cell + 100 * i32::from(is_large))
    });
    lab.parquet("cells.parquet", &format!("well,kind,area;{}", cells.collect::<Vec<_>>().join(";")));
    lab.write("large.txt", "IF (area > 100.0, [1.0, -1.0], [-1.0, 1.0])");
    let score = "score cells.parquet --rules large.txt --treatment kind --out results";
    let healthy = "SELECT score > 5, reason FROM treatment_enrichment WHERE treatment = 'healthy' AND class = '1'";
    lab.succeeds(score);
    assert_eq!(lab.results(healthy), ",too few treatments for a prior; name two or more control wells with --controls");
    lab.cytofusion(&format!("{score} --prior controls")).says(2, &["needs the negative controls"]);

    lab.succeeds("run cells.parquet --controls \"kind = 'failing'\" --out results");
    lab.succeeds(score);
    assert_eq!(lab.results(healthy), "true,\"too few treatments for a prior, so it is the control wells'\"");
}

#[test]
fn the_file_for_analyst_has_rules_alone() {
    let lab = Lab::with_sample();
    lab.succeeds(
        "train cells/SIM01.parquet --class 'ObjectNumber > 50' --max-rules 3 --out own.txt --analyst-out bare.txt",
    );
    let own = lab.text("own.txt");
    assert_eq!(
        lab.text("bare.txt").lines().collect_vec(),
        own.lines().filter(|line| line.starts_with("IF (")).collect_vec()
    );
    assert_eq!(lab.text("bare.txt").lines().count(), 3);
}
