//! The results, rules and labels that format 1 stored, in `tests/format_1/`, open whole and can be carried on.

use std::fs;

use itertools::Itertools;

use crate::lab::{Lab, repository};
use crate::simulation::{SMALL_RUN, small_plates, spoil};

/// The plates that the stored results were made from, with a copy of those results.
fn lab() -> Lab {
    with_stored("results")
}

fn with_stored(results: &str) -> Lab {
    let lab = small_plates(2);
    let stored = repository().join("tests/format_1").join(results);
    for file in
        walkdir::WalkDir::new(&stored).into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file())
    {
        lab.write(&format!("results/{}", file.strip_prefix(&stored).unwrap().display()), fs::read(&file).unwrap());
    }
    lab
}

#[test]
fn every_table_and_view_opens_with_all_its_rows() {
    let lab = lab();
    for (table, rows) in lab.tables("results") {
        assert_eq!(lab.results(&format!("SELECT count(*) FROM {table}")), rows.num_rows().to_string(), "{table}");
    }
    assert_eq!(lab.results("SELECT treatment, effect_size, remark FROM hit_list"), "drug1,,");
}

#[test]
fn a_phenotype_can_be_scored_into_them_with_the_controls_that_they_record() {
    let lab = lab();
    lab.succeeds("score cells --rules big.txt --prior controls --out results");
    // A sixth of the controls' cells are big, and nearly a quarter of all cells.
    let prior = "SELECT DISTINCT alpha / (alpha + beta) < 0.19 FROM enrichment WHERE class = '1'";
    assert_eq!(lab.results(prior), "true");
    assert!(lab.text("results/report.html").contains("drug1"));
}

#[test]
fn a_new_run_replaces_them_and_keeps_the_rows_of_a_plate_that_fails() {
    let lab = lab();
    spoil(&lab, "cells/P02.parquet");
    lab.cytofusion(&format!("{SMALL_RUN} --out results")).says(3, &["marked stale: P02"]);
    assert_eq!(lab.results("SELECT treatment, wells FROM hit_list WHERE effect_size > 1"), "drug1,2");
}

/// What the tables hold of a `plate` that only its cells could tell.
pub fn rows_of(lab: &Lab, plate: &str) -> Vec<String> {
    let columns = [
        ("wells", "well, cells, is_control, compound"),
        ("bins", "*"),
        ("tests", "*"),
        ("means", "*"),
        ("fine_counts", "*"),
        ("imaging", "*"),
        ("derived", "*"),
        ("enrichment", "phenotype, class, well, cells, count, unclassified"),
        ("cell_classes", "*"),
    ];
    let stored = columns.into_iter().filter(|(table, _)| {
        lab.path(&format!("results/{table}/{plate}.parquet")).exists() || ["enrichment", "cell_classes"].contains(table)
    });
    let rows = |(table, columns)| {
        lab.json("--results results", &format!("SELECT {columns} FROM {table} WHERE plate = '{plate}'"))
    };
    stored.flat_map(rows).map(|row| row.to_string()).sorted().collect()
}

/// In `archived/`, the cells of P02 were gone already.
#[test]
fn a_plate_that_was_archived_keeps_every_row() {
    const FORMULAS: &str = "--gate 'large: size > 1' --derive 'ratio: size / shade' --cell-classes";
    let lab = with_stored("archived");
    fs::rename(lab.path("cells/P02.parquet"), lab.path("P02.parquet")).unwrap();
    let before = rows_of(&lab, "P02");
    for options in [FORMULAS, "--gate 'small: size < 0' --exclude-wells \"well = 'B02'\"", FORMULAS] {
        lab.succeeds(&format!("{SMALL_RUN} {options} --out results")).prints(&["archived", "P02"]);
        assert_eq!(rows_of(&lab, "P02") == before, options == FORMULAS);
    }
    fs::rename(lab.path("P02.parquet"), lab.path("cells/P02.parquet")).unwrap();
    lab.succeeds(&format!("{SMALL_RUN} {FORMULAS} --out new"));
    for table in ["hits", "enrichment", "treatment_enrichment", "treatment_readouts"] {
        assert!(lab.read_rows(&format!("new/{table}")) == lab.read_rows(&format!("results/{table}")), "{table}");
    }
}

/// The sample screen, with the rules and the labels that were stored for it.
fn sample_with(file: &str) -> Lab {
    let lab = Lab::with_sample();
    lab.write(file, fs::read(repository().join("tests/format_1").join(file)).unwrap());
    lab
}

#[test]
fn rules_are_read_whole_and_written_back_the_same() {
    let lab = sample_with("bright.txt");
    let model = cytofusion::Model::read(&lab.path("bright.txt")).unwrap();
    assert_eq!(model.text(), lab.text("bright.txt"));
    lab.succeeds("score cells --rules bright.txt --out results");
    let cells = lab.query("--cells cells", "SELECT count(*) FROM cells");
    assert_eq!(lab.results("SELECT sum(count) FROM enrichment WHERE class IN ('positive', 'negative')"), cells);
}

#[test]
fn every_label_finds_its_cell() {
    let lab = sample_with("labels.csv");
    let cells = |class: &str| format!("{class} ({} cells)", lab.text("labels.csv").matches(class).count());
    let trained =
        lab.succeeds("train cells --labels labels.csv --max-rules 3").prints(&[&cells("first"), &cells("second")]);
    assert_eq!(trained.stderr, "");
}
